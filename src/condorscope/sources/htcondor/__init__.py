"""Queries to HTCondor's daemons, and saved dumps that answer the same queries."""
