"""Reads a DAG from the files that DAGMan takes and writes."""
