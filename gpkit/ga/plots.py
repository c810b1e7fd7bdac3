"""The figure of a run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot


def plot_result(
    evaluations: np.ndarray, curves: Mapping[str, np.ndarray], label: str, front: np.ndarray | None
) -> Any:
    """Draw `curves` against `evaluations`, beside the Pareto `front` if there is one."""
    panel_count = 1 if front is None else 2
    figure, panels = pyplot.subplots(
        1, panel_count, figsize=(5 * panel_count, 4), layout="constrained", squeeze=False
    )
    progress = panels[0, -1]
    for name, values in curves.items():
        progress.plot(evaluations, values, label=name)
    progress.set(xlabel="evaluations", ylabel=label)
    if len(curves) > 1:
        progress.legend()
    if front is not None:
        _draw_front(panels[0, 0], front[np.isfinite(front).all(axis=1)])
    return figure


def _draw_front(axes: Any, front: np.ndarray) -> None:
    """A scatter plot for two objectives, and parallel coordinates for more."""
    names = [f"objective {index}" for index in range(front.shape[1])]
    axes.set_title("Pareto front")
    if len(names) == 2:
        axes.scatter(*front.T, s=12)
        axes.set(xlabel=names[0], ylabel=names[1])
    elif len(front):
        spans = np.ptp(front, axis=0)
        scaled = (front - front.min(axis=0)) / np.where(spans > 0, spans, 1)
        axes.plot(names, scaled.T, color="C0", alpha=0.3, linewidth=1)
        axes.set_ylabel("fraction of the objective's range")
