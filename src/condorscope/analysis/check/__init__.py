"""Checks a submit file or a DAG before it is submitted."""
