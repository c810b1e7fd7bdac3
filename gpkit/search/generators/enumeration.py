"""In one or two inputs, scan every form of a small grammar, so that none is missed by chance.

A curve is a template of a scaled, shifted or powered input. A form is one curve, or the product or
sum of two, with or without an offset. The inner constants are scanned on a grid that follows the
data's own range, so the result does not depend on units.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, product, takewhile
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import ONE, Algebra, Form, number, var
from gpkit.search.evaluator import Evaluator
from gpkit.search.library.templates import IDENTITY, Trait, UnaryTemplate, list_templates
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats, count_constants, variables_of

MAX_ENUMERATED_COLUMNS, _ROW_COUNT, _MAX_CONSTANTS = 2, 64, 5
_PAIR_COUNT, _POLYNOMIAL_COUNT = 160, 8  # that are fitted, beside every single curve
_SCALE_COUNT, _SMALLEST_ARGUMENT, _MAX_SCALE_RATIO = 18, 0.25, 1e4
_CENTRE_QUANTILES, _WIDTH_COUNT = np.linspace(0, 1, 11), 7
_POWERS = (
    -3,
    -2,
    -1.5,
    -1,
    -0.6,
    -0.3,
    0.15,
    0.3,
    0.5,
    0.7,
    0.85,
    1.2,
    1.5,
    1.8,
    2.2,
    2.6,
    3.2,
    4,
    6,
)
_KINK_QUANTILES = np.linspace(0.08, 0.92, 43)
_INNER_POWERS = (-5, -3, -2, -1.3, -0.7, 0.7, 1.3, 2, 3, 5)
_PHASES, _FREQUENCY_STEP, _MAX_FREQUENCY_COUNT = np.arange(6) * math.pi / 6, 0.8, 40  # radians
_JOIN_COSTS = {"product": 0.8, "sum": 2.0, "difference": 2.0}  # nats for the operators
_OFFSET_COST = 1.2


class _Argument(NamedTuple):
    """Stands for gain*(u - centre)**power."""

    gain: float = 1
    centre: float = 0
    power: float = 1


class _Curve(NamedTuple):
    """A template of one input, with the grid of its constants."""

    template: UnaryTemplate
    u: Form
    arguments: list[_Argument]
    values: Floats  # a row for each argument, with a largest magnitude of 1
    scales: Floats
    constant_count: int = 0
    cost: float = 0

    def build_form(self, algebra: Algebra, index: int, coefficient: float = 1.0) -> Form:
        gain, centre, power = self.arguments[index]
        argument = algebra.power(algebra.add(self.u, number(-centre)), power)
        if self.template.is_homogeneous:
            form = algebra.mul(self.template.apply(algebra, argument), number(1.0))
        else:
            form = self.template.apply(algebra, algebra.mul(argument, number(gain)))
        return algebra.mul(
            _normalize_groups(algebra, form), number(coefficient / float(self.scales[index]))
        )


def _normalize_groups(algebra: Algebra, form: Form) -> Form:
    """Write 1 + k*x as k*(x + 1/k), which is shorter once an outer coefficient takes k."""
    if len(form) != 1:
        return form
    parts = [number(form[0][1])]
    for base, exponent in form[0][0]:
        if (
            base[0] == "group"
            and len(base[1]) == 2
            and type(base[1][1][1]) is float
            and base[1][1][1] > 0
        ):
            parts.append(algebra.power((algebra.pivoted(base[1], 1),), exponent))
        else:
            parts.append(((((base, exponent),), 1),))
    return algebra.mul(*parts)


def _list_arguments(
    u: Floats, template: UnaryTemplate, is_input: bool
) -> Iterator[list[_Argument]]:
    """Yield a grid for each way in which the template may take `u`."""
    traits, span, largest = template.traits, float(np.ptp(u)), float(np.abs(u).max())
    smallest, distinct = (
        max(float(np.abs(u[u != 0]).min()), largest / _MAX_SCALE_RATIO),
        np.unique(u),
    )
    centres = np.unique(np.quantile(distinct, _CENTRE_QUANTILES)).tolist()
    if template.is_homogeneous and Trait.SCALED_CURVE in traits:
        yield [_Argument()]
    if template is IDENTITY and u.min() >= 0:
        yield [_Argument(power=float(power)) for power in _POWERS]
    if Trait.PERIODIC in traits:
        cycles = np.arange(2, min(math.pi * len(distinct), _MAX_FREQUENCY_COUNT), _FREQUENCY_STEP)
        gains = (cycles / span).tolist() if is_input else []
        yield [_Argument(gain) for gain in gains]
        if Trait.SHIFTED_CURVE in traits:
            yield [
                _Argument(gain, centres[0] - phase / gain)
                for gain in gains
                for phase in _PHASES.tolist()
            ]
        return
    if Trait.SCALED_CURVE in traits and not template.is_homogeneous:
        # Up to the scale of the smallest value, or of a fraction of a range that is far from 0.
        highest = max(1 / smallest, 2 / span) / _SMALLEST_ARGUMENT
        gains = np.geomspace(
            _SMALLEST_ARGUMENT * min(span / largest, 1) / largest, highest, _SCALE_COUNT
        )
        yield [_Argument(gain) for gain in (gains * np.sign(u.mean() or 1)).tolist()]
    if is_input and Trait.SHIFTED_CURVE in traits:
        gains = np.geomspace(1.5, 1.5 * min(len(distinct), 20), _WIDTH_COUNT) / span
        gains = np.concatenate([gains, -gains]) if Trait.ASYMMETRIC in traits else gains
        if template.is_homogeneous:  # it has no width, which leaves room for more centres
            yield [
                _Argument(1, centre) for centre in np.quantile(distinct, _KINK_QUANTILES).tolist()
            ]
        else:
            yield [_Argument(gain, centre) for gain in gains.tolist() for centre in centres]
    if is_input and Trait.POWERED_CURVE in traits and u.min() >= 0:
        yield [
            _Argument(centre**-power, 0, float(power))
            for power in _INNER_POWERS
            for centre in centres
            if centre
        ]


def _list_curves(evaluator: Evaluator, u: Form, is_input: bool) -> Iterator[_Curve]:
    values = evaluator.evaluate(u)[:_ROW_COUNT]
    for template in list_templates(evaluator.problem.functions) if np.ptp(values) > 0 else ():
        for arguments in filter(None, _list_arguments(values, template, is_input)):
            gains, centres, powers = np.array(arguments, float).T[:, :, None]
            table = evaluator.apply(template.evaluate, gains * (values - centres) ** powers)
            scales = np.abs(table).max(axis=1)
            is_usable = (
                (scales > 1e-100) & (scales < 1e100) & (np.ptp(table, axis=1) > 1e-3 * scales)
            )
            if is_usable.any():
                arguments = [arguments[k] for k in np.flatnonzero(is_usable)]
                curve = _Curve(
                    template,
                    u,
                    arguments,
                    table[is_usable] / scales[is_usable, None],
                    scales[is_usable],
                )
                with suppress(ArithmeticError):
                    form = curve.build_form(evaluator.algebra, len(arguments) // 2)
                    count = count_constants(evaluator.build_tree(form)) - 1
                    yield curve._replace(
                        constant_count=count, cost=evaluator.compute_complexity(form)
                    )


def _scan_pairs(
    join: str, a: Floats, b: Floats, shares: Floats, y: Floats, has_offset: bool
) -> Floats:
    """The weighted mean squared error of regressing `y` on each pair of rows of `a` and `b`."""
    y = y - has_offset * (shares @ y)
    if join == "product":
        norms = (a * a * shares) @ (b * b).T
        variances = norms - ((a * shares) @ b.T) ** 2 if has_offset else norms
        explained = ((a * (shares * y)) @ b.T) ** 2 / np.maximum(variances, 1e-9 * norms + 1e-30)
    else:
        a, b = (rows - has_offset * (rows @ shares)[:, None] for rows in (a, b))
        aa, bb, ab = (a * a @ shares)[:, None], b * b @ shares, (a * shares) @ b.T
        ay, by = (a @ (shares * y))[:, None], b @ (shares * y)
        if join == "difference":
            explained = (ay - by) ** 2 / np.maximum(aa + bb - 2 * ab, 1e-9 * aa)
        else:
            explained = ay**2 / aa + (by - ay / aa * ab) ** 2 / np.maximum(
                bb - ab**2 / aa, 1e-6 * bb
            )
    return shares @ y**2 - explained


class _Scan:
    """The problem's loss, as weighted least squares on its first rows."""

    def __init__(self, context: ProposalContext) -> None:
        self.evaluator = evaluator = context.evaluator
        data, loss = evaluator.data, evaluator.problem.loss
        weights, y = np.sqrt(data.weights) * loss.compute_residual_weights(data.y), data.y
        if loss.crossover == math.inf and not loss.likelihood.is_shift_invariant:
            weights, residuals = evaluator.linearize_residuals(context.parent.tree)
            y = evaluator.evaluate(context.parent.tree) + residuals / weights
        self.y_unit = float(np.abs(y[:_ROW_COUNT]).max())
        self.y, self.weights = (
            y[:_ROW_COUNT] / self.y_unit,
            weights[:_ROW_COUNT] / weights[:_ROW_COUNT].max(),
        )
        self.shares = self.weights**2 / (self.weights @ self.weights)
        self.variance = float(self.shares @ (self.y - self.shares @ self.y) ** 2)

    def compute_score(self, error: float, constant_count: int) -> float:
        return (len(self.y) - constant_count) / 2 * math.log(max(error / self.variance, 1e-12))

    def fit_terms(self, terms: list[list[tuple[_Curve, int, int]]], has_offset: bool) -> Form:
        """Each term is a product of curves or, where their signs differ, a difference."""
        algebra, forms, rows = self.evaluator.algebra, [], []
        for parts in terms:
            values = [sign * curve.values[index] for curve, index, sign in parts]
            factors = [
                curve.build_form(algebra, index, float(sign)) for curve, index, sign in parts
            ]
            if parts[-1][2] > 0:
                rows.append(np.prod(values, axis=0))
                forms.append(algebra.mul(*factors))
            else:  # equal amplitudes, with one coefficient
                scales = [curve.scales[index] for curve, index, _ in parts]
                rows.append(np.array(scales) @ np.array(values))
                forms.append(
                    algebra.add(
                        *(
                            ((f[0][0], sign),)
                            for f, (_, _, sign) in zip(factors, parts, strict=True)
                        )
                    )
                )
        design = np.array(rows + [np.ones(len(self.y))] * has_offset) * self.weights
        coefficients = (
            self.evaluator.solve_least_squares(design, self.y * self.weights) * self.y_unit
        )
        pairs = zip([*forms, ONE], coefficients.tolist(), strict=False)
        return algebra.add(*(algebra.mul(form, number(coefficient)) for form, coefficient in pairs))


