"""Evaluate a classifier on a table."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpkit.estimators.encoding import read_new_rows
from gpkit.estimators.inputs import normalize_labels
from gpkit.fitting.group_effects import Codes
from gpkit.fitting.linear.additive import compute_log_probabilities
from gpkit.report.comparison import read_row_weights
from gpkit.report.model_view import ModelView
from gpkit.trees.nodes import Floats, variables_of


@dataclass(frozen=True)
class Classification:
    """The arrays hold the rows that have weight and on which every formula is defined."""

    model: ModelView
    X: Floats
    classes: Codes  # indices into `model.classes_`
    weights: Floats
    log_probabilities: Floats
    row_count: int
    undefined_count: int

    @property
    def labels(self) -> list[str]:
        """The text of each class."""
        return [*map(str, self.model.classes_)]

    @property
    def columns(self) -> list[int]:
        """The inputs that any formula uses."""
        return sorted({k for side in self.model.expressions_ for k in variables_of(side.tree)})

    @property
    def predicted_classes(self) -> Codes:
        """The most probable class of each row."""
        return self.log_probabilities.argmax(axis=1)

    @property
    def accuracy(self) -> float:
        """The weighted fraction of rows that are classified correctly."""
        return float(np.average(self.predicted_classes == self.classes, weights=self.weights))

    @property
    def majority_fraction(self) -> float:
        """The accuracy of always predicting the largest class."""
        return float(np.bincount(self.classes, self.weights).max() / self.weights.sum())

    @property
    def log_loss(self) -> float:
        """The weighted mean negative log-probability of the observed classes."""
        observed = self.log_probabilities[np.arange(len(self.classes)), self.classes]
        return -float(np.average(observed, weights=self.weights))

    @property
    def confusion_matrix(self) -> Codes:
        """Row counts, by observed and then by predicted class."""
        shape = (len(self.labels),) * 2
        cells = np.ravel_multi_index((self.classes, self.predicted_classes), shape)
        return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)


def predict_log_probabilities(model: ModelView, rows: Floats) -> Floats:
    """`rows` are already encoded. An undefined row gives NaN, with no warning."""
    scores = np.column_stack([formula.evaluate(rows) for formula in model.expressions_])
    return compute_log_probabilities(scores)


def classify_rows(model: ModelView, X: Any, y: Any, sample_weight: Any) -> Classification:
    """The arguments after `model` are those of `SymbolicClassifier.fit`."""
    rows, labels = read_new_rows(model.source, X), np.ravel(normalize_labels(y))
    if len(labels) != len(rows):
        raise ValueError(f"y has {len(labels)} labels, but X has {len(rows)} rows")
    weights = read_row_weights(sample_weight, len(rows))
    classes, has_weight = pd.Index(model.classes_).get_indexer(labels), weights > 0
    if len(unknown := labels[has_weight & (classes < 0)]):
        raise ValueError(f"y holds {str(unknown[0])!r}, which is not a class of the fit")
    logs = predict_log_probabilities(model, rows)
    is_kept = has_weight & ~np.isnan(logs).any(axis=1)
    if not is_kept.any():
        raise ValueError("The formulas are undefined on every row of X")
    arrays = rows[is_kept], classes[is_kept], weights[is_kept], logs[is_kept]
    return Classification(model, *arrays, len(rows), int((has_weight & ~is_kept).sum()))
