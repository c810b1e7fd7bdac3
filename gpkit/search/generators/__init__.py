"""Proposers that derive candidates from the data alone."""
