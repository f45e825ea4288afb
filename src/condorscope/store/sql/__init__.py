"""The queries that both stores run in DuckDB: on their own tables, or on tables in memory."""
