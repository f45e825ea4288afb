"""What runs on a worker or a login node. It starts fast, and loads nothing of the server."""
