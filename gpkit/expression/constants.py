"""Named constants with their errors, as the terminal and the exports present them."""

import math
from typing import NamedTuple

from gpkit.expression.formula import DEFAULT_DIGITS
from gpkit.expression.infix import decimal
from gpkit.trees.nodes import Floats

_ERROR_DIGITS = 2
_MAX_MEASURED_DIGITS = 9  # an error beyond them is rounding, not noise
_POSITIONAL_RANGE = 1e-4, 1e6


class Constant(NamedTuple):
    name: str
    value: float  # the mean over the groups, if `is_per_group`
    standard_error: float = math.nan  # NaN if unknown, inf if the data does not determine it
    digits: int = DEFAULT_DIGITS  # with which the formula reproduces its fit
    unit: str = ""
    is_fixed: bool = False
    is_per_group: bool = False

    def format_numbers(self) -> tuple[str, str | None]:
        """The value and any finite error, both rounded at the error's second digit."""
        value, error = self.value, self.standard_error
        if self.is_fixed:
            return decimal(value, 15), None
        if not 0 < error < math.inf:
            return decimal(value, self.digits), "0" if error == 0 else None
        error_text = decimal(error, _ERROR_DIGITS)
        last_exponent = math.floor(math.log10(float(error_text))) - _ERROR_DIGITS + 1
        count = math.floor(math.log10(abs(value) or error)) - last_exponent + 1
        if count > max(self.digits + _ERROR_DIGITS, _MAX_MEASURED_DIGITS):
            return decimal(value, self.digits), error_text
        low, high = _POSITIONAL_RANGE
        if count > 0 and last_exponent < 0 and low <= abs(value) < high:
            return f"{value:.{-last_exponent}f}", f"{error:.{-last_exponent}f}"
        return decimal(value, max(count, _ERROR_DIGITS)), error_text

    def format_estimate(self) -> str:
        return " ± ".join(filter(None, self.format_numbers()))


class GroupTable(NamedTuple):
    """The constants that differ between groups."""

    column: str
    labels: list[str]
    constants: list[Constant]
    values: Floats  # a row for each label, and a last one for an unseen label
    errors: Floats  # a row for each label

    def select_constants(self, code: int) -> list[Constant]:
        rows = zip(
            self.constants, self.values[code].tolist(), self.errors[code].tolist(), strict=True
        )
        return [
            constant._replace(value=value, standard_error=error, is_per_group=False)
            for constant, value, error in rows
        ]
