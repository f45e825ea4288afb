"""What the curves of jobs show: one job's, a batch's, and the verdicts on all that run."""
