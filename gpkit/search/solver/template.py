"""Fill a template's placeholders in turn, each by an ordinary search in fewer variables."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gpkit.algebra.normal_form import Algebra, Form, ratio, without
from gpkit.constraints.template import Template
from gpkit.search.archive import ArchiveEntry
from gpkit.search.evaluator import EVALUATION_MICROSECONDS
from gpkit.search.problem import Problem
from gpkit.search.solver.refinement import round_as_written
from gpkit.search.solver.solver import Solver
from gpkit.search.transforms.offsets import InputOffsets
from gpkit.search.transforms.residual_target import create_residual_target
from gpkit.trees.nodes import CONSTANT, Tree, constant, function, tree_of, variable

_START_COUNT, _START_SPREAD_GROWTH = 24, 1 / 8
_MAX_SIMPLIFICATIONS, _FIT_ITERATIONS = 6, 25
_WORK_BY_ROUND = (25_000, 70_000, 70_000, 150_000, 400_000)  # for one placeholder
# After some rounds, a random factor on complexity sometimes selects a shorter formula to start
# from, whose parts do not compensate for each other.
_GREEDY_ROUNDS, _GREEDY_PROBABILITY, _FACTOR_BASE, _FACTOR_EXPONENTS = 3, 0.6, 30, (0.5, 1.5)
_PROBE = tree_of([(CONSTANT, 0, 1, 0.0), function("add")])  # tagged, to find its derivative


class TemplateSolver(Solver):
    has_template = True

    def __init__(
        self, problem: Problem, rng: np.random.Generator, infers_noise: bool, template: Template
    ) -> None:
        super().__init__(problem, rng, infers_noise)
        self._template = template

    @property
    def is_exact(self) -> bool:
        return super().is_exact and self._template.check(self.archive.best.tree)

    def _list_unpolished(self) -> list[ArchiveEntry]:
        return []  # rewriting would lose the template

    def _take_turn(self) -> None:
        schedule, placeholder_count = self.schedule, len(self._template.placeholders)
        while self.immigrants:
            self._add_tree(self.immigrants.pop().tree)
        candidates = [entry.candidate for entry in self.archive.entries.values()]
        if not (candidates := [c for c in candidates if self._template.check(c.tree)]):
            return self._initialize_archive()
        if schedule.is_review_due() and schedule.generator_turn >= 2 * placeholder_count:
            return self._review_progress()
        round_index, placeholder = divmod(schedule.generator_turn, placeholder_count)
        schedule.generator_turn += 1
        is_greedy = round_index < _GREEDY_ROUNDS or self.rng.random() < _GREEDY_PROBABILITY
        factor = 1 if is_greedy else _FACTOR_BASE ** self.rng.uniform(*_FACTOR_EXPONENTS)
        parent = min(candidates, key=lambda c: c.score + (factor - 1) * c.complexity)
        self._refill_placeholder(
            parent.tree, placeholder, _WORK_BY_ROUND[round_index % len(_WORK_BY_ROUND)]
        )
        for _ in range(_MAX_SIMPLIFICATIONS):
            self._simplify_fillings((best := self.archive.best).tree)
            if self.archive.best is best:
                break

    def _initialize_archive(self) -> None:
        """Fill the placeholders with numbers, and with multiples of variables."""
        template, evaluator = self._template, self.evaluator
        for attempt in range(_START_COUNT):
            tree, fillings, spread = template.tree.copy(), [], attempt * _START_SPREAD_GROWTH
            is_constant = tree["op"] == CONSTANT
            tree["value"][is_constant] = self.rng.normal(1, spread, is_constant.sum())
            for columns in template.placeholders:
                value = self.rng.normal(0.5, spread)
                if attempt % 2 == 0:
                    fillings.append(tree_of([constant(value)]))
                    continue
                column = int(self.rng.choice(columns))
                slope = value / (float(np.abs(evaluator.data.X[:, column]).mean()) or 1.0)
                fillings.append(tree_of([constant(slope), variable(column), function("mul")]))
            if attempt % 2 == 0 or evaluator.allows_functions("mul"):
                self._add_tree(replace(template, tree=tree).fill_placeholders(fillings))

    def _add_tree(self, tree: Tree) -> None:
        evaluator = self.evaluator
        if len(tree) <= self.problem.max_size:
            tree = evaluator.fit(tree, max_iterations=0, screening=True, linear_first=True).tree
            with suppress(ArithmeticError):
                self.archive.add(
                    evaluator.score_fit(evaluator.fit(tree, max_iterations=_FIT_ITERATIONS))
                )

    def _simplify_fillings(self, tree: Tree) -> None:
        """Free the exact constants, drop those that are redundant, and round the others."""
        if not (match := self._template.match_tree(tree)):
            return
        evaluator, algebra, (template, fillings) = self.evaluator, self.evaluator.algebra, match
        for index, filling in enumerate(fillings):
            form = evaluator.convert_to_form(filling)
            for variant in (
                evaluator.free_coefficients(form),
                *_strip_constants(algebra, form),
                *_strip_constants(algebra, _expand_sums(algebra, form)),
            ):
                with suppress(ArithmeticError):
                    self._add_tree(
                        _replace_filling(template, fillings, index, evaluator.build_tree(variant))
                    )
        # The template's own constants stay free, and the fillings are lowered anew.
        if match := self._template.match_tree(round_as_written(evaluator, tree)):
            fillings = [evaluator.build_tree(evaluator.convert_to_form(f)) for f in match[1]]
            self._add_tree(match[0].fill_placeholders(fillings))

    def _refill_placeholder(self, tree: Tree, index: int, work: float) -> None:
        if not (match := self._template.match_tree(tree)):
            return
        evaluator, (template, fillings) = self.evaluator, match
        probe = np.concatenate([fillings[index], _PROBE], dtype=tree.dtype)
        probed = _replace_filling(template, fillings, index, probe)
        [derivative] = evaluator.compute_jacobian(probed)[
            probed["index"][probed["op"] == CONSTANT] == 1
        ]
        max_size = max(self.problem.max_size - len(template.tree) - len(fillings) + 2, 1)
        values, columns = evaluator.evaluate(fillings[index]), list(template.placeholders[index])
        if target := create_residual_target(evaluator, tree, values, derivative, columns, max_size):
            for filling in self._solve_subproblem(target.problem, work):
                self._add_tree(_replace_filling(template, fillings, index, target.invert(filling)))

    def _solve_subproblem(self, problem: Problem, work: float) -> Iterator[Tree]:
        offsets = InputOffsets(problem)
        solver = Solver(offsets.problem, np.random.default_rng(self.rng.integers(2**63)))
        solver.schedule.granted_work = 0
        # The enumeration takes one long turn, which would overrun a short round many times.
        solver.schedule.is_enumerated = work < max(_WORK_BY_ROUND)
        self.evaluator.run_engine(solver, work / EVALUATION_MICROSECONDS)
        for candidate in solver.archive.get_front():
            yield offsets.invert(candidate.tree)
            for form in _strip_constants(solver.evaluator.algebra, candidate.form):
                with suppress(ArithmeticError):
                    yield offsets.invert(solver.evaluator.build_tree(form))


def _replace_filling(template: Template, fillings: list[Tree], index: int, filling: Tree) -> Tree:
    return template.fill_placeholders([*fillings[:index], filling, *fillings[index + 1 :]])


def _expand_sums(algebra: Algebra, form: Form) -> Form:
    """Multiply out one sum in each term, which may expose an offset."""
    terms: list[Form] = []
    for factors, coefficient in form:
        sums = [k for k, (base, power) in enumerate(factors) if base[0] == "group" and power == 1]
        if sums:
            others = ((without(factors, sums[0]), coefficient),)
            terms += [algebra.mul(others, (term,)) for term in factors[sums[0]][0][1]]
        else:
            terms.append(((factors, coefficient),))
    return algebra.add(*terms)


def _strip_constants(algebra: Algebra, form: Form) -> Iterator[Form]:
    """The form without its offset or its scale, which the rest of the formula may supply."""
    body = tuple(term for term in form if term[0])
    if body and body != form:
        yield body
    for option in dict.fromkeys((form, body)) if body else [form]:
        if option and option[-1][1] and (type(option[-1][1]) is float or option[-1][1] != 1):
            factors, scale = option[-1]
            yield algebra.add(algebra.scale(option[:-1], ratio(1, scale)), ((factors, 1),))
