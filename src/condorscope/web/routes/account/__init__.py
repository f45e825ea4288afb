"""Signing in, and a user's own tokens and shares."""
