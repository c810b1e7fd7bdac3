"""The search for differential equations as a scikit-learn estimator."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gpkit.constraints.custom_operators import Functions, split_functions
from gpkit.dynamics.equations import Equations
from gpkit.dynamics.export import export_system
from gpkit.dynamics.run import (
    DynamicsResult,
    Limits,
    OnStep,
    discover_system,
    fit_given_system,
    load_dynamics_kernels,
)
from gpkit.dynamics.simulation import simulate_system
from gpkit.dynamics.system import System
from gpkit.estimators.display import EquationDisplay, list_rates
from gpkit.estimators.ode_arguments import (
    TIME_NAME,
    TrainingData,
    read_given_system,
    read_guesses,
    read_training_data,
)
from gpkit.estimators.ode_data import (
    check_row_count,
    read_drivers,
    read_initial_state,
    read_inputs,
    read_times,
    select_columns,
)
from gpkit.estimators.ode_results import create_expressions, format_equations, record_system
from gpkit.evolve.interrupts import keep_best_on_interrupt
from gpkit.evolve.islands import resolve_n_jobs
from gpkit.evolve.loop import Report
from gpkit.expression import Expression
from gpkit.files.atomic import Destination
from gpkit.files.provenance import Provenance
from gpkit.fitting.losses import Loss
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.search.settings import Settings
from gpkit.search.warmup import load_kernels
from gpkit.trees.nodes import Floats
lazy from gpkit.estimators.model_file.serialization import write_model

type SystemProgress = Callable[[Report, list[Expression]], object]

_ISLAND_COUNT = 2


class ODERegressor(EquationDisplay, BaseEstimator):
    """Find the differential equations behind time series, or fit the constants of given ones.

    Parameters
    ----------
    order
        1 finds x', and 2 finds x'' from positions alone. The velocity of `x` is then `x_dot`.
    equations
        A system whose constants are to be fitted, such as `["S' = -b*S*I", "I' = b*S*I - g*I"]`.
        A state that is not a column of `X` is unmeasured. None searches for the equations.
    start
        With `equations`, starting values for any of the constants, by name.
    initial_state
        With `equations`, the initial values that are known exactly, by state, for every run.
    use_time
        Whether the equations may depend on time, which is named `t`.
    functions, max_size
        The operators that equations may use, and the most nodes in one of them.
    guesses
        Systems to start from and improve on, each written as for `equations`.
    max_time
        Seconds. Given alone, it replaces the work budget.
    max_evaluations
        The work budget. With a seed, it fixes the result on any number of threads. With no limit
        given it is 1,000,000, about 10 s on one core.
    n_jobs
        Threads. None or -1 uses every core.
    random_state
        A seed.

    Attributes
    ----------
    expressions_
        A right-hand side for each state, over the states, the inputs and perhaps `t`.
    state_names_, measured_names_, input_names_
        The states are the columns of `X`, or those of `equations`, and then any velocities.
    constants_, standard_errors_
        By name: the user's for given equations, and otherwise `c1`, `c2`, ...
    constant_names_
        For each right-hand side, the name behind each of its `constants`.
    uncertainty_
        Intervals and the covariance of the constants, in the order of `constants_`.
    trajectories_
        The fitted states at each row of `X`. A model file does not hold them.
    trajectory_labels_, initial_states_, time_spans_
        For each run: its label, its fitted state at its first time, and its first and last times.
    ranges_
        The least and the greatest fitted value of each state, in two rows.
    notes_
        Sentences on how far to trust the result.
    n_evaluations_, stop_reason_
        The work done, and why it ended.
    """

    expressions_: tuple[Expression, ...]
    state_names_: tuple[str, ...]
    input_names_: tuple[str, ...]
    constants_: dict[str, float]
    uncertainty_: Uncertainty
    ranges_: Floats

    def __init__(
        self,
        order: int = 1,
        *,
        equations: Equations | None = None,
        start: Mapping[str, float] | None = None,
        initial_state: Mapping[str, float] | None = None,
        use_time: bool = False,
        functions: Functions | None = None,
        max_size: int = 60,
        guesses: Sequence[Equations] | None = None,
        max_time: float | None = None,
        max_evaluations: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.order = order
        self.equations = equations
        self.start = start
        self.initial_state = initial_state
        self.use_time = use_time
        self.functions = functions
        self.max_size = max_size
        self.guesses = guesses
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.n_jobs = n_jobs
        self.random_state = random_state

    @keep_best_on_interrupt
    def fit(
        self,
        X: Any,
        t: Any = None,
        *,
        trajectory: Any = None,
        inputs: Any = None,
        progress: SystemProgress | None = None,
    ) -> Self:
        """`X` has a column for each measured state, with NaN for a missing cell.

        `trajectory` labels each row's run, and `inputs` has a column for each measured forcing.
        `progress` gets a report and the best right-hand sides, and may return True to stop.
        """
        data = read_training_data(self, X, t, trajectory, inputs)

        def on_step(report: Report, system: System | None) -> object:
            if not (progress and system):
                return None
            return progress(report, create_expressions(system, data.names, self.order))

        with load_kernels().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            record_system(self, data, *self._run_engine(data, on_step))
        self.provenance_ = Provenance.of(t) if getattr(t, "name", None) else Provenance(TIME_NAME)
        return self

    def _run_engine(
        self, data: TrainingData, on_step: OnStep
    ) -> tuple[DynamicsResult, list[str] | None]:
        """Return the result and, for given equations, the names of their constants."""
        load_dynamics_kernels()
        limits = Limits(self.max_evaluations, self.max_time, time.monotonic())
        # A RandomState cannot spawn streams, so only draw a seed from what is given.
        rng = np.random.default_rng(np.random.default_rng(self.random_state).integers(2**53))
        mesh, order = data.mesh, self.order
        if data.equations is not None:
            system, constants, start, known = read_given_system(self, data.equations, data)
            result = fit_given_system(mesh, order, system, start, known, limits, rng, on_step)
            return result, constants
        functions, defined = split_functions(self.functions)
        settings = Settings(
            functions, self.max_size, Loss(), n_islands=_ISLAND_COUNT, custom_operators=defined
        )
        guesses = read_guesses(self, data.names, mesh.state_count)
        n_jobs = resolve_n_jobs(self.n_jobs)
        return discover_system(mesh, order, settings, guesses, limits, rng, n_jobs, on_step), None

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "notes_")

    @property
    def standard_errors_(self) -> dict[str, float]:
        """The standard error of each of `constants_`, by name."""
        return dict(zip(self.constants_, self.uncertainty_.standard_errors.tolist(), strict=True))

    def _list_rates(self) -> list[Expression]:
        check_is_fitted(self)
        return list_rates(self)

    @property
    def _has_time(self) -> bool:
        return len(self.expressions_[0].names) > len(self.state_names_) + len(self.input_names_)

    def sympy(self) -> list[Any]:
        """The right-hand sides."""
        check_is_fitted(self)
        return [expression.sympy() for expression in self.expressions_]

    def latex(self) -> list[str]:
        """The right-hand sides."""
        check_is_fitted(self)
        return [expression.latex() for expression in self.expressions_]

    def format(self) -> str:
        """The equations for people, one on each line."""
        check_is_fitted(self)
        return "\n".join(format_equations(self.state_names_, self.expressions_))

    def export(self) -> str:
        """Python source that defines `rhs(t, state)` for `scipy.integrate.solve_ivp`."""
        return export_system(self._list_rates(), len(self.input_names_))

    def predict(self, X: Any, t: Any = None, *, inputs: Any = None) -> Floats:
        """The right-hand sides at each row of states. `simulate` gives trajectories."""
        check_is_fitted(self)
        states = select_columns(X, self.state_names_, "X")
        parts = [states, read_inputs(inputs, self.input_names_, len(states))]
        if self._has_time:
            parts.append(read_times(t))
            check_row_count(parts[-1], len(states), "t")
        rows = np.column_stack(parts)
        rates = np.column_stack([expression.evaluate(rows) for expression in self.expressions_])
        if undefined := np.count_nonzero(np.isnan(rates).any(axis=1)):
            message = (
                f"The equations are undefined on {undefined} of {len(rows)} rows, which give NaN."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return rates

    def simulate(self, initial_state: Any, t: Any, *, inputs: Any = None) -> Floats:
        """The states at each of the times `t`, from `initial_state` at the first of them.

        Where the solution ends early, the remaining rows are NaN and a warning gives the time.
        """
        rates, times = self._list_rates(), read_times(t)
        state = read_initial_state(initial_state, self.state_names_)
        if not ((np.diff(times) >= 0).all() or (np.diff(times) <= 0).all()):
            raise ValueError("t must be sorted")
        drivers = read_drivers(inputs, self.input_names_, times)
        # Longer steps could pass over a pulse in an input.
        max_step = float(np.abs(np.diff(times)).max(initial=0)) if drivers else 0
        magnitudes = np.maximum(np.abs(self.ranges_).max(axis=0), 1e-150)
        trees, drivers = [rate.tree for rate in rates], drivers + [float] * self._has_time
        states, end_time, reason = simulate_system(
            trees, state, times, magnitudes, drivers, max_step or np.inf
        )
        if end_time is not None:
            count = np.count_nonzero(np.isnan(states[:, 0]))
            message = (
                f"The solution {reason} at t = {end_time:.10g}. The {count} later rows are NaN."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return states

    def save(self, path: Destination) -> None:
        """Write the model as JSON, for `gpkit.load` and the command line."""
        check_is_fitted(self)
        write_model(self, path)
