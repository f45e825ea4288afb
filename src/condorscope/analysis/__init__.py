"""Answers questions: plain functions from data to typed results."""
