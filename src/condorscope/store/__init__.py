"""Finished jobs, their ads, and trends. No SQL lives elsewhere."""
