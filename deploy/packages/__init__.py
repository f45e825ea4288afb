"""Builds the .deb and .rpm packages. docs/install.md says how to use them."""
