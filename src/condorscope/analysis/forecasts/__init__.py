"""When work will start and end, as ranges that are scored against what then happens."""
