"""Fit the archive's best forms to every group, and estimate their uncertainty."""

import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import shape_of
from gpkit.algebra.relaxation import relax_form
from gpkit.constraints.interface import UnsatisfiedError
from gpkit.expression import Expression
from gpkit.fitting.alternatives import Alternative, PredictiveComponent
from gpkit.fitting.constant_names import name_parameters
from gpkit.fitting.dataset import Table
from gpkit.fitting.front import Member, build_front, measure_members
from gpkit.fitting.group_effects import Codes, GroupEffects
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedOptimizer
from gpkit.fitting.printed_digits import calibrate_digits
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.fitting.scoring.outliers import exclude_rows, find_outlying_rows
from gpkit.fitting.standard_models import STANDARD_MODELS
from gpkit.fitting.uncertainty.group_errors import estimate_group_errors
from gpkit.search.finalization.front import (
    MAX_ALTERNATIVES,
    MIN_ALTERNATIVE_PROBABILITY,
    SearchResult,
    describe_noise,
    name_noise_model,
)
from gpkit.search.finalization.long_tables import RANKING_ROW_COUNT
from gpkit.search.finalization.posterior import Ranking
from gpkit.search.finalization.prediction import MIN_MEDIAN_SHIFT, build_component
from gpkit.search.groups.archive import GroupedArchive
from gpkit.search.groups.evaluator import GroupedCandidate, GroupedEvaluator
from gpkit.search.groups.standard_parameters import convert_to_standard
from gpkit.search.transforms.calibration import calibrate_inputs
from gpkit.trees.evaluate import evaluate

_FINAL_ROUNDS, _REWEIGHTING_ROUNDS = 3, 3
_FORMULA_ROW_BUDGET, _MIN_FORMULA_COUNT = 3_000_000, 3  # each formula is fitted to every row
_EQUAL_LOSS_TOLERANCE = 1e-4


class _Formula(NamedTuple):
    member: Member
    component: PredictiveComponent | None
    table: Table  # with the columns of the expanded formula
    parameter_count: float  # the effective number of those that differ between groups
    varying_count: int  # of the parameters that were fitted to each group


