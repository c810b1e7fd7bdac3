"""How far to trust a fitted formula's constants and predictions, taking its form as given.

The formula is linearised at its constants, which should be a weighted least-squares fit.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
lazy from scipy.special import ndtri, stdtrit

from gpkit.expression.formula import Expression
from gpkit.expression.inputs import numbers
from gpkit.fitting.dataset import CHUNK_ROW_COUNT
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.fitting.uncertainty.digits import count_significant_digits
from gpkit.fitting.uncertainty.records import (
    Matrix,
    check_record,
    convert_to_lists,
    convert_to_matrix,
)
from gpkit.trees.nodes import Floats, Tree
lazy from gpkit.fitting.linear.covariance import estimate_covariance
lazy from gpkit.fitting.optimization.parameter_map import ParameterMap
lazy from gpkit.trees.evaluate import evaluate, with_used_columns
lazy from gpkit.trees.jacobian import jacobian

_NULL_SPACE_TOLERANCE = 1e-7  # a smaller relative dependence on the null space is rounding


@dataclass(frozen=True)
class Uncertainty:
    """A row's noise is `scale * sqrt(1 + (prediction/knee)**2) / sqrt(weight)`.

    Tuples and arrays have one entry for each of `Expression.constants`.
    """

    constants: tuple[float, ...]
    digits: tuple[int, ...]  # the significant digits that matter, for `Expression.format`
    # The covariance is scale**2 * factor @ factor.T. Kept as a factor, it does not lose the
    # variance of a prediction to cancellation when constants are strongly correlated.
    factor: Matrix
    blind: (
        Matrix  # the null space: its columns are changes of the constants that leave the fit equal
    )
    scale: float  # NaN if no rows are left over to estimate it from
    degrees_of_freedom: int
    absolute: bool  # the weights are 1/sigma**2 with sigma known, so the scale is 1
    knee: float
    typical_weight: float  # the geometric mean, which new rows are taken to have

    @property
    def _is_undetermined(self) -> Any:
        return _convert_to_array(self.blind).any(axis=1)

    @property
    def covariance(self) -> Floats:
        """A constant that the data does not determine has variance inf, and covariances NaN."""
        spread, is_undetermined = self.scale * _convert_to_array(self.factor), self._is_undetermined
        covariance = spread @ spread.T
        covariance[is_undetermined] = covariance[:, is_undetermined] = np.nan
        covariance[is_undetermined, is_undetermined] = np.inf
        return covariance

    @property
    def standard_errors(self) -> Floats:
        """One for each constant; inf where the data does not determine it."""
        return np.where(
            self._is_undetermined,
            np.inf,
            self.scale * compute_norms(_convert_to_array(self.factor).T),
        )

    def intervals(self, level: float = 0.95) -> Floats:
        """A row (low, high) for each constant."""
        half_width = self._compute_quantile(level) * self.standard_errors
        half_width[self._is_undetermined] = np.inf
        return np.column_stack([self.constants - half_width, self.constants + half_width])

    def prediction_interval(
        self,
        expression: Expression,
        X: Any,
        level: float = 0.95,
        weights: Any = None,
        noise: bool = True,
    ) -> tuple[Floats, Floats]:
        """The low and high ends for a new measurement at each row of `X`.

        With `noise=False` they are for the formula's own value there: a confidence band.
        """
        if expression.constants != self.constants:
            raise ValueError("This uncertainty belongs to a formula with other constants")
        quantile, (tree, rows) = self._compute_quantile(level), expression.bind(X)
        weights = _check_weights(self.typical_weight if weights is None else weights, len(rows))
        factor, blind = _convert_to_array(self.factor), _convert_to_array(self.blind)
        ends = np.empty((2, len(rows)))
        with np.errstate(all="ignore"):
            for chunk_rows, values, derivatives in _linearize_chunks(tree, rows, self.knee):
                spread = compute_norms((derivatives @ factor).T)
                if noise:
                    spread = np.hypot(spread, weights[chunk_rows] ** -0.5)
                half_width = quantile * self.scale * spread
                half_width[_depends_on_null_space(derivatives, blind)] = np.inf
                centre = _stabilize_variance(values, self.knee)
                ends[:, chunk_rows] = _invert_stabilization(
                    np.array([centre - half_width, centre + half_width]), self.knee
                )
        return ends[0], ends[1]

    def propagate_error(self, gradient: Floats) -> float:
        """The standard error of a quantity with these derivatives by the constants."""
        if _depends_on_null_space(gradient, _convert_to_array(self.blind)):
            return math.inf
        return self.scale * float(compute_norms(gradient @ _convert_to_array(self.factor)))

    def _compute_quantile(self, level: float) -> float:
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
        tail = (1 - level) / 2
        return -float(ndtri(tail) if self.absolute else stdtrit(self.degrees_of_freedom, tail))

    def to_json(self) -> dict[str, Any]:
        """Plain data for strict JSON: null stands for a NaN scale and for an infinite knee."""
        data = {name: convert_to_lists(value) for name, value in asdict(self).items()}
        return data | {name: None for name in ("scale", "knee") if not math.isfinite(data[name])}

    @classmethod
    def from_json(cls, data: Any) -> Uncertainty:
        """The inverse of `to_json`. Anything else raises `ValueError`."""
        check_record(data, [field.name for field in fields(cls)])
        return cls(
            tuple(map(float, data["constants"])),
            tuple(data["digits"]),
            convert_to_matrix(data["factor"]),
            convert_to_matrix(data["blind"]),
            math.nan if data["scale"] is None else float(data["scale"]),
            data["degrees_of_freedom"],
            data["absolute"],
            float(data["knee"] or math.inf),
            float(data["typical_weight"]),
        )


def estimate_uncertainty(
    expression: Expression,
    X: Any,
    y: Any,
    weights: Any = None,
    *,
    absolute: bool = False,
    knee: float = math.inf,
    ties: Sequence[int] | None = None,
) -> Uncertainty:
    """The uncertainty of a formula that was fitted to `y`, or to `asinh(y/knee)`.

    `weights` are inverse variances, up to a common factor unless `absolute`; zero ignores a row.
    `ties` numbers the parameter behind each constant, where several constants are one parameter.
    """
    (tree, rows), y = expression.bind(X), numbers(y, "y")
    if y.shape != (len(rows),):
        raise ValueError(f"y must hold one value for each of {len(rows)} rows, not {y.shape}")
    if not knee > 0:
        raise ValueError(f"knee must be positive, not {knee!r}")
    weights = _check_weights(1.0 if weights is None else weights, len(rows))
    if not (count := int(np.count_nonzero(weights))):
        raise ValueError("No row has a positive weight")
    constants = np.array(expression.constants)
    parameter_indices = np.arange(len(constants)) if ties is None else np.array(ties, dtype=int)
    constant_derivatives = ParameterMap(parameter_indices).matrix.T
    with np.errstate(all="ignore"):
        triangle, residual, spread, log_weight = _factorize_jacobian(
            tree, rows, y, weights, knee, constant_derivatives
        )
        factor, blind = estimate_covariance(triangle)
        degrees_of_freedom = max(count - factor.shape[1], 0)
        scale = (
            1.0
            if absolute
            else residual / math.sqrt(degrees_of_freedom)
            if degrees_of_freedom
            else math.nan
        )
        scale = scale if math.isfinite(residual) else math.nan
        digits = count_significant_digits(
            constants, compute_norms(triangle)[parameter_indices], scale, spread
        )
    return Uncertainty(
        expression.constants,
        digits,
        convert_to_matrix(factor[parameter_indices]),
        convert_to_matrix(blind[parameter_indices]),
        scale,
        degrees_of_freedom,
        bool(absolute),
        float(knee),
        math.exp(log_weight / count),
    )


def _depends_on_null_space(derivatives: Floats, null_space: Floats) -> Any:
    rounding = _NULL_SPACE_TOLERANCE * (np.abs(derivatives) @ np.abs(null_space))
    return (np.abs(derivatives @ null_space) > rounding).any(axis=-1)


def _stabilize_variance(y: Floats, knee: float) -> Floats:
    """The scale on which the noise is constant."""
    return y if knee == math.inf else knee * np.arcsinh(y / knee)


def _invert_stabilization(z: Floats, knee: float) -> Floats:
    return z if knee == math.inf else knee * np.sinh(z / knee)


def _linearize_chunks(
    tree: Tree, rows: Floats, knee: float
) -> Iterator[tuple[slice, Floats, Floats]]:
    """Yield rows, their values, and the Jacobian of the stabilized values."""
    tree, used = with_used_columns(tree, rows)
    for start in range(0, len(rows), CHUNK_ROW_COUNT):
        chunk_rows = slice(start, start + CHUNK_ROW_COUNT)
        chunk = rows[chunk_rows][:, used]
        values = evaluate(tree, chunk)
        values[np.isinf(values)] = np.nan
        yield chunk_rows, values, jacobian(tree, chunk) / np.hypot(1, values / knee)[:, None]


def _factorize_jacobian(
    tree: Tree, rows: Floats, y: Floats, weights: Floats, knee: float, constant_derivatives: Floats
) -> tuple[Floats, float, float, float]:
    """R of the weighted Jacobian's QR, the norms of residuals and centred y, sum(log weights)."""
    triangle: Any = np.zeros((constant_derivatives.shape[1],) * 2)
    target_triangle: Any = np.zeros((2, 2))
    residual = log_weight = 0.0
    for chunk_rows, values, derivatives in _linearize_chunks(tree, rows, knee):
        kept = weights[chunk_rows] > 0
        root, target = (
            np.sqrt(weights[chunk_rows][kept]),
            _stabilize_variance(y[chunk_rows][kept], knee),
        )
        errors = root * (target - _stabilize_variance(values[kept], knee))
        residual = math.hypot(residual, float(compute_norms(errors)))
        log_weight += 2 * np.log(root).sum()
        weighted = np.nan_to_num(
            root[:, None] * (derivatives[kept] @ constant_derivatives), posinf=0, neginf=0
        )
        triangle = np.linalg.qr(np.vstack([triangle, weighted]), mode="r")
        pair = np.column_stack([root, root * target])
        target_triangle = np.linalg.qr(np.vstack([target_triangle, pair]), mode="r")
    return triangle, residual, abs(target_triangle[1, 1]), log_weight


def _check_weights(weights: Any, count: int) -> Floats:
    array = numbers(weights, "weights")
    if array.shape not in ((), (count,)) or not ((array >= 0) & (array < math.inf)).all():
        raise ValueError(f"weights must be {count} finite numbers, none of them negative")
    return np.broadcast_to(array, count)


def _convert_to_array(rows: Matrix) -> Floats:
    return np.array(rows) if rows else np.empty((0, 0))
