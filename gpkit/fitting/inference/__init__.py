"""Questions to a fitted formula: functions of its constants, and the input behind a value."""

from gpkit.fitting.inference.inverse import InversePrediction, predict_inverse
from gpkit.fitting.inference.quantity import (
    DerivedConstant,
    Quantity,
    estimate_by_group,
    estimate_quantity,
)

__all__ = [
    "DerivedConstant",
    "InversePrediction",
    "Quantity",
    "estimate_by_group",
    "estimate_quantity",
    "predict_inverse",
]
