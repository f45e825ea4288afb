"""A worker's GPUs: their readings, and who uses them."""
