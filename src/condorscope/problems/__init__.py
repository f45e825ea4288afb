"""Rules, the log of what they found, and who is told."""
