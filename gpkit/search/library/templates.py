"""The one table of functions of one argument, u, from which the search builds formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, Flag, auto
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Algebra, Form, number, var
from gpkit.expression import Expression
from gpkit.operators.python import is_python
from gpkit.trees.evaluate import evaluate
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import Floats, Tree, function, tree_of, variable


class Domain(Enum):
    """The arguments, in the data's own units, on which a template is a basis function."""

    POSITIVE = auto()
    SIGNED = auto()
    ANGLE = auto()  # spans part of a period at least, and not hundreds
    SUM = auto()  # a sum or difference of variables
    MODERATE = auto()  # neither negligible nor large enough to overflow an exponential


class Trait(Flag):
    NONE = 0
    COMMON = auto()  # among the most frequent in published laws
    CURVED = auto()  # monotonic, and not a power; reshaping tries these
    NEAR_IDENTITY = auto()  # is u to first order at 0
    NEAR_ONE_PLUS_U = auto()  # is 1 + u to first order at 0
    # The enumeration takes these as curves of k*x, of k*(x - m), and of (x/m)**p.
    SCALED_CURVE = auto()
    SHIFTED_CURVE = auto()
    POWERED_CURVE = auto()
    ASYMMETRIC = auto()  # its mirror image is another curve
    PERIODIC = auto()


class Unit(Enum):
    """The unit in which a factor takes a feature."""

    NATURAL = auto()  # the data's own
    MEDIAN = auto()
    MAXIMUM = auto()  # slightly above the largest magnitude


class FactorUse(NamedTuple):
    """A use of a template as one factor of a sparse product."""

    cost: float
    feature_count: int  # it is tried on so many of the cheapest features
    unit: Unit = Unit.NATURAL
    takes_any_feature: bool = False  # or only products of powers: laws seldom nest functions


@dataclass(frozen=True)
class UnaryTemplate:
    """Costs are on the scale of the library, where a variable costs 1."""

    text: str  # a formula in u, or the name of a Python operator
    domain: Domain | None = None
    costs: tuple[float, float] = (0, 0)  # on a variable, and on a compound argument
    traits: Trait = Trait.NONE
    scaled_cost: float | None = None  # on a variable in units of its own magnitude
    centred_cost: float | None = None  # on a variable's distance from one of its quantiles
    factors: tuple[FactorUse, ...] = ()
    inverse: str | None = None  # if given, it may transform the target
    max_argument: float = math.inf  # beyond it the function is undefined, or turns
    # Odds in evolution's random motifs: on a variable, and on a scaled product of those.
    motif_odds: tuple[float, float] = (0, 0)

    @cached_property
    def tree(self) -> Tree:
        if is_python(self.text):
            return tree_of([variable(0), function(self.text)])
        return _parse_template(self.text)

    @cached_property
    def is_homogeneous(self) -> bool:
        """Whether scaling u only scales or, as for a logarithm, shifts the result."""
        low, middle, high = self.evaluate(np.array([0.3, 0.6, 1.2])).tolist()
        return math.isclose(middle**2, low * high) or math.isclose(2 * middle, low + high)

    def evaluate(self, values: Floats) -> Floats:
        return evaluate(self.tree, values.reshape(-1, 1)).reshape(values.shape)

    def differentiate(self, values: Floats) -> Floats:
        shifted = Algebra().of_tree(self.tree, [Algebra().add(var(0), number(0.0))])
        return jacobian(TreeBuilder().build(shifted), values[:, None])[:, 0]

    def apply(self, algebra: Algebra, argument: Form) -> Form:
        return algebra.of_tree(self.tree, [argument])

    def is_allowed(self, functions: Sequence[str]) -> bool:
        return lower_template(self.text, tuple(functions)) is not None


@cache
def _parse_template(text: str) -> Tree:
    return Expression.parse(text, ["u"]).tree


@cache
def lower_template(text: str, functions: tuple[str, ...]) -> Tree | None:
    """Write a template with these functions only; None if that is impossible."""
    try:
        return TreeBuilder(functions).build(Algebra().of_tree(UnaryTemplate(text).tree))
    except ArithmeticError:
        return None


_T, _F = UnaryTemplate, FactorUse
_POSITIVE, _SIGNED, _ANGLE, _SUM, _MODERATE = Domain
_COMMON, _CURVED, _IDENTITY, _ONE_PLUS_U = list(Trait)[:4]
_SCALED, _SHIFTED, _POWERED, _ASYMMETRIC, _PERIODIC = list(Trait)[4:]
_, _MEDIAN, _MAXIMUM = Unit

