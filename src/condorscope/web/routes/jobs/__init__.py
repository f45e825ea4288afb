"""The search, one job and one user."""
