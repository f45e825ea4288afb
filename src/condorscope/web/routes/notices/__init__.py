"""The addresses that are told of problems, and the test of each."""