class _Finalizer:
    def __init__(
        self, archive: GroupedArchive, sampled_groups: Codes, table: Table, codes: Codes
    ) -> None:
        self._archive, self._sampled_groups, self._codes = archive, sampled_groups, codes
        self._group_count, self._rng = int(codes.max()) + 1, np.random.default_rng(0)
        self.table = table = replace(table, X=calibrate_inputs(table).X, x_errors=None)
        self._row_count = row_count = int(np.count_nonzero(table.weights))
        problem = replace(archive.evaluator.problem, data=table)
        sample_scorer = archive.pooled.scorer
        self._is_sampled = len(sampled_groups) < self._group_count or row_count > 2 * len(
            archive.codes
        )
        count = row_count if self._is_sampled else sample_scorer.observation_count
        self._precision_ratio = sample_scorer.observation_count / count
        scorer = replace(sample_scorer, observation_count=count)
        self._evaluator = GroupedEvaluator(problem, codes, self._group_count, scorer)

    def _fit_all_groups(self, candidate: GroupedCandidate) -> GroupedCandidate:
        assert candidate.fit and candidate.precisions is not None
        values = np.tile(candidate.fit.centre, (self._group_count, 1))
        values[self._sampled_groups] = candidate.values
        precisions, fit = candidate.precisions * self._precision_ratio, candidate.fit
        start = replace(candidate, precisions=precisions, fit=fit._replace(values=values))
        fitted = self._evaluator.fit_candidate(start, _FINAL_ROUNDS, may_switch=False)
        if fitted.fit and self._is_sampled:
            fitted = self._evaluator.restart_poor_groups(fitted, self._rng, may_switch=False)
        return self._evaluator.converge_candidate(fitted) if fitted.fit else fitted

    def _move_to_mean(self, candidate: GroupedCandidate) -> GroupedCandidate:
        """Under multiplicative noise, refit by quasi-likelihood, as `fit_mean` does."""
        assert candidate.fit and candidate.precisions is not None
        table, loss, fit = self.table, self._archive.noise.loss, candidate.fit
        ties = replace(candidate.ties, is_per_group=candidate.is_varying)
        precisions = np.where(candidate.is_varying, candidate.precisions, 0)
        for _ in range(_REWEIGHTING_ROUNDS):
            tree, expanded = candidate.expand(table, self._codes)
            slopes = loss.compute_residual_weights(evaluate(tree, expanded.X))
            data = replace(table, weights=np.nan_to_num(table.weights * slopes**2))
            optimizer = GroupedOptimizer(data, self._codes, Loss(), None, self._group_count)
            scaled = precisions * table.weights.sum() / data.weights.sum()
            moved = optimizer.fit(candidate.tree, ties, candidate.values, precisions=scaled)
            if moved.loss < math.inf:
                fit = fit._replace(values=moved.values)
                candidate = replace(candidate, tree=candidate.build_tree(fit.centre), fit=fit)
        return candidate

    def create_ranking(self) -> Ranking:
        noise, evaluator = NoiseModel(self._archive.noise.loss), self._evaluator
        return Ranking(noise, evaluator.problem, evaluator.scorer, [])

    def build_formula(
        self, candidate: GroupedCandidate, is_chosen: bool = False
    ) -> _Formula | None:
        """None if the form is undefined on some row, or violates a constraint in some group.

        A chosen form that is a standard model gets its usual parameters.
        """
        table, codes, problem = self.table, self._codes, self._evaluator.problem
        if not (candidate := self._fit_all_groups(candidate)).fit:
            return None
        if problem.loss.name == "stabilised" and candidate.loss > MIN_MEDIAN_SHIFT:
            candidate = self._move_to_mean(candidate)
        trees = map(candidate.build_tree, candidate.values)
        if problem.constraints and not all(map(problem.satisfies_constraints, trees)):
            return None
        fitted, pooled = candidate, self._archive.pooled
        conversion = convert_to_standard(fitted, self._evaluator, pooled) if is_chosen else None
        candidate, reparametrization = conversion or (fitted, None)
        assert candidate.fit and fitted.fit and fitted.precisions is not None
        leaves, indices = candidate.ties.indices, candidate.varying_constants
        values = np.vstack([candidate.values, candidate.fit.centre])[:, leaves[indices]]
        effects = GroupEffects(_name_constants(candidate, table), tuple(indices), values, None)
        typical, longest = Expression(candidate.tree, table.names), np.bincount(codes).argmax()
        example = effects.select_formula(typical, int(longest))
        digits = calibrate_digits(example, table.select_rows(codes == longest), problem.loss).digits
        typical = typical.with_digits(digits or ())
        expanded = effects.expand_formula(typical)
        rows = replace(table, X=effects.expand_rows(table.X, codes), names=expanded.names)
        [member] = measure_members([expanded], rows, problem.loss)
        scored = ScoredExpression((), expanded.tree, candidate.loss, 0, 0)
        # With the groups' values held fixed, this describes the noise.
        component = build_component(expanded, scored, self.create_ranking(), rows)
        parameter_count = float(len(effects.parameter_names) * self._group_count)
        if component:
            errors = estimate_group_errors(
                fitted.fit,
                fitted.precisions,
                leaves,
                component.uncertainty,
                table,
                reparametrization,
            )
            effects, parameter_count = (
                replace(effects, factors=errors.factors),
                errors.group_parameter_count,
            )
            component = replace(
                component, expression=typical, uncertainty=errors.typical, groups=effects
            )
        member = replace(
            member, expression=typical, groups=effects, model_name=candidate.model_name
        )
        formula = _Formula(member, component, rows, parameter_count, int(fitted.is_varying.sum()))
        return formula if member.loss < math.inf else None


def _name_constants(candidate: GroupedCandidate, table: Table) -> tuple[str, ...]:
    usual = [*STANDARD_MODELS[candidate.model_name].parameters] if candidate.model_name else None
    return name_parameters(candidate.ties.indices.tolist(), table.names, usual)


def _describe_dependence(formula: _Formula) -> list[str]:
    """The usual parameters of a standard model may all follow from fewer that differ."""
    assert formula.member.groups
    names, count = formula.member.groups.parameter_names, formula.varying_count
    note = (
        f"{', '.join(names)} do not vary independently between the groups. They follow from "
        f"{count} constant{'s' * (count > 1)} of another spelling of this form."
    )
    return [note] * (len(names) > count)


