"""Knows which schedds there are, and reads their queues."""
