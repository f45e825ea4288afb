"""Readers of the files that HTCondor and its tools write."""
