"""Brings finished jobs into the store, each exactly once."""
