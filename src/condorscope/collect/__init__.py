"""Decides when to ask, kills what hangs, and publishes snapshots."""
