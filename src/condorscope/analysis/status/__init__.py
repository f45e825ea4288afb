"""A user's batches and DAGs at a glance: how far each is, and what is wrong with it."""
