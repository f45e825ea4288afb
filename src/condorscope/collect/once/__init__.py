"""Reads the pools once, for one question, where there is neither a server nor a store."""
