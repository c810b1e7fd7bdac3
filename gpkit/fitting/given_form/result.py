"""The result of `fit_formula` for one curve."""

import math
import warnings
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from gpkit.expression import Expression
from gpkit.expression.equations import Equation, format_latex_display
from gpkit.expression.infix import decimal
from gpkit.expression.inputs import default_names
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.constant_names import name_parameters
from gpkit.fitting.group_effects import GroupEffects
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.trees.nodes import Floats
lazy from gpkit.fitting.given_form.noise import FAMILIES
lazy from gpkit.fitting.inference import (
    InversePrediction,
    Quantity,
    estimate_quantity,
    predict_inverse,
)
lazy from gpkit.fitting.measurements import read_trials, read_weights
lazy from gpkit.fitting.predictive import compute_interval
lazy from gpkit.fitting.uncertainty.profile import Minimum, compute_profile_interval
lazy from gpkit.trees.evaluate import with_used_columns

INTERVAL_METHODS = ("wald", "profile")
type _Minimum = Minimum | None  # a dataclass would import a class that it names directly


@dataclass(frozen=True)
class FitDetails:
    """What a fit knows beyond its parameters. The defaults describe plain least squares."""

    model_name: str | None = None  # of the standard model that was asked for
    loss: Loss = field(default_factory=Loss)
    fixed: tuple[str, ...] = ()
    bounds: dict[str, tuple[float, float]] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of each input in use
    # A typical row: the errors of `expression.variables`, and its weight and trials for counts.
    input_errors: tuple[float, ...] = ()
    sample_weight: float = 1.0
    trials: float = 1.0
    log_likelihood: float = math.nan
    row_count: int = 0
    parameter_count: int = 0  # those that the data determines, over all groups
    # The training data and the minimum, for profiles; and this curve's group in them.
    minimum: _Minimum = field(default=None, repr=False)
    group_code: int | None = 0  # None for the mean over the groups
    seed: int | None = None  # of the search for starting values; None unless it was an integer
    target: str = "y"


