"""Records the curves of running jobs, from the slot ads that are read anyway."""
