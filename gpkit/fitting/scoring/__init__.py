"""Scores that trade the accuracy of a formula against its complexity."""
