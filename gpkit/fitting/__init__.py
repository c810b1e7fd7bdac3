"""Losses, least squares, and the choice between formulas."""
