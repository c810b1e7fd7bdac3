"""Nonlinear fitting of constants. `optimizer.py` is the interface."""
