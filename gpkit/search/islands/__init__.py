"""Evolutionary islands, local and remote."""
