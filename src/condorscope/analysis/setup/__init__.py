"""What an install lacks, and the lines that would add it, for `doctor`."""
