"""Hyperparameter search by a genetic algorithm."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state, get_tags
from sklearn.utils._param_validation import Interval

from gpkit.ga.genes import Choice, Gene, Real
from gpkit.ga.optimizer import Optimizer
from gpkit.ga.spaces import Mixed


class GeneticSearchCV(BaseSearchCV):
    """Search hyperparameters as `RandomizedSearchCV` does, but breed from the best settings.

    Parameters
    ----------
    estimator
        What to tune.
    param_distributions : dict or list of dicts
        For each parameter a `ga.Real`, `ga.Integer` or `ga.Choice`, a list or a distribution.
    n_iter : int
        How many settings to cross-validate, all on the same splits and none twice.
    model, population_size
        As in `gpkit.ga.minimize`.

    The other parameters and the fitted attributes are those of `RandomizedSearchCV`. With several
    metrics, `refit` must name the one to optimise.
    """

    _parameter_constraints: ClassVar[dict] = {
        **BaseSearchCV._parameter_constraints,
        "param_distributions": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "model": [str, None],
        "population_size": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 50,
        model: str | None = None,
        population_size: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator=estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.model = model
        self.population_size = population_size
        self.random_state = random_state

    def _run_search(self, evaluate_candidates: Callable[..., dict[str, Any]]) -> None:
        grids = _Grids(self.param_distributions)
        optimizer = Optimizer(
            grids.space,
            model=self.model,
            maximize=True,
            budget=self.n_iter,
            repair=grids.normalise,
            population_size=self.population_size,
            random_state=check_random_state(self.random_state),
        )
        splits, left = _SameSplits(self._checked_cv_orig), self.n_iter
        failures, results = [], None
        while left and (candidates := optimizer.ask(left)):
            try:
                results = evaluate_candidates(map(grids.parameters, candidates), cv=splits)
                scores = self._scores(results)[-len(candidates) :]
            except ValueError as error:
                # scikit-learn takes a batch in which every fit fails for a search in which all do.
                if self.error_score == "raise" or "fits failed" not in str(error):
                    raise
                failures.append(error)
                scores = np.full(len(candidates), np.nan)
            optimizer.tell(candidates, scores)
            left -= len(candidates)
        if results is None:
            raise failures[0]
        for failure in failures:
            message = f"A batch of settings failed, and is left out of cv_results_: {failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = get_tags(self.estimator).target_tags.multi_output
        return tags

    def _scores(self, results: dict[str, Any]) -> np.ndarray:
        for metric in (self.refit, "score"):
            if f"mean_test_{metric}" in results:
                return results[f"mean_test_{metric}"]
        raise ValueError("with several metrics, refit must name the one to optimise")


class _SameSplits:
    """Repeats the first splits of a splitter that may shuffle, so that scores can be compared."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter
        self.splits: list[Any] = []

    def split(self, *data: Any, **metadata: Any) -> list[Any]:
        self.splits = self.splits or list(self.splitter.split(*data, **metadata))
        return self.splits


class _Grids:
    """One or more dicts of parameters as one space. A distribution's gene is its quantile."""

    def __init__(self, grids: Any) -> None:
        self.grids = [grids] if isinstance(grids, Mapping) else grids
        if not self.grids or not all(isinstance(grid, Mapping) for grid in self.grids):
            raise TypeError("param_distributions must be a dict or a list of dicts")
        genes: dict[str, Gene] = {}
        if len(self.grids) > 1 or not self.grids[0]:
            genes["grid"] = Choice(range(len(self.grids)))
        for index, grid in enumerate(self.grids):
            genes |= {f"{index}:{name}": _gene(name, given) for name, given in grid.items()}
        self.space = Mixed(genes)

    def parameters(self, candidate: dict[str, Any]) -> dict[str, Any]:
        index = candidate.get("grid", 0)
        return {
            name: _value(given, candidate[f"{index}:{name}"])
            for name, given in self.grids[index].items()
        }

    def normalise(self, candidate: dict[str, Any]) -> None:
        """Make candidates that mean the same setting equal, so that the cache knows them."""
        for index, grid in enumerate(self.grids):
            for name, given in grid.items():
                key = f"{index}:{name}"
                gene = self.space.genes[key]
                if index != candidate.get("grid", 0):
                    candidate[key] = gene.decode((gene.low + gene.high) / 2)
                elif hasattr(given, "pmf"):
                    value = given.ppf(candidate[key])
                    middle = given.cdf(value) - given.pmf(value) / 2
                    candidate[key] = float(np.clip(middle, gene.low, gene.high))


def _gene(name: str, given: Any) -> Gene:
    if isinstance(given, Gene):
        return given
    if hasattr(given, "ppf"):
        # Mutation is clipped to the ends, which must not lie far out in an unbounded tail.
        low, high = (1e-9 if np.isfinite(end) else 1e-3 for end in given.support())
        return Real(low, 1 - high)
    if isinstance(given, Iterable):
        return Choice(given)
    raise TypeError(f"{name!r} needs a gene, a list or a SciPy distribution, not {given!r}")


def _value(given: Any, gene: Any) -> Any:
    if not hasattr(given, "ppf"):
        return gene
    return int(given.ppf(gene)) if hasattr(given, "pmf") else float(given.ppf(gene))