type _Option = tuple[float, list[list[tuple[_Curve, int, int]]], bool]


def _scan_singles(scan: _Scan, curves: list[_Curve]) -> Iterator[_Option]:
    ones = np.ones((1, len(scan.y)))
    for curve, has_offset in product(curves, (False, True)):
        errors = _scan_pairs("product", curve.values, ones, scan.shares, scan.y, has_offset)
        yield 0, [[(curve, int(errors.argmin()), 1)]], has_offset


def _scan_joins(scan: _Scan, curves: list[_Curve], first: int) -> Iterator[_Option]:
    """Pair one curve with itself and with each later one."""
    curve, others, constant_cost = (
        curves[first],
        curves[first:],
        scan.evaluator.scorer.constant_cost,
    )
    table, starts = (
        np.vstack([other.values for other in others]),
        np.cumsum([0, *(len(c.values) for c in others)]),
    )
    for join, has_offset in product(("product", "sum"), (False, True)):
        errors = scan.evaluator.apply(
            _scan_pairs, join, curve.values, table, scan.shares, scan.y, has_offset
        )
        rows = errors.argmin(axis=0)
        errors = errors.min(axis=0)
        for k, other in enumerate(others):
            count = curve.constant_count + other.constant_count + 1 + (join == "sum") + has_offset
            if count <= _MAX_CONSTANTS and (other is not curve or curve.constant_count):
                index = int(errors[starts[k] : starts[k + 1]].argmin())
                cost = (
                    curve.cost
                    + other.cost
                    + _JOIN_COSTS[join]
                    + has_offset * (_OFFSET_COST + constant_cost)
                )
                score = (
                    scan.compute_score(errors[starts[k] + index], count)
                    + cost
                    - (join == "product") * constant_cost
                )
                a, b = (curve, int(rows[starts[k] + index]), 1), (other, index, 1)
                yield score, [[a, b]] if join == "product" else [[a], [b]], has_offset
    if curve.constant_count == 1 and not curve.template.is_homogeneous:
        values = curve.values * curve.scales[:, None]
        errors = _scan_pairs("difference", values, values, scan.shares, scan.y, False)
        a_index, b_index = divmod(int(errors.argmin()), len(values))
        score = (
            scan.compute_score(errors.min(), 3)
            + 2 * curve.cost
            + _JOIN_COSTS["difference"]
            - constant_cost
        )
        yield score, [[(curve, a_index, 1), (curve, b_index, -1)]], False


