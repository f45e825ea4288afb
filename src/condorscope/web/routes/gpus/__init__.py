"""The GPUs."""
