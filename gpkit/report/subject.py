"""What is shown of a regression model, whichever kind of model it is."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gpkit._labels import format_label
from gpkit.estimators.encoding import read_new_rows
from gpkit.estimators.groups import read_labels
from gpkit.estimators.mixture import select_components
from gpkit.expression import Expression
from gpkit.fitting.alternatives import Alternative, PredictiveComponent
from gpkit.fitting.front import Front
from gpkit.fitting.given_form import FormulaFit
from gpkit.fitting.given_form.labels import split_labels
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes, GroupEffects
from gpkit.fitting.group_labels import encode_labels
from gpkit.fitting.losses import Loss
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.report.model_view import ModelView
from gpkit.trees.nodes import Floats


@dataclass(frozen=True)
class Subject:
    """One formula of a model. With `groups`, `formula` is the typical curve."""

    model: ModelView
    formula: Expression
    groups: GroupEffects | None
    uncertainty: Uncertainty | None
    front: Front | None  # None for a given form
    loss: Loss
    outliers: tuple[int, ...]  # positions among the training rows
    notes: tuple[str, ...]
    noise_model: str | None
    alternatives: tuple[Alternative, ...]
    components: tuple[PredictiveComponent, ...]  # the mixture behind the band

    @property
    def has_group_curves(self) -> bool:
        """Whether any constant differs between groups."""
        return bool(self.groups and self.groups.indices)

    @property
    def expanded_formula(self) -> Expression:
        """The formula with a variable for each constant that differs between groups."""
        return self.groups.expand_formula(self.formula) if self.groups else self.formula

    def read_rows(self, X: Any) -> tuple[Any, Codes | None]:
        """Return the inputs of the formula and, for a model with groups, each row's group."""
        model, labels = self.model, None
        if getattr(model, "encoding_", None):
            labels = read_labels(model, X) if self.groups else None
            X = read_new_rows(model, X)
        elif self.groups:
            X, column, _ = split_labels(X, model.group_column)
            labels = pd.Series(column).infer_objects()
        return X, None if labels is None else encode_labels(model.group_labels_, labels)

    def format_group_label(self, code: int) -> str:
        """Return the text of a group's label."""
        if code == UNSEEN_GROUP:
            return "unseen"
        return format_label(self.model.group_labels_[code])

    def select_components(self, code: int | None) -> tuple[PredictiveComponent, ...]:
        """Return the mixture behind the band of a group, or for None of the typical curve."""
        if code is None:
            return self.components
        return tuple(component.select_group(code) for component in self.components)

    def select_alternative(self, alternative: Alternative) -> Subject:
        """Return the subject for one alternative, whose band takes that form as given."""
        formula = alternative.expression
        own = [c for c in getattr(self.model, "components_", ()) if c.expression == formula]
        components = tuple(replace(component, probability=1.0) for component in own[:1])
        return replace(self, formula=formula, groups=alternative.groups, components=components)


def create_subject(model: ModelView, index: int | None = None) -> Subject:
    """`index` selects a member of a regressor's front."""
    if not hasattr(model, "front_"):
        raise ValueError(
            f"This plot needs a regression model, not a {type(model.source).__name__}. "
            "Use write_figure or write_report"
        )
    is_given = isinstance(model.source, Expression | FormulaFit)
    if is_given and index is not None:
        raise ValueError("index picks a member of a front, but this model is a single formula")
    front, uncertainties = model.front_, getattr(model, "uncertainties_", None)
    member, notes = front.pick(index), tuple(getattr(model, "notes_", ()))
    if not (notes or getattr(model, "converged", True)):
        notes = ("The fit did not converge.",)
    return Subject(
        model,
        member.expression,
        member.groups,
        uncertainties[front.index(member)] if uncertainties else None,
        None if is_given else front,
        front.loss,
        tuple(getattr(model, "outliers_", ())),
        notes,
        getattr(model, "noise_model_", None),
        getattr(model, "alternatives_", ()),
        select_components(model, index),
    )


def evaluate_formula(
    formula: Expression, groups: GroupEffects | None, X: Any, codes: Codes | None
) -> Floats:
    """Evaluate each row on the curve of its group."""
    if groups is None or codes is None:
        return formula.evaluate(X)
    tree, rows = formula.bind(X)
    return groups.evaluate(Expression(tree, map(str, range(rows.shape[1]))), rows, codes)
