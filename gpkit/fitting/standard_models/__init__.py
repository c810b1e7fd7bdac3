"""Textbook curve families of one input: their table, starting values and identification."""

from gpkit.fitting.standard_models.record import StandardModel
from gpkit.fitting.standard_models.table import STANDARD_MODELS

# Listing the models does not wait for Numba.
lazy from gpkit.fitting.standard_models.identification import ModelMatch, identify_standard_model
lazy from gpkit.fitting.standard_models.starts import StartingForm, fit_starting_forms

__all__ = [
    "STANDARD_MODELS",
    "ModelMatch",
    "StandardModel",
    "StartingForm",
    "fit_starting_forms",
    "identify_standard_model",
]
