"""Workflows, their nodes and logs."""
