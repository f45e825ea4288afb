"""Idle and held jobs, by cause."""
