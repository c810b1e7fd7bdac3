"""Evaluate any fitted model on a table, for a figure or a report."""

from collections.abc import Mapping
from typing import Any

from gpkit.report.classification import Classification, classify_rows
from gpkit.report.comparison import Comparison, compare
from gpkit.report.model_view import create_view
from gpkit.report.subject import create_subject
from gpkit.report.trajectories import Trajectories, simulate_runs


def evaluate_model(
    model: Any, X: Any, y: Any, target: str | None, units: Mapping[str, str] | None, **options: Any
) -> Comparison | Classification | Trajectories:
    """`options` are keyword arguments of the model's `fit`. The others must be None."""
    view = create_view(model, X, y, target, units)

    def select_options(*names: str) -> list[Any]:
        for name, value in options.items():
            if value is not None and name not in names:
                raise ValueError(f"{name} does not apply to this {type(model).__name__}")
        return [options[name] for name in names]

    if hasattr(model, "state_names_"):
        return simulate_runs(view, X, y, *select_options("trajectory", "inputs"))
    if hasattr(model, "classes_"):
        return classify_rows(view, X, y, *select_options("sample_weight"))
    subject = create_subject(view)
    return compare(subject, X, y, *select_options("sample_weight", "y_error", "x_error"))
