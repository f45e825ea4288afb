"""Joins what workers measure with what HTCondor advertises."""
