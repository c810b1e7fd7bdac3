"""Candidate features, built from one table of unary templates."""
