"""Collect what the report shows of differential equations."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np

from gpkit.estimators.display import list_equations
from gpkit.estimators.named_constants import name_form
from gpkit.report.comparison import compute_scores
from gpkit.report.constants import list_constant_rows
from gpkit.report.methods import describe_system
from gpkit.report.pictures import FIGURE_WIDTH, LARGE_SCALE, embed_figure, embed_plot
from gpkit.report.trajectories import Trajectories
from gpkit.report.trajectory_figures import (
    create_trajectory_figure,
    draw_phase_portrait,
    has_vector_field,
)

_PANELS_PER_FIGURE = 4


def collect_ode_content(data: Trajectories) -> dict[str, Any]:
    """Return the variables of `ode.html`."""
    model = data.model
    equations, form, provenance = list_equations(model), name_form(model), model.provenance_
    intervals = dict(zip(model.constants_, model.uncertainty_.intervals(), strict=True))
    batches = [*batched(range(len(equations)), _PANELS_PER_FIGURE, strict=False)]
    figures = (create_trajectory_figure(data, states, FIGURE_WIDTH) for states in batches)
    scale = LARGE_SCALE if len(batches) == 1 else 1.0
    names = [provenance.target, *equations[0].right.names]
    units = {name: unit for name in names if (unit := provenance.units.get(name))}
    has_python_operators = any(equation.right.python_operators for equation in equations)
    return {
        "topic": ", ".join(equation.format_left() for equation in equations),
        "equations": equations,
        "form": form,
        "constants": list_constant_rows(form.constants, intervals),
        "units": ", ".join(f"{name} in {unit}" for name, unit in units.items()),
        "notes": [*model.notes_, *(note for run in data.runs for note in run.notes)],
        "scores": [*_score_states(data)],
        "trajectories": [embed_figure("Trajectories over the data", f, scale) for f in figures],
        "phase_portrait": embed_plot(
            "The phase portrait", draw_phase_portrait, data, height=4, scale=1.2
        ),
        "has_vector_field": has_vector_field(data),
        "python": None if has_python_operators else model.export(),
        "methods": describe_system(model),
    }


def _score_states(data: Trajectories) -> Iterator[tuple[str, int, float, float]]:
    for state in data.measured_states:
        measured, fitted = data.collect_values(state)
        r2, error = compute_scores(measured, fitted, np.ones(len(measured)))
        yield data.model.state_names_[state], len(measured), r2, error
