"""How commands and the Python client reach their answers: a server, a data folder or the pool."""