def _list_distinct(archive: GroupedArchive) -> list[tuple[float, GroupedCandidate]]:
    """Return each form with its relative probability, the likeliest first."""
    ranked = [c for c in archive.list_best() if c.score < math.inf]
    forms: dict[int, tuple[float, GroupedCandidate]] = {}
    for candidate in ranked:
        # Equal losses come from two spellings of one form.
        if not any(
            math.isclose(candidate.loss, other.loss, rel_tol=_EQUAL_LOSS_TOLERANCE)
            for _, other in forms.values()
        ):
            shape = shape_of(relax_form(archive.pooled.algebra, candidate.form))
            weight, first = forms.get(shape, (0.0, candidate))
            forms[shape] = weight + math.exp(ranked[0].score - candidate.score), first
    return sorted(forms.values(), key=lambda pair: -pair[0])


def _find_table_outliers(archive: GroupedArchive, finalizer: _Finalizer) -> np.ndarray:
    ranked = archive.list_best()
    if not (archive.noise.outliers and (best := finalizer.build_formula(ranked[0]))):
        return np.empty(0, np.intp)
    assert best.member.groups
    tree = best.member.groups.expand_formula(best.member.expression).tree
    return find_outlying_rows(tree, best.table, archive.noise.loss, best.table, 0)


def finalize_groups(
    archive: GroupedArchive, sampled_groups: Codes, table: Table, codes: Codes
) -> SearchResult:
    """Leaves the archive as it was, so that the search can continue."""
    archive = copy.copy(archive)
    archive.refine_shorter()
    finalizer = _Finalizer(archive, sampled_groups, table, codes)
    if len(outliers := _find_table_outliers(archive, finalizer)):
        finalizer = _Finalizer(archive, sampled_groups, exclude_rows(table, outliers), codes)
    forms, shorter = _list_distinct(archive), list[_Formula]()
    likely: list[tuple[float, _Formula]] = []
    max_count = max(_FORMULA_ROW_BUDGET // len(table), _MIN_FORMULA_COUNT)
    for weight, candidate in forms:
        is_likely = not likely or (
            len(likely) < MAX_ALTERNATIVES and weight > MIN_ALTERNATIVE_PROBABILITY * likely[0][0]
        )
        sizes = [formula.member.size for formula in shorter] + [
            f.member.size for _, f in likely[:1]
        ]
        is_shorter = len(candidate.tree) < min(sizes, default=0)
        if (is_likely or is_shorter) and len(likely) + len(shorter) < max_count:
            formula = finalizer.build_formula(candidate, is_chosen=not likely)
            likely += [(weight, formula)] if formula and is_likely else []
            shorter += [formula] if formula and not is_likely else []
    if not likely:
        raise UnsatisfiedError(
            "No formula was found that keeps to all that was asked in every group. Check that it "
            "can hold together, with these functions and this max_size, or search for longer."
        )
    total, chosen = sum(weight for weight, _ in likely), likely[0][1]
    formulas = {id(f.member): f for f in (*(f for _, f in likely), *shorter)}
    loss, members = archive.noise.loss, [formula.member for formula in formulas.values()]
    front = build_front(members[0], members[1:], loss)
    components = [formulas[id(member)].component for member in front]
    scored = ScoredExpression((), chosen.member.expression.tree, chosen.member.loss, 0, 0)
    ranking = replace(finalizer.create_ranking(), candidates=[scored])
    noise_name = name_noise_model(ranking, table)
    return SearchResult(
        front,
        tuple(component.uncertainty if component else None for component in components),
        tuple(outliers.tolist()),
        chosen.table.sample_rows(RANKING_ROW_COUNT),
        noise_name,
        tuple(Alternative(f.member.expression, w / total, f.member.groups) for w, f in likely),
        tuple(replace(f.component, probability=w / total) for w, f in likely if f.component),
        (*describe_noise(noise_name, ranking, table), *_describe_dependence(chosen)),
        chosen.parameter_count / np.count_nonzero(table.weights),
    )
