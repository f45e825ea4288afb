"""The problem log and its silences."""
