"""What the estimators that compute several formulas at once have in common."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from gpkit.constraints.custom_operators import Functions, split_functions
from gpkit.estimators.base import LARGEST_VALUE
from gpkit.estimators.budget import Budget
from gpkit.estimators.clients import WithClient
from gpkit.estimators.display import EquationDisplay
from gpkit.estimators.encoding import read_new_rows, read_training_rows
from gpkit.estimators.inputs import normalize_input
from gpkit.estimators.prior_knowledge import add_prior_knowledge
from gpkit.estimators.terms import JOINTS
from gpkit.evolve.stopping import Stop, whole_number
from gpkit.expression import Expression
from gpkit.expression.inputs import default_names
from gpkit.files.atomic import Destination
from gpkit.fitting.dataset import Table
from gpkit.fitting.losses import Loss
from gpkit.search.settings import Settings
from gpkit.trees.nodes import Floats
lazy from gpkit.estimators.model_file.serialization import write_model

_JOINING = {"add", "sub", "mul"}


class FormulaSet(EquationDisplay, WithClient):
    """A subclass has the regressor's arguments, and its `fit` sets the fitted attributes."""

    functions: Functions | None
    max_size: int
    max_time: float | None
    max_evaluations: int | None
    guesses: Sequence[str] | None
    constraints: Mapping[str, Any] | None
    n_islands: int
    n_jobs: int | None
    random_state: Any
    expressions_: tuple[Expression, ...]
    n_evaluations_: int

    def _table(self, X: Any, y: Any, sample_weight: Any) -> Table:
        """Validate the input, and leave out the rows of no weight. `y` keeps its type."""
        self.__dict__.pop("expressions_", None)  # they would not match the new columns
        X, y, labels = read_training_rows(self, X, y, reset=True)
        sample_weight = normalize_input(sample_weight)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        refuse_huge(X)
        names = default_names(X.shape[1]) if labels is None else labels
        return Table(X, y, weights, names=Expression.from_postfix("0", names).names)

    def _settings(self, loss: Loss, table: Table) -> Settings:
        functions, defined = split_functions(self.functions)
        size = whole_number("max_size", self.max_size, least=JOINTS + 2)
        settings = Settings(
            functions, size, loss, n_islands=self.n_islands, custom_operators=defined
        )
        if not {"add", "mul"} <= set(settings.functions):
            raise ValueError("functions must include 'add' and 'mul', to make sums of terms")
        # The formulas are sums of separately found terms, so only rules on a term can be kept.
        if isinstance(self.constraints, Mapping) and set(self.constraints) - {"costs", "forbid"}:
            raise ValueError(f"constraints of a {type(self).__name__} can be 'costs' and 'forbid'")
        settings = add_prior_knowledge(settings, table, self)
        if _JOINING & {name for rule in (self.constraints or {}).values() for name in rule or ()}:
            raise ValueError("constraints cannot restrict add, sub or mul, which join the terms")
        return settings

    def _budget(self, default_work: int) -> Budget:
        limits = Stop(self.max_evaluations, self.max_time)
        return Budget(limits, default_work, self.random_state, self.n_jobs, self.client)

    def _evaluate(self, X: Any) -> Floats:
        """A column for each formula."""
        check_is_fitted(self)
        X = read_new_rows(self, X)
        values = np.column_stack([formula.evaluate(X) for formula in self.expressions_])
        if undefined := np.count_nonzero(np.isnan(values).any(axis=1)):
            message = f"A formula is undefined on {undefined} of {len(X)} rows, which give NaN."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        return values

    def sympy(self) -> list[Any]:
        """The formulas of `expressions_`, as sympy expressions."""
        check_is_fitted(self)
        return [formula.sympy() for formula in self.expressions_]

    def latex(self) -> list[str]:
        """The formulas of `expressions_`, as LaTeX with all digits."""
        check_is_fitted(self)
        return [formula.latex() for formula in self.expressions_]

    def save(self, path: Destination) -> None:
        """Write the model as JSON, for `gpkit.load`."""
        write_model(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "expressions_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def refuse_huge(values: Floats) -> None:
    if not max(values.max(), -values.min()) <= LARGEST_VALUE:
        raise ValueError(f"Values beyond {LARGEST_VALUE:g} cannot be fitted. Rescale them.")
