"""What jobs hold and do not use."""
