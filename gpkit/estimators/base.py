"""What the regressors that return formulas have in common."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from gpkit.estimators.display import EquationDisplay
from gpkit.estimators.encoding import ColumnEncoding, read_new_rows, read_training_rows
from gpkit.estimators.groups import find_codes, read_labels, select_formula
from gpkit.estimators.inputs import normalize_input
from gpkit.estimators.ranges import find_column_ranges, find_rows_outside
from gpkit.estimators.targets import one_target, per_target
from gpkit.evolve.loop import Report
from gpkit.expression import Expression
from gpkit.expression.inputs import default_names
from gpkit.files.atomic import Destination
from gpkit.files.provenance import Provenance
from gpkit.fitting.front import Front
from gpkit.trees.nodes import Floats
lazy from gpkit.estimators.model_file.serialization import write_model

# The `progress` argument of `fit`. It is called after each step, with the best formula so far.
Progress = Callable[[Report, Expression], object]

LARGEST_VALUE = 1e150  # squares of larger numbers overflow


class FormulaRegressor(EquationDisplay, RegressorMixin, BaseEstimator):
    """A subclass's `fit` calls `_training_data` and sets `front_`."""

    front_: Front
    ranges_: Floats  # the least and the greatest value of each column, in two rows
    provenance_: Provenance
    encoding_: ColumnEncoding | None

    @contextmanager
    def _refitting(self) -> Iterator[None]:
        """Forget an earlier fit, unless this one goes on from it or fails without a result."""
        earlier = dict(vars(self))
        if not getattr(self, "warm_start", False):
            for name in (name for name in earlier if name.endswith("_") and name[0] != "_"):
                delattr(self, name)
        try:
            yield
        except BaseException:
            if not self.__sklearn_is_fitted__():
                self.__dict__ = earlier
            raise

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any, label_column: str | None = None
    ) -> tuple[Floats, Floats, Floats, tuple[str, ...]]:
        """Validate the input; return X, y and weights in float64, and the columns' names."""
        provenance = Provenance.of(y)
        y, sample_weight = map(normalize_input, (y, sample_weight))
        # A search that refuses to go on with other data must leave the model as it was.
        is_new = not (getattr(self, "warm_start", False) and hasattr(self, "front_"))
        X, y, names = read_training_rows(self, X, y, is_new, label_column, y_numeric=True)
        y = y.astype(np.float64, copy=False)
        weights = _check_sample_weight(sample_weight, X, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        if max(X.max(), -X.min(), y.max(), -y.min()) > LARGEST_VALUE:
            raise ValueError(f"Values beyond {LARGEST_VALUE:g} cannot be fitted. Rescale them.")
        if is_new:
            self.ranges_ = find_column_ranges(X, weights)
            self.provenance_ = provenance
            if (encoding := self.encoding_) and provenance.encoding is None:
                self.provenance_ = replace(provenance, encoding=encoding.features)
        return X, y, weights, names or default_names(X.shape[1])

    def _new_rows(self, X: Any) -> Floats:
        check_is_fitted(self, "front_")
        # scikit-learn's checks outlast a short prediction, so skip them if they would pass.
        ready = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size
        unnamed = not (hasattr(self, "feature_names_in_") or getattr(self, "encoding_", None))
        if ready and unnamed and X.shape[1] == self.n_features_in_ and np.isfinite(X).all():
            return X
        return read_new_rows(self, X)

    @per_target
    def expression(self, index: int | None = None, group: Any = None) -> Expression:
        """A member of the front. No index means the chosen formula, here and below.

        With groups, `group` is a label. Without one, the constants that differ are variables.
        """
        check_is_fitted(self, "front_")
        return select_formula(self, self.front_.pick(index), group)

    @one_target
    def choose(self, index: int) -> Self:
        """Make another member of the front the chosen formula."""
        check_is_fitted(self, "front_")
        self.front_ = replace(self.front_, chosen=self.front_.index(self.front_.pick(index)))
        return self

    @per_target
    def predict(self, X: Any, index: int | None = None) -> Floats:
        """Evaluate the formula. Rows on which it is undefined give NaN and a warning."""
        rows = self._new_rows(X)
        member = self.front_.pick(index)
        if member.groups:
            rows = member.groups.expand_rows(rows, find_codes(self, read_labels(self, X)))
        predicted = member.expanded_expression.evaluate(rows)
        if undefined := np.count_nonzero(np.isnan(predicted)):
            message = (
                f"The formula is undefined on {undefined} of {len(rows)} rows, which give NaN."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², reading `y` and `sample_weight` as `fit` does."""
        return super().score(X, normalize_input(y), normalize_input(sample_weight))

    @per_target
    def outside_range(self, X: Any, index: int | None = None) -> NDArray[np.bool_]:
        """Which rows lie outside the training range in a column that the formula uses."""
        return find_rows_outside(
            self._new_rows(X), self.ranges_, self.front_.pick(index).expression
        )

    @per_target
    def sympy(self, index: int | None = None, group: Any = None) -> Any:
        """The formula in sympy. The arguments are those of `expression`."""
        return self.expression(index, group).sympy()

    @per_target
    def latex(self, index: int | None = None, group: Any = None) -> str:
        """The formula in LaTeX, with all digits. The arguments are those of `expression`."""
        return self.expression(index, group).latex()

    def save(self, path: Destination) -> None:
        """Write the model as JSON, for `gpkit.load` and the command line."""
        check_is_fitted(self)
        write_model(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "front_") or hasattr(self, "estimators_")
