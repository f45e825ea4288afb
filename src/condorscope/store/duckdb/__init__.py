"""The embedded store: DuckDB and Parquet files in one folder."""
