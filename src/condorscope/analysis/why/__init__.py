"""Why is this job not running?"""
