"""A seeded, simulated pool that answers as a real one does."""