def _scan_polynomials(scan: _Scan, curves: list[_Curve]) -> Iterator[_Option]:
    """Sums of three or four powers."""
    powers = [curve for curve in curves if not curve.constant_count]
    features = np.vstack([curve.values for curve in powers]) * scan.weights
    penalties = np.array([curve.cost for curve in powers]) / len(scan.y)
    levels = scan.evaluator.select_features(
        features,
        scan.weights[None],
        scan.y * scan.weights,
        penalties,
        _MAX_CONSTANTS - 1,
        _POLYNOMIAL_COUNT,
    )
    for score, chosen in (
        subset for level in levels[3:] for subset in level[: _POLYNOMIAL_COUNT // 2]
    ):
        yield score, [[(powers[k], 0, 1)] for k in chosen], True


def propose_enumerated_forms(context: ProposalContext) -> Iterator[Form]:
    evaluator, problem, algebra = (
        context.evaluator,
        context.evaluator.problem,
        context.evaluator.algebra,
    )
    columns = problem.varying_columns
    columns = (
        columns if len(columns) <= MAX_ENUMERATED_COLUMNS else variables_of(context.parent.tree)
    )
    if not 0 < len(columns) <= MAX_ENUMERATED_COLUMNS or not problem.allows_functions("add", "mul"):
        return
    curves = [curve for column in columns for curve in _list_curves(evaluator, var(column), True)]
    curves.sort(key=lambda curve: curve.constant_count)
    simple_count = sum(curve.constant_count <= 1 for curve in curves)
    for a, b in combinations(columns, 2):
        compounds = [
            algebra.mul(var(a), var(b, power)) for power in (1, -1)[: 1 + problem.is_nonzero[b]]
        ]
        curves += [curve for u in compounds for curve in _list_curves(evaluator, u, False)]
    scan = _Scan(context)
    if not (curves and scan.variance > 0):
        return
    firsts = takewhile(lambda _: time.monotonic() < evaluator.deadline, range(simple_count))
    pairs = [option for first in firsts for option in _scan_joins(scan, curves, first)]
    pairs = sorted(pairs, key=lambda option: option[0])[:_PAIR_COUNT]
    for _, terms, has_offset in (
        *_scan_singles(scan, curves),
        *pairs,
        *_scan_polynomials(scan, curves),
    ):
        with suppress(ArithmeticError):
            yield scan.fit_terms(terms, has_offset)
