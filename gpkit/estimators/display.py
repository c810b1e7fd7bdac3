"""A fitted model's equations as people read them: with the digits that matter."""

from typing import Any

from gpkit.expression import Expression
from gpkit.expression.equations import Equation, format_latex_display
from gpkit.expression.formula import DEFAULT_DIGITS
from gpkit.fitting.front import Member
from gpkit.fitting.uncertainty import Uncertainty


def chosen_uncertainty(model: Any) -> Uncertainty | None:
    """None if the method or the loss gives none."""
    found = getattr(model, "uncertainties_", None)
    return found[model.front_.chosen] if found else None


def digits_that_matter(model: Any) -> list[int]:
    """Those of the standard errors, if any, and never fewer than cancelling constants need."""
    formula = model.front_.pick().expression
    if not (uncertainty := chosen_uncertainty(model)):
        return list(formula.digits or [DEFAULT_DIGITS] * len(formula.constants))
    needed = formula.digits or uncertainty.digits
    return [
        max(count, own) if own > DEFAULT_DIGITS else count
        for count, own in zip(uncertainty.digits, needed, strict=True)
    ]


def is_ode_model(model: Any) -> bool:
    return hasattr(model, "state_names_")


def list_equations(model: Any, code: int | None = None) -> list[Equation]:
    """The equations of a regressor, a `TableFormula`, a classifier or an `ODERegressor`.

    `code` selects a group. Without it, a constant that differs between groups is a variable.
    """
    if is_ode_model(model):
        order = len(model.state_names_) // len(model.expressions_)
        pairs = zip(model.state_names_, model.expressions_, strict=False)
        return [Equation(name, side, order) for name, side in pairs]
    if hasattr(model, "estimators_"):
        return [item for single in model.estimators_ for item in list_equations(single)]
    if hasattr(model, "expressions_"):
        return list(map(Equation, _name_outputs(model), model.expressions_, strict=True))
    member: Member = model.front_.pick()
    formula: Expression = member.expression.with_digits(digits_that_matter(model))
    target, groups = model.provenance_.target, member.groups
    if groups and code is None:
        return [Equation(target, groups.expand_formula(formula), 0, groups.parameter_names)]
    return [Equation(target, groups.select_formula(formula, code or 0) if groups else formula)]


def list_rates(model: Any) -> list[Expression]:
    """An `ODERegressor`'s first-order system: any velocities, and then the right-hand sides."""
    sides = model.expressions_
    velocities = range(len(sides), len(model.state_names_))
    return [*(Expression.from_postfix(f"${k}", sides[0].names) for k in velocities), *sides]


def _name_outputs(model: Any) -> list[str]:
    if not hasattr(model, "classes_"):
        return list(model.get_feature_names_out())[-len(model.expressions_) :]
    if len(model.expressions_) == 1:
        return [f"log-odds({model.classes_[1]})"]
    return [f"score({label})" for label in model.classes_]


def equation(model: Any) -> str:
    return "\n".join(item.format() for item in list_equations(model))


class EquationDisplay:
    """Jupyter shows a fitted estimator as its equations, and any other as scikit-learn does.

    It must precede `BaseEstimator` among the base classes.
    """

    def _repr_mimebundle_(self: Any, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return {
            "text/plain": f"{self!r}\n{equation(self)}",
            "text/latex": format_latex_display(list_equations(self)),
        }

    @property
    def _repr_html_(self: Any) -> Any:
        if self.__sklearn_is_fitted__():  # Jupyter would prefer the diagram to the equations
            raise AttributeError("A fitted model is displayed as LaTeX")
        return super()._repr_html_  # type: ignore[misc]
