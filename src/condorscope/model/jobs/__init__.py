"""Jobs and their attempts as typed rows, with each formula once."""
