"""Feature construction: a few formulas that together explain a target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from gpkit.algebra.normal_form import Form, var
from gpkit.constraints.custom_operators import Functions
from gpkit.estimators.budget import Budget
from gpkit.estimators.encoding import get_features
from gpkit.estimators.formula_set import FormulaSet, refuse_huge
from gpkit.estimators.inputs import normalize_input
from gpkit.estimators.terms import JOINTS, Terms
from gpkit.evolve.interrupts import keep_best_on_interrupt
from gpkit.evolve.stopping import whole_number
from gpkit.expression import Expression
from gpkit.fitting.dataset import Table
from gpkit.fitting.linear.additive import AdditiveModel, create_gaussian_family
from gpkit.fitting.losses import Loss
from gpkit.fitting.printed_digits import calibrate_digits_to_error
from gpkit.search.run import SEARCH_ROW_COUNT, compute_default_budget
from gpkit.search.settings import DEFAULT_ISLAND_COUNT, Settings
from gpkit.trees.nodes import Floats

_BUDGET = 0.1  # of the regressor's
_SHARES = (0.5, 0.5, 1.0)  # of the budget that is left, for each search in turn
_EXPLAINED = 1e-8  # a smaller share of the variance is not worth a search


class SymbolicTransformer(TransformerMixin, FormulaSet):
    """Build a few complementary features for a numeric target, to put before a linear model.

    Parameters
    ----------
    n_components
        The most features to build. There are fewer if no more would help.
    functions
        The operators that formulas may use, as for `SymbolicRegressor`; among them "add" and "mul".
    max_size
        The most nodes in each feature.
    max_time
        Seconds for the whole fit. Given alone, it replaces the work budget.
    max_evaluations
        The work budget of the whole fit. With a seed, it fixes the result on any number of
        threads. With no limit given it is 100,000, and less for tables under 192 rows.
    guesses
        Formulas to start each search from.
    constraints
        A dict with "costs" or "forbid", as for `SymbolicRegressor`.
    n_islands, n_jobs, client, random_state
        As for `SymbolicRegressor`.

    Attributes
    ----------
    expressions_
        The formula of each feature, the weightiest first. Each has a spread of about 1.
    n_evaluations_
        The work done.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        functions: Functions | None = None,
        max_size: int = 45,
        max_time: float | None = None,
        max_evaluations: int | None = None,
        guesses: Sequence[str] | None = None,
        constraints: Mapping[str, Any] | None = None,
        n_islands: int = DEFAULT_ISLAND_COUNT,
        n_jobs: int | None = None,
        client: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.functions = functions
        self.max_size = max_size
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.guesses = guesses
        self.constraints = constraints
        self.n_islands = n_islands
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state

    @keep_best_on_interrupt
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the target, then for what is left of it, and keep the terms that pay."""
        count = whole_number("n_components", self.n_components)
        table = self._table(X, normalize_input(y), sample_weight)
        try:
            table = replace(table, y=table.y.astype(np.float64))
        except ValueError:
            raise ValueError("y must be numeric. Write two classes as 0 and 1") from None
        assert_all_finite(table.y, input_name="y")
        refuse_huge(table.y)
        settings = self._settings(Loss(), table)
        budget = self._budget(compute_default_budget(settings, len(table.y), _BUDGET))
        with budget.threads.limit(limits=1, user_api="blas"):
            terms, sums = _explain(table, count, settings, budget)
            forms = [_feature(terms, sums, group) for group in _groups(terms, sums, count)]
        trees = map(terms.tree_builder.build, forms or [_closest_column(terms)])
        self.expressions_ = tuple(
            calibrate_digits_to_error(Expression(tree, table.names), table.X) for tree in trees
        )
        self.n_evaluations_ = budget.evaluations
        return self

    def transform(self, X: Any) -> Floats:
        """The values of `expressions_`. Rows on which one is undefined give NaN and a warning."""
        return self._evaluate(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each feature's formula as text, with four digits or as many as its values need."""
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        names = self.expressions_[0].names if get_features(self) else names
        texts = [
            Expression(formula.tree, names).format(formula.resolve_digits())
            for formula in self.expressions_
        ]
        return np.array(texts, dtype=object)


def _explain(
    table: Table, count: int, settings: Settings, budget: Budget
) -> tuple[Terms, AdditiveModel]:
    rows = table.sample_rows(SEARCH_ROW_COUNT, budget.rng)
    target = (rows.y - rows.y.mean()) / (rows.y.std() or 1)
    terms = Terms(table.X, rows, settings)
    [offer] = terms.add_columns(
        target[:, None], np.log(rows.observation_count) / 2
    )  # the price in BIC
    likelihood, left = create_gaussian_family(target, terms.weights), rows.y
    for share in _SHARES:
        front = budget.search(Table(rows.X, left, rows.weights, names=table.names), settings, share)
        offer |= terms.add_parts(front)
        sums = terms.select([offer], likelihood, count * (settings.max_size + 1), budget.deadline)
        left = target - sums.compute_scores(terms.values)[:, 0]
        if front is None or left.var() < _EXPLAINED:
            break
    return terms, sums.select_coefficients(sums.terms > 0)


def _closest_column(terms: Terms) -> Form:
    """The next step of a pipeline needs a feature, even if nothing explains the target."""
    columns = [term for term, size in enumerate(terms.sizes) if size == JOINTS + 1]
    links = np.abs((terms.weights * terms.rows.y) @ terms.values[:, columns])
    return terms.forms[columns[links.argmax()]] if columns else var(0)


def _groups(terms: Terms, sums: AdditiveModel, count: int) -> list[list[int]]:
    """Give the weightiest terms a feature each. Any others join the last features with room."""
    groups: list[list[int]] = []
    sizes = np.array(terms.sizes)[sums.terms]
    for place in np.argsort(-np.abs(sums.coefficients), kind="stable").tolist():
        if len(groups) < count:
            groups.append([place])
            continue
        roomy = (
            group for group in groups[::-1] if sizes[[*group, place]].sum() - 1 <= terms.max_size
        )
        next(roomy, []).append(place)
    return groups


def _feature(terms: Terms, sums: AdditiveModel, group: list[int]) -> Form:
    """A sum of terms with a spread of about 1. A lone term gets a round factor, if it needs one."""
    members, coefficients = sums.terms[group], sums.coefficients[group]
    if len(group) > 1:
        spread = (terms.values[:, members] @ coefficients).std() or 1
        return tuple(term for term in terms.total(members, coefficients / spread) if term[0])
    form, factor = terms.forms[members[0]], 1 / terms.spreads[members[0]]
    return form if 1 / 3 < factor < 3 else terms.algebra.scale(form, float(f"{factor:.1g}"))
