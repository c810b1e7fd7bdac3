"""Search for a function of the target, such as its square, and invert that afterwards."""

from functools import cached_property

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.search.library.templates import IDENTITY, TARGET_TRANSFORMS, UnaryTemplate
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Floats

_TEMPLATES = {template.text: template for template in TARGET_TRANSFORMS}


class TransformedTarget:
    """`y` defaults to the problem's target. If it is mostly negative, it is negated first."""

    def __init__(self, problem: Problem, text: str, y: Floats | None = None) -> None:
        self._problem, self._template = problem, _TEMPLATES[text]
        self._inverse = UnaryTemplate(self._template.inverse or "u")
        y = problem.data.y if y is None else y
        self._sign = -1 if self._template is not IDENTITY and np.median(y) < 0 else 1
        self._y = self._sign * y

    @cached_property
    def values(self) -> Floats:
        return self._y if self._template is IDENTITY else self._template.evaluate(self._y)

    @cached_property
    def error_scales(self) -> Floats:
        """The factors that turn small errors in `values` into errors in `y`."""
        if self._template is IDENTITY:
            return np.ones(len(self._y))
        return 1 / np.abs(self._template.differentiate(self._y))

    def is_invertible(self) -> bool:
        if self._template is IDENTITY:
            return True
        return bool(
            self._inverse.is_allowed(self._problem.functions)
            and np.isfinite(self.values * self.error_scales).all()
            and np.allclose(self._inverse.evaluate(self.values), self._y, atol=0)
        )

    def invert(self, form: Form) -> Form:
        algebra = self._problem.algebra
        return algebra.scale(self._inverse.apply(algebra, form), self._sign)
