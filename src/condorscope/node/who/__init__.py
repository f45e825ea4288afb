"""What runs on this machine: glideins, startds and their jobs."""
