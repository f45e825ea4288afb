"""Sends jobs, ads and figures to other servers, each feed on a thread of its own."""
