"""Proposers that derive neighbours of a candidate."""
