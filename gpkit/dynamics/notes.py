"""Sentences on how far to trust a fitted system."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gpkit.dynamics.shooting import TrajectoryEvaluator, TrajectoryFit
from gpkit.expression.names import quoted
from gpkit.trees.nodes import variables_of

_POOR_R2 = 0.9
_MIN_OBSERVATIONS_PER_CONSTANT = 5


def _join_names(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names))


def describe_fit(
    fit: TrajectoryFit, evaluator: TrajectoryEvaluator, names: Sequence[str]
) -> Iterator[str]:
    """Describe the errors, the noise model and any numerical failure."""
    mesh, measured = evaluator.mesh, evaluator.mesh.measured_states
    errors = np.sqrt(np.nanmean((mesh.values - fit.states)[:, measured] ** 2, axis=0))
    if evaluator.is_exact(fit.losses):
        yield "The equations reproduce the measurements to rounding."
    elif fit.noise.process_level:
        yield (
            "No single solution of the equations follows the measurements to within their noise: "
            "a term is missing, or the system is disturbed. The fitted trajectories are corrected "
            "along the way, so a simulation may drift from them."
        )
    else:
        listed = ", ".join(
            f"{e:.3g} in {quoted(names[k])}" for k, e in zip(measured, errors, strict=True)
        )
        yield f"The root mean square error of the fitted trajectories is {listed}."
        is_poor = errors**2 > (1 - _POOR_R2) * np.nanvar(mesh.values[:, measured], axis=0)
        if is_poor.any():
            poor = _join_names([names[k] for k in measured[is_poor]])
            yield f"The equations explain under {_POOR_R2:.0%} of the variance of {poor}."
    if fit.noise.crossover < math.inf and not evaluator.is_exact(fit.losses):
        yield "The noise grows with the states, so small values were given more weight."
    if not evaluator.is_resolved(fit) and not evaluator.is_exact(fit.losses):
        yield "The equations are too stiff for these time steps, so the constants may be inexact."
    elif not fit.is_converged:
        yield "The fit did not converge. A constant may be running off to zero or infinity."


def describe_constants(errors: dict[str, float], values: dict[str, float]) -> Iterator[str]:
    """Name the constants whose standard errors exceed their values."""
    if undetermined := [name for name, error in errors.items() if not error < abs(values[name])]:
        yield (
            f"The data does not determine {_join_names(undetermined)}: the standard error exceeds "
            "the value."
        )


def describe_hidden_states(fit: TrajectoryFit, names: Sequence[str]) -> Iterator[str]:
    """Name the unmeasured states on which no measured one depends, even indirectly."""
    trees, observable = fit.system.list_trees(), set(fit.noise.mesh.measured_states.tolist())
    for _ in trees:
        observable |= {
            k for state in observable for k in variables_of(trees[state]) if k < len(trees)
        }
    known = observable | set(fit.noise.known_initial_states)
    if arbitrary := [name for k, name in enumerate(names) if k not in known]:
        yield (
            f"No measurement depends on {_join_names(arbitrary)}, so the initial value is "
            "arbitrary. Give it in initial_state."
        )


def describe_coverage(fit: TrajectoryFit, evaluator: TrajectoryEvaluator) -> Iterator[str]:
    """For equations that were searched for."""
    if evaluator.observation_count < _MIN_OBSERVATIONS_PER_CONSTANT * len(fit.system.parameters):
        yield "There are few measurements for each constant, so the form is uncertain."
    if evaluator.mesh.is_start.sum() == 1 and not evaluator.is_exact(fit.losses):
        yield (
            "One trajectory covers little of the state space, and other equations may fit it as "
            "well. Runs from other initial states would test them."
        )
