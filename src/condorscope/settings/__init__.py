"""What an admin can set, and where each value comes from."""
