"""The terms that a classifier or a transformer may add up: columns, and parts of found formulas."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import ONE, Algebra, Form, number, var
from gpkit.constraints.structure import SizeLimit
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.front import Front
from gpkit.fitting.linear.additive import AdditiveModel, Family, Indices, Pruner, fit_additive_model
from gpkit.fitting.scoring.prior import compute_structure_cost
from gpkit.fitting.scoring.singularities import DomainCheck, evaluate_with_boundaries
from gpkit.search.settings import Settings
from gpkit.trees.evaluate import columns_of, evaluate, with_used_columns
from gpkit.trees.nodes import CONSTANT, Floats, Tree

JOINTS = 3  # the nodes that join a term to a sum: a coefficient, a product and an addition
_MOST_COEFFICIENTS = 800  # for columns; pruning takes time in the square of this
# Terms are cheaper than in a law: a spare one harms a prediction less than a missing one.
_DESCRIPTION_SHARE = 0.6
_LONGER = 3  # members of a front past the chosen one
_MAX_GROWTH_COST = 6  # nats; twice that on mixed rows, which may never occur
_MAX_ROW_SHARE, _MIN_ROWS_FOR_SPIKE = 0.9, 20  # of a term's variance
_SAME = 0.9999  # terms that correlate more than this are one


def observations(rows: Dataset) -> Floats:
    """Weights that add up to the number of independent rows."""
    return rows.weights * (rows.observation_count / rows.weights.sum())


class Terms:
    """Term 0 is the number 1. `X` is the whole table, and `rows` a sample of it."""

    def __init__(self, X: Floats, rows: Dataset, settings: Settings) -> None:
        self.X, self.rows, self.max_size = X, rows, settings.max_size
        self.algebra, self.tree_builder = Algebra(), TreeBuilder(settings.functions)
        self.constraints = settings.constraints
        limits = (c for c in self.constraints.members if isinstance(c, SizeLimit))
        self.size_limit = next(limits, SizeLimit(self.max_size, {}))
        self.forms, self.costs, self.sizes = [ONE], [0.0], [0]
        self.means, self.spreads = [0.0], [1.0]
        self.standardised = [np.ones(len(rows.y))]
        self._near, self._mixed = _neighbourhoods(rows.X)

    @property
    def weights(self) -> Floats:
        return observations(self.rows)

    def add_columns(self, targets: Floats, cost: float) -> list[set[int]]:
        """Return the terms to offer each target: all, or in a very wide table its closest."""
        varying = np.flatnonzero(np.ptp(self.rows.X, axis=0) > 1e-150)
        X, weights = self.rows.X[:, varying], self.weights
        centred = targets - np.average(targets, axis=0, weights=weights)
        centred /= np.sqrt(weights @ centred**2) + 1e-300
        sigmas = np.abs((centred.T * weights) @ ((X - X.mean(axis=0)) / X.std(axis=0)))
        most = max(_MOST_COEFFICIENTS // len(sigmas), 12)
        closest = np.argsort(-sigmas, axis=1, kind="stable")[:, :most]
        # A column that shows no link to a target by itself could be the luckiest of many.
        doubt = np.log(max(sigmas.size, 1)) + 2
        distinct = {X[:, place].tobytes(): place for place in np.unique(closest)[::-1]}
        for place in sorted(distinct.values()):
            is_linked = sigmas[:, place].max() ** 2 / 2 > doubt
            self._add(var(int(varying[place])), X[:, place], cost if is_linked else doubt, 1)
        return [self._numbers(map(var, varying[own].tolist())) | {0} for own in closest]

    def add_parts(self, front: Front | None) -> set[int]:
        """Add the terms of a search's formulas, up to a little past its choice, and return them."""
        forms: list[Form] = []
        with np.errstate(all="ignore"):
            for member in front[: front.chosen + 1 + _LONGER] if front else ():
                with suppress(ArithmeticError):
                    forms += _parts(self.algebra.of_tree(member.expression.tree))
            for form in dict.fromkeys(forms):
                if form not in self.forms:
                    with suppress(ArithmeticError):
                        self._add_part(form)
        return self._numbers(forms)

    def _numbers(self, forms: Iterable[Form]) -> set[int]:
        wanted = set(forms)
        return {term for term, form in enumerate(self.forms) if form in wanted}

    def _add_part(self, form: Form) -> None:
        """A search has chosen it for its fit, so it must pay for its description."""
        tree = self.tree_builder.build(form)
        scaled = self.tree_builder.build(self.algebra.scale(form, 2.0))
        size = len(scaled) - 2 + math.ceil(self.size_limit.compute_extra_size(scaled))
        if self.constraints.find_violation(scaled):
            return
        values = evaluate(tree, self.rows.X)
        if size + JOINTS < self.max_size and (risk := self._risk(form, values)) < math.inf:
            constants = np.count_nonzero(tree["op"] == CONSTANT)
            cost = (
                compute_structure_cost(tree, self.X.shape[1])
                + constants * math.log(self.rows.observation_count) / 2
            )
            if self._is_regular(tree):
                self._add(form, values, _DESCRIPTION_SHARE * cost + risk, size)

    def _is_regular(self, tree: Tree) -> bool:
        """Whether no pole lies among the rows of the whole table, and no one row dominates."""
        compact, used = with_used_columns(tree, self.X)
        values, boundaries = evaluate_with_boundaries(compact, columns_of(self.X[:, used]))
        if not np.abs(values).max() < 1e150 or any(b.min() < 0 < b.max() for b in boundaries):
            return False
        squares = (values - np.median(values))[: len(self.X)] ** 2
        return len(squares) < _MIN_ROWS_FOR_SPIKE or bool(
            squares.max() < _MAX_ROW_SHARE * squares.sum()
        )

    def _risk(self, form: Form, values: Floats) -> float:
        """Nats against a term for how it grows beyond the data.

        One pole would spoil a whole sum, so it is inf for a pole or a domain's edge near the data,
        or on rows that mix the columns' values.
        """
        low, high = float(values.min()), float(values.max())
        if not max(1e-9 * abs(high), 1e-150) < high - low < 1e150:
            return math.inf
        shifted = self.algebra.add(form, number(-low))
        scaled = self.tree_builder.build(self.algebra.scale(shifted, 1 / (high - low)))
        near, mixed = self._near.inspect_tree(scaled), self._mixed.inspect_tree(scaled)
        is_singular = near.has_outer_singularity or mixed.has_inner_singularity
        is_steep = max(near.growth_cost, mixed.growth_cost / 2) >= _MAX_GROWTH_COST
        return math.inf if is_singular or is_steep else near.growth_cost

    def _add(self, form: Form, values: Floats, cost: float, size: int) -> None:
        weights = self.rows.weights / self.rows.weights.sum()
        mean = float(weights @ values)
        spread = float(np.sqrt(weights @ (values - mean) ** 2))
        if not spread:
            return
        values = (values - mean) / spread
        if size > 1 and max(abs(other @ (weights * values)) for other in self.standardised) > _SAME:
            return
        self.forms.append(form)
        self.costs.append(cost)
        self.sizes.append(size + JOINTS)
        self.means.append(mean)
        self.spreads.append(spread)
        self.standardised.append(values)

    @property
    def values(self) -> Floats:
        return np.array(self.standardised).T

    def refit(
        self, sums: AdditiveModel, X: Floats, likelihood: Family, deadline: float
    ) -> AdditiveModel:
        """Fit the coefficients again, on other rows."""
        used, places = np.unique(sums.terms, return_inverse=True)
        values = np.array(
            [evaluate(self.tree_builder.build(self.forms[term]), X) for term in used]
        ).T
        values = (values - np.array(self.means)[used]) / np.array(self.spreads)[used]
        fit = fit_additive_model(replace(sums, terms=places), values, likelihood, deadline)
        return replace(fit.model, terms=sums.terms)

    def select(
        self,
        offers: list[set[int]],
        likelihood: Family,
        room: float,
        deadline: float,
        caution: float = 1,
    ) -> AdditiveModel:
        """Choose among the terms on offer to each output. The other arguments are `Pruner`'s."""
        terms = np.concatenate([sorted(offer) for offer in offers])
        outputs = np.repeat(np.arange(len(offers)), [*map(len, offers)])
        costs, sizes = np.array(self.costs), np.array(self.sizes)
        pruning = Pruner(self.values, likelihood, costs, sizes, room, deadline, caution)
        return pruning.prune(AdditiveModel(terms, outputs, np.zeros(len(terms))))

    def total(self, terms: Indices, coefficients: Floats) -> Form:
        """The form of a weighted sum of standardised terms."""
        parts = []
        for term, coefficient in zip(terms.tolist(), coefficients.tolist(), strict=True):
            slope = coefficient / self.spreads[term]
            parts += [
                self.algebra.scale(self.forms[term], slope),
                number(-slope * self.means[term]),
            ]
        return self.algebra.add(*parts)


def _parts(form: Form) -> Iterator[Form]:
    """The terms of a sum without their coefficients, with any common factor multiplied out."""
    for factors, _ in form:
        match factors:
            case ((("group", inner), 1),):
                yield from _parts(inner)
            case _:
                yield ((factors, 1),)


def _neighbourhoods(X: Floats) -> tuple[DomainCheck, DomainCheck]:
    """Of the rows and of mixed rows, for terms that span 0 to 1 on the rows."""
    mixed = np.random.default_rng(0).permuted(X[np.arange(max(len(X), 1024)) % len(X)], axis=0)
    # Zero is a common value, and x/abs(x) fails there without crossing a pole.
    spans_zero = (X.min(axis=0) < 0) & (X.max(axis=0) > 0)
    mixed[:64] = np.where(spans_zero & (mixed[:64] > np.median(X, axis=0)), 0, mixed[:64])
    span = np.array([0.0, 1.0])
    return DomainCheck(X, span, len(X)), DomainCheck(mixed, span, len(X))
