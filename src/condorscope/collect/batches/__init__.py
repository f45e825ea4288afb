"""Reads and follows one user's batches, for a command with no server."""
