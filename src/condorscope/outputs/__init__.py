"""Presents answers to other programs."""
