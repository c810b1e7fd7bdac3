"""Differential equations from trajectories, on top of the search."""
