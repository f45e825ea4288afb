"""A module for each subject, with its pages and their JSON."""
