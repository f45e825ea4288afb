"""Failures, and whose side they are on."""
