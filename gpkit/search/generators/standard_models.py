"""Textbook curves of one input, as starting forms with a higher prior."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.scoring.evidence import Evidence
from gpkit.fitting.scoring.prior import compute_structure_cost
from gpkit.fitting.standard_models import STANDARD_MODELS, identify_standard_model
from gpkit.fitting.standard_models.forms import get_standard_form
from gpkit.fitting.standard_models.starts import fit_starting_forms, has_valid_signs
from gpkit.operators.table import OPCODES
from gpkit.search.evaluator import SCREENING_ROW_COUNT, Evaluator
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import (
    CONSTANT,
    VARIABLE,
    Floats,
    Node,
    Tree,
    count_constants,
    fixed,
    fold,
    function,
    tree_of,
    variables_of,
)

PRIOR_DISCOUNT = 0.4  # the fraction of its form's prior cost that a standard model is spared
_KINK_SIGNS = {OPCODES["max"]: "add", OPCODES["min"]: "sub"}


class StandardCandidate(NamedTuple):
    form: Form
    tree: Tree
    ties: ParameterMap
    model_name: str | None  # None if the problem's functions cannot spell the usual parameters
    complexity: float

    @property
    def has_valid_signs(self) -> bool:
        if self.model_name is None:
            return True
        model = STANDARD_MODELS[self.model_name]
        return bool(has_valid_signs(model, self.ties.get_parameters(self.tree)))


def _spell_kinks(node: Node, arguments: list[list[Node]]) -> list[Node]:
    """Write the larger or smaller of a and b as (a + b ± abs(a - b))/2."""
    operands = [item for argument in arguments for item in argument]
    if node[0] not in _KINK_SIGNS:
        return [*operands, node]
    distance = [*operands, function("sub"), function("abs"), function(_KINK_SIGNS[node[0]])]
    return [*operands, function("add"), *distance, fixed(0.5), function("mul")]


def _compute_discounted_complexity(tree: Tree, scorer: Evidence) -> float:
    discount = PRIOR_DISCOUNT * compute_structure_cost(tree, scorer.feature_count)
    return scorer.compute_complexity(tree) - discount


def create_standard_candidate(
    evaluator: Evaluator, name: str, values: Floats, column: int
) -> StandardCandidate:
    """Raise `ArithmeticError` if the problem's functions cannot express the model."""
    template, ties, _ = get_standard_form(name)
    tree, problem, scorer = template.copy(), evaluator.problem, evaluator.scorer
    tree["value"][tree["op"] == CONSTANT] = values[ties.indices]
    tree["index"][tree["op"] == VARIABLE] = column
    form = evaluator.convert_to_form(tree_of(fold(tree, _spell_kinks)))
    plain = evaluator.build_tree(form)
    complexity = _compute_discounted_complexity(plain, scorer)
    is_allowed = {OPCODES.get(f) for f in problem.functions} >= set(tree["op"][tree["arity"] > 0])
    if not is_allowed or len(tree) > problem.max_size:
        return StandardCandidate(form, plain, ParameterMap.create_identity(plain), None, complexity)
    complexity -= scorer.constant_cost * (count_constants(plain) - ties.parameter_count)
    return StandardCandidate(form, tree, ties, name, complexity)


def find_curve_column(evaluator: Evaluator, best: Tree) -> int | None:
    """The user's one column along which standard models are tried, if any."""
    problem = evaluator.problem
    if not problem.uses_standard_models or problem.link is not np.asarray:
        return None
    columns = variables_of(problem.restore_columns(best)) or problem.varying_columns
    # Far from the origin, parameters that refer to x = 0 have no meaning.
    is_shifted = variables_of(best) != variables_of(problem.restore_columns(best))
    return columns[0] if len(columns) == 1 and not is_shifted else None


def list_standard_candidates(
    evaluator: Evaluator, column: int, data: Dataset | None = None
) -> Iterator[StandardCandidate]:
    """Yield every model, roughly fitted to `data`, which defaults to the problem's."""
    data = (data or evaluator.data).select_rows(slice(SCREENING_ROW_COUNT))
    weights = data.weights * evaluator.problem.loss.compute_residual_weights(data.y) ** 2
    evaluator.count_standard_fits(len(data))
    for start in fit_starting_forms(data.X[:, column], data.y, weights / weights.max()):
        with suppress(ArithmeticError):
            yield create_standard_candidate(evaluator, start.model.name, start.values, column)


def respell_as_standard(evaluator: Evaluator, tree: Tree, column: int) -> StandardCandidate | None:
    """Return the model that a tree of one column spans, in its usual parameters."""
    formula = Expression(tree, range(evaluator.problem.feature_count))
    with suppress(ArithmeticError):
        if match := identify_standard_model(formula, evaluator.data.X[:, column]):
            values = np.array([*match.parameters.values()])
            standard = create_standard_candidate(evaluator, match.name, values, column)
            # A form is as likely as its shortest spelling.
            scorer = evaluator.scorer
            complexity = min(standard.complexity, _compute_discounted_complexity(tree, scorer))
            complexity += scorer.compute_size_cost(len(tree))
            complexity -= scorer.compute_size_cost(len(standard.tree))
            return standard._replace(complexity=complexity)
    return None


def propose_standard_models(context: ProposalContext) -> Iterator[Form]:
    if (column := find_curve_column(context.evaluator, context.parent.tree)) is not None:
        yield from (c.form for c in list_standard_candidates(context.evaluator, column))
