"""The default formula search as a scikit-learn regressor."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpkit.constraints.custom_operators import Functions
from gpkit.constraints.interface import UnsatisfiedError
from gpkit.constraints.units.annotation import format_with_units, list_constant_units
from gpkit.estimators.base import FormulaRegressor, Progress
from gpkit.estimators.clients import WithClient
from gpkit.estimators.groups import (
    find_code,
    find_codes,
    find_group_column,
    list_labels,
    read_labels,
    tabulate_parameters,
)
from gpkit.estimators.inference import InferenceMixin
from gpkit.estimators.measurements import Measurements, compute_data_digest
from gpkit.estimators.mixture import compute_model_interval, suggest_model_rows
from gpkit.estimators.prior_knowledge import get_fitted_units
from gpkit.estimators.regressor_results import (
    identify_chosen_formula,
    record_result,
    summarize_weights,
)
from gpkit.estimators.regressor_settings import create_settings
from gpkit.estimators.targets import fit_each, has_several, one_target, per_target
from gpkit.evolve.interrupts import keep_best_on_interrupt
from gpkit.evolve.loop import Report
from gpkit.expression.formula import AutoDigits
from gpkit.files.features import decode_rows
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.dataset import Table
from gpkit.fitting.group_effects import Codes
from gpkit.fitting.group_labels import encode_labels
from gpkit.fitting.printed_digits import calibrate_digits
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.search.groups.run import GroupedRun
from gpkit.search.run import SearchRun
from gpkit.search.settings import DEFAULT_ISLAND_COUNT
from gpkit.trees.nodes import Floats

_CHECKPOINT_SECONDS = 2.0


class SymbolicRegressor(FormulaRegressor, WithClient, InferenceMixin):
    """Find a short formula for a target: the law behind the data, if there is one.

    Parameters
    ----------
    functions
        Names of the operators that formulas may use. None is `gpkit.DEFAULT_FUNCTIONS`. A new one
        is a definition such as `"sigmoid(x) = 1/(1 + exp(-x))"`, or any Python function.
    max_size
        The most nodes (operators, variables and constants) in a formula.
    max_time
        Seconds. Given alone, it replaces the work budget.
    max_evaluations
        The work budget. With a seed, it fixes the result on any number of threads. With no limit
        given it is 1,000,000, about 10 s on one core, and less for tables under 192 rows.
    loss
        "auto" chooses the noise model together with the form, and leaves out isolated outliers.
        The others are "squared", "absolute", "huber", "relative", "log", "quantile" and "poisson".
        A function of `y` and the predictions, that gives each row's loss, fits the constants and
        chooses among the forms that "auto" finds.
    quantile
        The level for the quantile loss.
    group_column
        The name or index of a column of labels, such as subjects or runs. One form then fits all
        groups, and the evidence decides which of its constants differ between them.
    guesses
        Formulas to start from and improve on, such as `["a*exp(-b/T)"]`.
    standard_models
        Whether the curves of `gpkit.STANDARD_MODELS` are starting forms, with a higher prior.
    template
        A form that every formula must have, with holes to fill: `"a*exp(f(T))*g(p, V)"`.
    constraints
        What every formula must keep to: a dict with any of "costs", "forbid", "require",
        "max_constants", "sign", "bounds", "increasing" and "decreasing".
    units
        The unit of each column and of the target, such as `{"t": "s", "y": "m"}`, or "header" to
        read them from names such as `T (K)`. Every formula is then dimensionally consistent.
    strict_units
        Allow only dimensionless constants.
    n_islands
        Evolving islands. More raise the default budget to match, which suits a cluster.
    n_jobs
        Threads. None or -1 uses every core.
    client
        A Dask client or a scheduler's address, to evolve the islands on. The result is the same.
    random_state
        A seed.
    warm_start
        Keep the state of the search, and carry it on at the next `fit`, on the same data.
    checkpoint
        A file to which the model and the state of its search are saved every few seconds.

    Attributes
    ----------
    front_
        The best formulas, from the shortest to the most accurate, and which is chosen.
    uncertainties_
        An `Uncertainty` for each member, or None where the loss is not a kind of least squares.
    noise_model_
        The name of the noise model, such as "constant", "proportional" or "counts".
    alternatives_
        The forms that the data cannot rule out, best first, with `expression` and `probability`.
    components_
        Those forms under each plausible noise model: the mixture behind `predict_interval`.
    model_name_
        The name of the standard model that the chosen formula is, in any spelling; else None.
    group_parameters_
        With groups, a DataFrame of the constants that differ and their standard errors, by label.
    notes_
        Sentences on how far to trust the result.
    validation_
        The error to expect on new rows from the formula that the search chose, and from a line.
    outliers_
        The positions of rows that were left out as gross outliers.
    ranges_
        The least and the greatest value of each column, in two rows.
    n_evaluations_, stop_reason_
        The work done, and why it ended.
    estimators_, targets_
        With a 2-D `y`, in place of all the above: a fitted regressor for each column, and its name.
    """

    group_labels_: list[Any] | None
    uncertainties_: Sequence[Uncertainty | None]
    data_digest_: str
    search_state_: dict[str, Any] | None

    def __init__(
        self,
        *,
        functions: Functions | None = None,
        max_size: int = 45,
        max_time: float | None = None,
        max_evaluations: int | None = None,
        loss: str | Callable[[Floats, Floats], Any] = "auto",
        quantile: float = 0.5,
        group_column: str | int | None = None,
        guesses: Sequence[str] | None = None,
        standard_models: bool = True,
        template: str | None = None,
        constraints: Mapping[str, Any] | None = None,
        units: Mapping[str, str] | str | None = None,
        strict_units: bool = False,
        n_islands: int = DEFAULT_ISLAND_COUNT,
        n_jobs: int | None = None,
        client: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        checkpoint: str | PathLike[str] | None = None,
    ) -> None:
        self.functions = functions
        self.max_size = max_size
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.loss = loss
        self.quantile = quantile
        self.group_column = group_column
        self.guesses = guesses
        self.standard_models = standard_models
        self.template = template
        self.constraints = constraints
        self.units = units
        self.strict_units = strict_units
        self.n_islands = n_islands
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state
        self.warm_start = warm_start
        self.checkpoint = checkpoint

    @keep_best_on_interrupt
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        y_error: Any = None,
        x_error: Any = None,
        trials: Any = None,
        progress: Progress | None = None,
    ) -> Self:
        """Search. `progress` may return True to stop.

        `y_error` and `x_error` are standard deviations of `y` and `X`. With `trials`, `y` counts
        successes, and the formula gives their probability.
        """
        measurements = Measurements(y_error, x_error, trials)
        with self._refitting():
            if has_several(y):
                fit_each(self, X, y, sample_weight, measurements, progress)
            elif hasattr(self, "estimators_"):
                raise ValueError(
                    "This search was started on several targets, so it cannot go on here"
                )
            else:
                save = None if self.checkpoint is None else partial(self.save, self.checkpoint)
                self._search(X, y, sample_weight, measurements, progress, save)
        return self

    def _search(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        measurements: Measurements,
        progress: Progress | None,
        save: Callable[[], None] | None,
    ) -> float:
        """Fit one target, and return the seconds that went on compiling."""
        started = time.monotonic()
        is_resumed = self.warm_start and hasattr(self, "front_")
        column = None if self.group_column is None else find_group_column(X, self.group_column)
        rows, y, weights, names = self._training_data(X, y, sample_weight, column)
        table = measurements.apply_to_table(Table(rows, y, weights, names=names), self.loss)
        if not is_resumed:
            self.group_column_, self.group_labels_ = column, None
        codes = None if self.group_column_ is None else self._read_groups(X, weights)
        digest, state, seeds = compute_data_digest(table, codes), None, []
        if is_resumed:
            if (digest, column) != (self.data_digest_, self.group_column_):
                raise ValueError("This search was started on other data, so it cannot go on here")
            state, seeds = self.search_state_, [member.expression for member in self.front_]
        settings = create_settings(self, table)
        options = settings, self.random_state, self.n_jobs, state, seeds
        search = SearchRun(table, *options) if codes is None else GroupedRun(table, codes, *options)
        started += search.compile_seconds
        next_save = started
        typical_row = summarize_weights(table, weights)

        def record(reason: str) -> None:
            record_result(self, search, typical_row)
            self.n_evaluations_, self.stop_reason_ = search.evaluations, reason
            self.data_digest_ = digest
            self.search_state_ = search.export_state() if self.warm_start or save else None
            if save:
                save()

        def on_step(report: Report) -> object:
            nonlocal next_save
            if save and time.monotonic() >= next_save:
                saving = time.monotonic()
                with suppress(UnsatisfiedError):  # there is nothing to save yet
                    record("checkpoint")
                next_save = time.monotonic()
                next_save += max(_CHECKPOINT_SECONDS, 4 * (next_save - saving))
            return progress and progress(
                report, calibrate_digits(search.get_best(), table, settings.loss)
            )

        reason = search.run(self.max_evaluations, self.max_time, started, on_step, self.client)
        record(reason)
        return search.compile_seconds

    def _read_groups(self, X: Any, weights: Floats) -> Codes:
        if callable(self.loss):
            raise ValueError("group_column needs a built-in loss, not a Python function")
        labels = read_labels(self, X)
        self.group_labels_ = self.group_labels_ or list_labels(labels, weights)
        # Only a row of weight 0 can have an unknown label.
        return encode_labels(self.group_labels_, labels).clip(0)

    @property
    def model_name_(self) -> str | None:
        """The key in `STANDARD_MODELS` of the chosen formula, or None."""
        return self.front_.pick().model_name

    @property
    def group_parameters_(self) -> pd.DataFrame:
        """A row for each group, with columns NAME and NAME_error for each constant that differs."""
        if not (hasattr(self, "front_") and self.front_.pick().groups):
            raise AttributeError("group_parameters_ needs a fit with group_column, to one target")
        uncertainty = self.uncertainties_[self.front_.chosen]
        return tabulate_parameters(self, self.front_.pick(), uncertainty)

    def choose(self, index: int) -> Self:
        """Make another member of the front the chosen formula. Intervals then take it as given."""
        super().choose(index)
        identify_chosen_formula(self, self.ranges_)
        self.is_form_given_ = True
        return self

    @per_target
    def constant_units(self, index: int | None = None) -> tuple[str, ...]:
        """The unit of each of `expression(index).constants`; empty for a pure number."""
        return list_constant_units(self.front_.pick(index).expression, get_fitted_units(self))

    @per_target
    def format_with_units(self, index: int | None = None, digits: AutoDigits = "auto") -> str:
        """A formula for people, in which each number shows its unit: `(4.905 m/s**2)*t**2`."""
        formula = self.front_.pick(index).expression
        return format_with_units(formula, get_fitted_units(self), formula.resolve_digits(digits))

    @per_target
    def uncertainty(self, index: int | None = None, group: Any = None) -> Uncertainty:
        """Standard errors and intervals of a formula's constants, taking its form as given.

        With groups and no `group`, they are for the typical curve, `front_[index].expression`.
        """
        check_is_fitted(self, "front_")
        found = self.uncertainties_[self.front_.index(self.front_.pick(index))]
        if found is None:
            raise ValueError(f"Standard errors need least squares, not the {self.front_.loss}")
        if group is None:
            return found
        code, member = find_code(self, group), self.front_.pick(index)
        component = PredictiveComponent(member.expression, 1.0, found, groups=member.groups)
        return component.select_group(code).uncertainty

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @one_target
    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        index: int | None = None,
        *,
        y_error: Any = None,
        trials: Any = None,
    ) -> tuple[Floats, Floats]:
        """The low and high ends for a new measurement, averaged over the alternatives.

        With an `index`, or after `choose`, they take that form as given. `y_error` and `trials`
        describe the new rows.
        """
        rows, has_groups = self._new_rows(X), self.front_.pick().groups
        codes = find_codes(self, read_labels(self, X)) if has_groups else None
        low, high = compute_model_interval(self, rows, level, index, y_error, trials, codes)
        return low, high

    @one_target
    def suggest_measurements(self, n: int, bounds: Any = None) -> Any:
        """The `n` input rows that would best tell the alternatives apart, the best first.

        With one alternative, they best determine its constants. `bounds` replaces the range of the
        data: a pair (low, high) for each column, or a mapping from column names to pairs.
        """
        check_is_fitted(self, "front_")
        rows = suggest_model_rows(self, n, bounds)
        if self.encoding_:
            return pd.DataFrame(decode_rows(rows, self.encoding_.features))
        names = getattr(self, "feature_names_in_", None)
        return rows if names is None else pd.DataFrame(rows, columns=names)
