"""The island that schedules the proposers, and screens and refines their candidates."""
