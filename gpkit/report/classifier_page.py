"""Collect what the report shows of a classifier."""

from typing import Any

from gpkit.estimators.display import list_equations
from gpkit.report.classification import Classification
from gpkit.report.classification_figures import (
    choose_view,
    create_classification_figure,
    draw_confusion_matrix,
)
from gpkit.report.methods import describe_classifier
from gpkit.report.pictures import FIGURE_WIDTH, LARGE_SCALE, embed_figure, embed_plot


def collect_classifier_content(data: Classification) -> dict[str, Any]:
    """Return the variables of `classifier.html`."""
    model, view = data.model, choose_view(data)
    notes = ["Scores on the training rows overstate the accuracy on new rows."]
    if data.undefined_count:
        notes.append(
            f"Rows on which a formula is undefined are left out: {data.undefined_count:,}."
        )
    figure, confusion = create_classification_figure(data, FIGURE_WIDTH), None
    if view != "confusion":
        confusion = embed_plot("The confusion matrix", draw_confusion_matrix, data, height=3)
    formula = model.expressions_[0]
    is_exportable = len(model.expressions_) == 1 and not formula.python_operators
    return {
        "topic": model.provenance_.target,
        "equations": list_equations(model),
        "notes": notes,
        "view": view,
        "fit": embed_figure("The classifier over the data", figure, LARGE_SCALE),
        "confusion": confusion,
        "python": formula.export("python") if is_exportable else None,
        "methods": describe_classifier(model),
    }
