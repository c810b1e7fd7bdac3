"""Linear models: least squares, covariance and stepwise selection."""
