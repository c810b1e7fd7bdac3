"""Physical units: reading them, annotating formulas, and dimensionless groups."""
