"""How many digits of each constant matter."""

import math

import numpy as np

from gpkit.trees.nodes import Floats

_MIN_DIGITS, _EXACT_FIT_DIGITS, _MAX_DIGITS = 2, 7, 15


def count_significant_digits(
    constants: Floats, sensitivities: Floats, scale: float, spread: float
) -> tuple[int, ...]:
    """Enough digits that rounding all constants at once moves the fit by less than its error.

    The reference is each constant's error with the others held still. Its standard error would
    not do: when constants cancel, that is far more than any one of them can be moved alone.
    """

    def count_digits_within(change: float) -> Floats:
        steps = change / (sensitivities * math.sqrt(len(constants)))
        return np.floor(np.log10(np.abs(constants))) - np.floor(np.log10(steps)) + 1

    exact_fit_digits = np.fmax(
        count_digits_within(10.0**-_EXACT_FIT_DIGITS * spread), _EXACT_FIT_DIGITS
    )
    digits = np.clip(
        np.fmin(count_digits_within(scale), exact_fit_digits), _MIN_DIGITS, _MAX_DIGITS
    )
    digits[sensitivities == 0] = _MAX_DIGITS  # a threshold has no slope, yet it matters
    return tuple(digits.astype(int).tolist())
