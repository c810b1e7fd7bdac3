"""Feature selection by a genetic algorithm."""

from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, _fit_context, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv, cross_val_score
from sklearn.utils import check_random_state, get_tags
from sklearn.utils._param_validation import HasMethods, Interval
from sklearn.utils.metadata_routing import (
    UNUSED,
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from gpkit._arrays import fill_masked
from gpkit.estimators.inputs import normalize_input, normalize_labels
from gpkit.evolve.interrupts import keep_best_on_interrupt
from gpkit.ga.solve import maximize
from gpkit.ga.spaces import Bits


class GeneticFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Keep the columns on which an estimator cross-validates best.

    Parameters
    ----------
    estimator, scoring, cv
        As in `cross_val_score`. Every subset is scored on the same splits.
    min_features, max_features : int
        Limits on how many columns are kept.
    penalty : float
        Score that a column must add to be worth keeping. Of equal scores, fewer columns always win.
    max_evaluations : int
        How many subsets to cross-validate, none twice.
    model, population_size, random_state
        As in `gpkit.ga.maximize`.
    n_jobs : int
        Subsets to score in parallel. None is 1, unless `joblib.parallel_config` sets it.

    Attributes
    ----------
    support_ : mask of the columns kept
    n_features_ : how many they are
    best_score_ : their mean score, which flatters them, as they were chosen by it
    n_evaluations_ : subsets tried
    """

    # `groups` is routed to the splitter, so the selector itself does not request it.
    __metadata_request__fit: ClassVar[dict] = {"groups": UNUSED}

    _parameter_constraints: ClassVar[dict] = {
        "estimator": [HasMethods(["fit"])],
        "scoring": [str, callable, None],
        "cv": ["cv_object"],
        "min_features": [Interval(Integral, 1, None, closed="left")],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "penalty": [Interval(Real, 0, None, closed="left")],
        "max_evaluations": [Interval(Integral, 1, None, closed="left")],
        "model": [str, None],
        "population_size": [Interval(Integral, 2, None, closed="left"), None],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        estimator: Any,
        *,
        scoring: Any = None,
        cv: Any = 5,
        min_features: int = 1,
        max_features: int | None = None,
        penalty: float = 0.0,
        max_evaluations: int = 300,
        model: str | None = None,
        population_size: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.cv = cv
        self.min_features = min_features
        self.max_features = max_features
        self.penalty = penalty
        self.max_evaluations = max_evaluations
        self.model = model
        self.population_size = population_size
        self.n_jobs = n_jobs
        self.random_state = random_state

    @keep_best_on_interrupt
    @_fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None, groups: Any = None, **fit_params: Any) -> Any:
        """Search for the best columns. `groups` goes to the splitter, the rest to the estimator.

        With metadata routing enabled, each goes to the splitter, estimator or scorer requesting it.
        """
        tags = get_tags(self)
        checks = {"accept_sparse": "csc", "ensure_all_finite": not tags.input_tags.allow_nan}
        X = validate_data(self, normalize_input(X), **checks)
        if y is not None:
            y = normalize_labels(y) if is_classifier(self.estimator) else normalize_input(y)
        fit_params = {name: fill_masked(value) for name, value in fit_params.items()}
        if y is None and tags.target_tags.required:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        columns = X.shape[1]
        most = min(columns, self.max_features or columns)
        if self.min_features > most:
            raise ValueError(f"min_features is {self.min_features}, but at most {most} can be kept")

        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        split_params, params = self._route_metadata(groups, fit_params)
        cross_validate = partial(
            cross_val_score,
            self.estimator,
            y=y,
            cv=list(splitter.split(X, y, **split_params)),
            scoring=check_scoring(self.estimator, self.scoring),
            params=params,
            error_score="raise",
            n_jobs=1,  # the subsets run in parallel instead
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        result = maximize(
            partial(_fitness, get_config(), cross_validate, X, self.penalty),
            Bits(columns),
            model=self.model,
            population_size=self.population_size,
            max_evaluations=self.max_evaluations,
            initial=np.ones(columns),  # keeping everything is the score to beat
            repair=partial(_keep_between, self.min_features, most, rng),
            n_jobs=effective_n_jobs(self.n_jobs),
            random_state=rng,
        )
        if result.x is None and result.reason == "interrupted":
            raise KeyboardInterrupt  # nothing was scored, so there is no best to keep
        if result.x is None:
            raise ValueError("every subset of the features scored NaN")
        self.support_ = result.x.astype(bool)
        self.n_features_ = int(self.support_.sum())
        self.best_score_ = float(cross_validate(_columns(X, result.x)).mean())
        self.n_evaluations_ = result.nfev
        return self

    def transform(self, X: Any) -> Any:
        """Keep the selected columns, reading masked entries and dates as `fit` does."""
        return super().transform(normalize_input(X))

    def get_metadata_routing(self) -> MetadataRouter:
        """Route the metadata of `fit` to the estimator, the splitter and the scorer."""
        consumers = (
            ("estimator", self.estimator, "fit"),
            ("splitter", check_cv(self.cv, classifier=is_classifier(self.estimator)), "split"),
            ("scorer", check_scoring(self.estimator, self.scoring), "score"),
        )
        router = MetadataRouter(owner=self)
        for name, consumer, method in consumers:
            mapping = MethodMapping().add(caller="fit", callee=method)
            router.add(method_mapping=mapping, **{name: consumer})
        return router

    def _route_metadata(
        self, groups: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the splitter's arguments, and the `params` of `cross_val_score`."""
        if not get_config()["enable_metadata_routing"]:
            return {"groups": groups}, params
        if groups is not None:
            params = {**params, "groups": groups}
        split_params = process_routing(self, "fit", **params).splitter.split
        # `cross_val_score` gets finished splits, and would refuse what only the splitter requests.
        scorer = check_scoring(self.estimator, self.scoring)
        requested = get_routing_for_object(self.estimator).consumes("fit", params)
        requested |= get_routing_for_object(scorer).consumes("score", params)
        return split_params, {name: params[name] for name in requested}

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags.allow_nan = inner.input_tags.allow_nan
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.target_tags.required = inner.target_tags.required
        return tags


def _columns(X: Any, mask: np.ndarray) -> Any:
    return X[:, np.flatnonzero(mask)]


def _fitness(
    config: dict[str, Any], cross_validate: Any, X: Any, penalty: float, mask: np.ndarray
) -> float:
    with config_context(**config):  # a worker does not inherit scikit-learn's configuration
        score = cross_validate(_columns(X, mask)).mean()
    tie_break = 1e-12 * abs(score)
    return score - (penalty + tie_break) * mask.sum()


def _keep_between(least: int, most: int, rng: np.random.Generator, mask: np.ndarray) -> None:
    kept = mask.sum()
    if kept > most:
        mask[rng.choice(np.flatnonzero(mask), kept - most, replace=False)] = 0
    elif kept < least:
        mask[rng.choice(np.flatnonzero(mask == 0), least - kept, replace=False)] = 1
