"""Simulated annealing on whole formulas, as independent compiled tasks."""
