"""Reads users' files on an access point: directly, or through its agent."""
