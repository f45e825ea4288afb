"""Reads names and places: from CSV, from TOML, or from a checkout of OSG's Topology."""
