"""The points at which a formula could take a new part, and how each would move its values."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form, Put, without
from gpkit.search.evaluator import Evaluator
from gpkit.trees.nodes import CONSTANT, Floats


class InsertionPoint(NamedTuple):
    """Either `part` can be multiplied by 1 + g or, if it is empty, g can be added here."""

    part: Form
    substitute: Put  # gives the whole formula, with something else in place of `part`
    derivative: Floats  # a small g changes the formula by derivative * g


def _add_probes(form: Form, tags: Iterator[int]) -> Form:
    """Mark every point with a neutral, tagged constant, in the order of `Algebra.places`."""
    sum_tag, *term_tags = (next(tags) for _ in range(len(form) + 1))
    terms = [(((("probe", sum_tag, 0.0), 1),), 1)]
    for tag, (factors, coefficient) in zip(term_tags, form, strict=True):
        marked = [
            (
                base if base[0] == "var" else (base[0], *[_add_probes(f, tags) for f in base[1:]]),
                power,
            )
            for base, power in factors
        ]
        terms.append(((*marked, (("probe", tag, 1.0), 1)), coefficient))  # type: ignore[arg-type]
    return tuple(terms)


def find_insertion_points(evaluator: Evaluator, form: Form) -> tuple[list[InsertionPoint], Floats]:
    """Return every point, and the Jacobian of the formula's own constants."""
    algebra, tree = evaluator.algebra, evaluator.build_trial_tree(_add_probes(form, count(1)))
    jacobian, tags = evaluator.compute_jacobian(tree), tree["index"][tree["op"] == CONSTANT]
    derivatives = iter(jacobian[np.argsort(tags, kind="stable")[np.count_nonzero(tags == 0) :]])

    def add_beside(siblings: Form, substitute: Put) -> Put:
        return lambda new: substitute(algebra.add(siblings, new))

    points = []
    for terms, substitute in algebra.places(form):
        points.append(InsertionPoint((), add_beside(terms, substitute), next(derivatives)))
        term_points = [
            InsertionPoint((term,), add_beside(without(terms, k), substitute), next(derivatives))
            for k, term in enumerate(terms)
        ]
        points += term_points
        if len(terms) > 1 and terms is form:
            total = np.sum([point.derivative for point in term_points], axis=0)
            points.append(InsertionPoint(form, substitute, total))
    return points, jacobian[tags == 0]
