"""Write a figure for publication."""

import math
import warnings
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure

from gpkit.expression.inputs import no_such_column
from gpkit.files.atomic import replacing
from gpkit.report.classification import Classification
from gpkit.report.classification_figures import create_classification_figure
from gpkit.report.comparison import Comparison
from gpkit.report.evaluation import evaluate_model
from gpkit.report.regression_figures import create_regression_figure
from gpkit.report.rendering import FORMATS, encode_figure, ignore_missing_glyphs, use_style
from gpkit.report.sections import select_columns
from gpkit.report.trajectories import Trajectories
from gpkit.report.trajectory_figures import MAX_STATE_PANEL_COUNT, create_trajectory_figure

_COLUMN_WIDTH = 3.4  # inches, or 86 mm
_MIN_WIDTH = 2
_FONT_SIZE = 8.5  # points; a legend then has 7


def write_figure(
    path: str | PathLike[str],
    model: Any,
    X: Any,
    y: Any,
    *,
    target: str | None = None,
    units: Mapping[str, str] | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    x_error: Any = None,
    trajectory: Any = None,
    inputs: Any = None,
    column: str | None = None,
    width: float = _COLUMN_WIDTH,
    dpi: float = 300,
) -> None:
    """Write the fit over the data, with residuals beneath, to a `.pdf`, `.svg` or `.png` file.

    The arguments are those of `write_report`. `column` selects one input of a regression, or one
    state of an `ODERegressor`. `width` is in inches, by default that of a journal column.
    """
    if (file_format := Path(path).suffix.lower().removeprefix(".")) not in FORMATS:
        raise ValueError(f"The name of a figure must end in .pdf, .svg or .png: {str(path)!r}")
    if not (_MIN_WIDTH <= width < math.inf and 0 < dpi < math.inf):
        raise ValueError(
            f"width must be at least {_MIN_WIDTH} inches and dpi positive, not {width} and {dpi}"
        )
    errors = {"sample_weight": sample_weight, "y_error": y_error, "x_error": x_error}
    data = evaluate_model(
        model, X, y, target, units, trajectory=trajectory, inputs=inputs, **errors
    )
    fonts = {"font.size": _FONT_SIZE, "font.family": rcParams["font.family"]}
    with use_style(fonts), warnings.catch_warnings():
        if file_format == "svg":
            ignore_missing_glyphs()
        content = encode_figure(_create_figure(data, column, width), file_format, dpi)
    with replacing(path) as stream:
        stream.write(content)


def _create_figure(
    data: Comparison | Classification | Trajectories, column: str | None, width: float
) -> Figure:
    if isinstance(data, Comparison):
        return create_regression_figure(data, select_columns(data, column), width)
    if isinstance(data, Classification):
        if column is not None:
            raise ValueError("column does not apply to a classifier")
        return create_classification_figure(data, width)
    names = data.model.state_names_
    if column is not None and column not in names:
        raise no_such_column(str(column), names)
    states = data.measured_states if column is None else [names.index(column)]
    return create_trajectory_figure(data, states[:MAX_STATE_PANEL_COUNT], width)