# fmt: off
TEMPLATES = (
    _T("u", traits=_SCALED, inverse="u", motif_odds=(10, 0)),
    _T("log(u)", _POSITIVE, (0.7, 1), _COMMON | _SCALED, factors=(_F(1.2, 150),),
       inverse="exp(u)", motif_odds=(0.4, 0.7)),
    _T("sqrt(u)", _POSITIVE, (0.8, 1.3), _COMMON | _SCALED, motif_odds=(0.5, 0)),
    _T("1/sqrt(u)", _POSITIVE, (1.2, 1.6), _SCALED),
    _T("log(u)**2", _POSITIVE, (1.9, 3)),
    _T("abs(u)", _SIGNED, (1.3, 2), _SHIFTED, centred_cost=3),
    _T("sin(u)", _ANGLE, (0.6, 0.6), _COMMON | _IDENTITY | _PERIODIC | _SHIFTED,
       factors=(_F(1.2, 150),), max_argument=math.pi / 2),
    _T("cos(u)", _ANGLE, (0.6, 0.6), _COMMON | _PERIODIC, factors=(_F(1.2, 150),)),
    _T("sin(u)**2", _ANGLE, (1.2, 1.6), _COMMON),
    _T("cos(u)**2", _ANGLE, (1.2, 1.6)),
    _T("1/sin(u)", _ANGLE, (1.8, 3)),
    _T("1/cos(u)", _ANGLE, (2, 3)),
    _T("sin(u)/cos(u)", _ANGLE, (1.8, 3)),
    _T("cos(u)/sin(u)", _ANGLE, (1.8, 3)),
    # Half angles, because their squares are the factors 1 - cos(u) and 1 + cos(u).
    _T("sin(u/2)", factors=(_F(1.6, 80),)),
    _T("cos(u/2)", factors=(_F(1.6, 80),)),
    _T("u**2", _SUM, (0, 0.6), _SCALED, inverse="sqrt(u)", motif_odds=(2, 0)),
    _T("u**3", traits=_SCALED),
    _T("1/u", _SUM, (0, 0.6), _SCALED, inverse="1/u", motif_odds=(1.5, 0)),
    _T("1/u**2", _SUM, (0, 1.2), _SCALED),
    _T("1 + u", traits=_CURVED | _ONE_PLUS_U | _SCALED, motif_odds=(0, 2),
       factors=(_F(0.5, 1000, takes_any_feature=True), _F(1.5, 500, _MEDIAN, True))),
    _T("1 - u", traits=_CURVED | _SCALED, max_argument=1,
       factors=(_F(0.5, 1000, takes_any_feature=True), _F(1.5, 500, _MAXIMUM, True))),
    _T("exp(u)", _MODERATE, (0.9, 1.3), _COMMON | _CURVED | _ONE_PLUS_U | _SCALED,
       scaled_cost=2.3, factors=(_F(0.8, 800, _MAXIMUM, True),), inverse="log(u)",
       motif_odds=(0, 5)),
    _T("exp(-u)", _MODERATE, (0.9, 1.3), _COMMON | _SCALED | _POWERED,
       scaled_cost=1.6),
    _T("1/(1 + u)", _MODERATE, (1.1, 1.3), _COMMON | _SCALED | _POWERED,
       scaled_cost=1.6, motif_odds=(0, 3)),
    _T("1/(1 - u)", _MODERATE, (1.6, 1.8), _ONE_PLUS_U | _SCALED),
    _T("log(1 + u)", _MODERATE, (1.6, 2), _CURVED | _IDENTITY | _SCALED,
       scaled_cost=1.8, motif_odds=(0, 2)),
    _T("log(1 - u)", _MODERATE, (1.8, 2.2)),
    _T("tanh(u)", _MODERATE, (1.8, 2), _CURVED | _IDENTITY | _SCALED, scaled_cost=2,
       centred_cost=3, factors=(_F(1.5, 200),), motif_odds=(0, 0.8)),
    _T("sqrt(1 + u)", _MODERATE, (2, 2.2), _SCALED, scaled_cost=2.1,
       motif_odds=(0, 1)),
    _T("sqrt(1 - u)", _MODERATE, (2.2, 2.2)),
    _T("1/(1 + u**2)", traits=_SCALED | _SHIFTED, scaled_cost=2.2, centred_cost=3),
    _T("sqrt(1 + u**2)", traits=_SCALED, scaled_cost=2.3),
    _T("1/sqrt(1 + u**2)", traits=_SCALED),
    _T("1/(1 + u)**2", traits=_SCALED),
    _T("exp(-1/u)", traits=_SCALED, scaled_cost=2.3),
    _T("exp(-u**2)", traits=_SCALED | _SHIFTED, centred_cost=3),
    _T("exp(u) - 1", traits=_CURVED | _IDENTITY | _SCALED, factors=(_F(1.5, 300),)),
    _T("1 - exp(-u)", traits=_CURVED | _SCALED | _POWERED),
    _T("1/(1 + exp(u))", traits=_CURVED | _SHIFTED | _ASYMMETRIC),
    _T("exp(-exp(u))", traits=_SHIFTED | _ASYMMETRIC),
    _T("atan(u)", traits=_CURVED | _IDENTITY, motif_odds=(0, 0.2)),
    _T("asin(u)", traits=_CURVED | _IDENTITY, max_argument=1),
    _T("u/(1 + u)", traits=_IDENTITY | _SCALED),
    _T("u/sqrt(1 + u**2)", traits=_IDENTITY),
    _T("sqrt(1 + 2*u)", traits=_ONE_PLUS_U),
    _T("1/sqrt(1 - 2*u)", traits=_ONE_PLUS_U),
    _T("(1 + u/2)**2", traits=_ONE_PLUS_U),
    _T("(1 + u)**2", motif_odds=(0, 1.5)),
    # A number with a decimal point is a constant to fit.
    _T("u**2.0", motif_odds=(1.5, 0)),
    _T("(1 + u)**2.0", motif_odds=(0, 3)),
    _T("(1 + u)**-1.5", traits=_SCALED),
    _T("sin(u + 0.0)", motif_odds=(0, 1)),
)
# fmt: on
ONE_TEMPLATE, IDENTITY = _T("1"), TEMPLATES[0]
TARGET_TRANSFORMS = tuple(template for template in TEMPLATES if template.inverse)


def list_templates(functions: Sequence[str], trait: Trait = Trait.NONE) -> list[UnaryTemplate]:
    """The templates with this trait that the functions can express."""
    return [t for t in TEMPLATES if trait in t.traits and t.is_allowed(functions)]


def evaluate_log_magnitude(template: UnaryTemplate, values: Floats) -> Floats:
    return UnaryTemplate(f"log(abs({template.text}))").evaluate(np.ascontiguousarray(values))
