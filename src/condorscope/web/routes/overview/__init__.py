"""The overview and its trends."""
