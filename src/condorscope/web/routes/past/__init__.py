"""What the overview, the mosaic and a machine show with `at`."""
