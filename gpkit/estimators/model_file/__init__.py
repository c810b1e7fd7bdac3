"""The content of model files. It does not import the estimators, which call it to save."""
