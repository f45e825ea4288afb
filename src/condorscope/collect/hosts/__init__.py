"""Reads the workers' own exporters."""
