"""Pictures of a fitted formula: Matplotlib plots, and a page that gathers them."""

from gpkit.report.figure import write_figure
from gpkit.report.page import write_report
from gpkit.report.plots import plot_fit, plot_front, plot_predicted, plot_residuals, plot_tree

__all__ = [
    "plot_fit",
    "plot_front",
    "plot_predicted",
    "plot_residuals",
    "plot_tree",
    "write_figure",
    "write_report",
]
