"""scikit-learn shells: validate, convert once, call an engine."""
