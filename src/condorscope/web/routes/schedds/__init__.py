"""One schedd."""
