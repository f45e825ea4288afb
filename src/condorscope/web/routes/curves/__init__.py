"""The charts of jobs' curves, which the pages of a job and of a workflow include."""
