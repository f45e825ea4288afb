"""Runs on an access point, and answers the server's questions about its files."""
