"""Users' and groups' shares of the pool."""