@dataclass(frozen=True)
class FormulaFit:
    """The result of `fit_formula` for one curve.

    Attributes
    ----------
    parameters, standard_errors
        By name. An error is 0 for a fixed parameter, and inf where the data does not determine it.
    rss
        The weighted sum of squared residuals; chi-squared, given `y_error`.
    expression, uncertainty
        The formula with the fitted values as its constants, and their errors.
    constant_names
        The parameter behind each of `expression.constants`.
    converged
        False if the optimizer reached its iteration limit.
    details
        A `FitDetails`: the loss, bounds, log-likelihood, counts and seed.
    """

    parameters: dict[str, float]
    standard_errors: dict[str, float]
    rss: float
    expression: Expression
    uncertainty: Uncertainty
    constant_names: tuple[str, ...]
    converged: bool
    _: KW_ONLY
    details: FitDetails = field(default_factory=FitDetails, compare=False, repr=False)

    def predict(self, X: Any) -> Floats:
        """The formula's value on each row; NaN, with a warning, where it is undefined."""
        return warn_if_undefined(self.expression.evaluate(X))

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        sample_weight: Any = None,
        y_error: Any = None,
        trials: Any = None,
    ) -> tuple[Floats, Floats]:
        """The low and high ends for a new measurement at each row, taking the form as given."""
        tree, rows = self.expression.bind(X)
        details, weights, family = (
            self.details,
            None,
            FAMILIES.get(self.details.loss.name, "normal"),
        )
        self._check_noise_model()
        if trials is not None and family != "binomial":
            raise ValueError("trials applies only to a model of successes out of trials")
        if sample_weight is not None or y_error is not None:
            weights = read_weights(sample_weight, y_error, len(rows))
        if family == "normal" and not details.input_errors:
            return self.uncertainty.prediction_interval(self.expression, X, level, weights)
        tree, used = with_used_columns(tree, rows)
        component = PredictiveComponent(
            Expression(tree, default_names(len(used))),
            1.0,
            self.uncertainty,
            family,
            input_errors=details.input_errors,
            sample_weight=details.sample_weight,
            trials=details.trials,
        )
        counts = None if trials is None else read_trials(trials, len(rows))
        low, high = compute_interval([component], rows[:, used], level, weights, counts)
        return low, high

    def intervals(
        self, level: float = 0.95, method: str = "wald"
    ) -> dict[str, tuple[float, float]]:
        """The low and high ends of each parameter's confidence interval, within its bounds.

        "wald" is a multiple of the standard error. "profile" follows the likelihood.
        """
        if method not in INTERVAL_METHODS:
            raise ValueError(f"method must be 'wald' or 'profile', not {method!r}")
        details, intervals = self.details, {}
        ends = self.uncertainty.intervals(level)[self._first_leaves]
        for name, pair in zip(self.parameters, ends, strict=True):
            if name in details.fixed:
                pair = np.full(2, self.parameters[name])
            low, high = pair.clip(*details.bounds.get(name, (-math.inf, math.inf))).tolist()
            intervals[name] = low, high
        return intervals | self._compute_profiles(level) if method == "profile" else intervals

    def estimate_quantity(self, text: str, level: float = 0.95) -> Quantity:
        """A function of the parameters, such as `log(2)/k`, with its error by the delta method."""
        names = dict(zip(self.parameters, self._first_leaves, strict=True))
        return estimate_quantity(text, self.expression, self.uncertainty, names, level)

    def predict_inverse(
        self,
        y_values: Any,
        level: float = 0.95,
        *,
        at: Any = None,
        bounds: Any = None,
        replicates: float | None = None,
        y_error: Any = None,
    ) -> InversePrediction:
        """The input at which the curve takes each value, with an interval.

        No solution, or several within `bounds`, gives NaN and a warning. `at` gives the values of
        any other inputs. Each y is the mean of `replicates` measurements of error `y_error`.
        """
        details = self.details
        if replicates != math.inf:
            self._check_noise_model()
        component = PredictiveComponent(
            self.expression,
            1.0,
            self.uncertainty,
            FAMILIES.get(details.loss.name, "normal"),
            sample_weight=details.sample_weight,
        )
        return predict_inverse(
            y_values,
            component,
            details.ranges,
            level,
            at=at,
            bounds=bounds,
            replicates=replicates,
            y_error=y_error,
        )

    @property
    def covariance(self) -> Floats:
        """In the order of `parameters`."""
        return self.uncertainty.covariance[self._first_leaves][:, self._first_leaves]

    @property
    def _first_leaves(self) -> list[int]:
        return [self.constant_names.index(name) for name in self.parameters]

    def _create_group_effects(
        self, per_group: Collection[str], uncertainties: Sequence[Uncertainty]
    ) -> GroupEffects:
        """This is the typical curve, and each of `uncertainties` holds one group's constants."""
        leaves, usual = self.constant_names, list(self.parameters)
        indices = [index for index, name in enumerate(leaves) if name in per_group]
        values = np.array([item.constants for item in uncertainties])[:, indices]
        names = name_parameters([*map(usual.index, leaves)], self.expression.names, usual)
        return GroupEffects(names, tuple(indices), values, None)

    def _check_noise_model(self) -> None:
        loss = self.details.loss
        if loss.name not in LIKELIHOODS or (loss.name == "quantile" and loss.parameter != 0.5):
            raise ValueError(f"A fit by the {loss} gives no interval for a new measurement")

    def _compute_profiles(self, level: float) -> dict[str, tuple[float, float]]:
        details, quantile = self.details, self.uncertainty._compute_quantile(level)
        if (minimum := details.minimum) is None:
            raise ValueError(
                "Profile intervals need the training data, which a model file lacks, "
                "and a fit without x_error or a Python loss"
            )
        is_per_group = minimum.problem.parameter_map.per_group_mask
        free_names = [name for name in self.parameters if name not in details.fixed]
        return {
            name: compute_profile_interval(
                minimum, index, details.group_code or 0, self.standard_errors[name], quantile, level
            )
            for index, name in enumerate(free_names)
            if details.group_code is not None or not is_per_group[index]
        }

    def format_parameter(self, name: str) -> str:
        """Return "name = value ± error", with the digits that the error justifies."""
        digits = self.uncertainty.digits[self.constant_names.index(name)]
        error = self.standard_errors[name]
        suffix = " (fixed)" if name in self.details.fixed else f" ± {error:.2g}"
        return f"{name} = {decimal(self.parameters[name], digits)}{suffix}"

    def _repr_latex_(self) -> str:
        return format_latex_display([Equation(self.details.target, self.expression)])

    def __str__(self) -> str:
        lines = [*map(self.format_parameter, self.parameters), f"rss = {self.rss:.6g}"]
        return "\n  ".join([self.expression.format(self.uncertainty.digits), *lines])


def warn_if_undefined(values: Floats) -> Floats:
    if undefined := np.count_nonzero(np.isnan(values)):
        message = f"The formula is undefined on {undefined} of {len(values)} rows, given as NaN"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return values
