"""Numbered steps that bring a store of an earlier release to the present format."""
