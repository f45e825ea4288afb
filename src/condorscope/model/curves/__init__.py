"""A job's use of CPU, memory, disk and GPUs over time."""
