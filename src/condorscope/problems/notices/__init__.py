"""Tells people of problems: what is due, its words, the outbox, and delivery."""
