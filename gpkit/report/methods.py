"""The methods paragraph: the search, the likelihood, the seed and the version."""

from collections.abc import Iterator
from importlib import metadata
from numbers import Integral

from gpkit.expression import Expression
from gpkit.operators.table import DEFAULT_FUNCTIONS
from gpkit.report.model_view import ModelView
from gpkit.report.subject import Subject

_LOSS_LIKELIHOODS = {
    "squared": "independent normal errors of constant variance",
    "stabilised": "independent errors that grow with the target, normal on an asinh scale",
    "log": "independent log-normal errors",
    "relative": "independent normal errors in proportion to the measured value",
    "poisson": "Poisson counts",
    "binomial": "binomial outcomes",
    "student": "independent Student-t errors",
    "absolute": "independent Laplace errors",
    "quantile": "independent asymmetric Laplace errors",
    "huber": "independent errors with a normal centre and Laplace tails",
}
_NOISE_LIKELIHOODS = {
    "correlated": "correlated normal errors",
    "input errors": "normal errors in the inputs as well as in the target",
    "smooth": "small errors that vary smoothly, as in a simulation",
}
_STOP_REASONS = {
    "max_evaluations": "at its work budget",
    "max_time": "at its time limit, so that a repeat may differ",
    "converged": "on convergence",
    "exact fit": "on an exact fit",
    "generations": "at its last generation",
    "interrupted": "on an interrupt",
    "checkpoint": "at a checkpoint, before its end",
}


def describe_regression(subject: Subject, is_weighted: bool) -> str:
    """Return the paragraph for a searched formula, a given form or an `Expression`."""
    model = subject.model
    if isinstance(model.source, Expression):
        sentences = ["The formula was evaluated as given, with no search, likelihood or seed."]
    else:
        sentences = [
            *_describe_regression_search(subject),
            _describe_likelihood(subject, is_weighted),
            *_describe_regression_errors(subject),
        ]
    return " ".join([*sentences, _describe_version()])


def describe_system(model: ModelView) -> str:
    """Return the paragraph for an `ODERegressor`."""
    if model.equations is None:
        search = f"The equations were found by symbolic regression, {_describe_space(model)}."
    else:
        search = "The form of the equations was given, and their constants were fitted."
    likelihood = (
        "Trajectories and initial states were fitted to the measurements, under a likelihood of "
        "independent normal errors with a variance for each state. That variance could grow with "
        "the state, and the equations could have errors of their own. Standard errors linearise "
        "the fit, and take the form as given."
    )
    return " ".join([search, _describe_run(model), likelihood, _describe_version()])


def describe_classifier(model: ModelView) -> str:
    """Return the paragraph for a `SymbolicClassifier`."""
    search = f"Terms were found by symbolic regression, {_describe_space(model)}."
    family = "binomial" if len(model.classes_) == 2 else "multinomial"
    likelihood = (
        f"They were selected, and their coefficients fitted, under a {family} logistic likelihood "
        "with shrinkage."
    )
    return " ".join([search, likelihood, _describe_run(model), _describe_version()])


def _describe_regression_search(subject: Subject) -> Iterator[str]:
    model = subject.model
    if subject.front is None:
        yield (
            "The form was given. Any starting values that were not supplied came from a search. "
            + _describe_seed(model.details.seed)
        )
    elif hasattr(model, "population_size"):
        yield (
            "The formula was found by tree-based genetic programming with a population of "
            f"{model.population_size:,}, {_describe_space(model)}. {_describe_run(model)}"
        )
    else:
        yield (
            f"The formula was found by a symbolic regression search, {_describe_space(model)}"
            f"{', starting also from the standard models' * bool(model.standard_models)}. "
            "Forms were ranked by their evidence and a prior for short ones. "
            f"{_describe_run(model)}"
        )
        if model.is_form_given_:
            yield "The user chose this formula from the front."
    if subject.groups and subject.groups.indices:
        names = ", ".join(subject.groups.parameter_names)
        groups = f"the {len(model.group_labels_):,} groups of {model.group_column_}"
        if subject.front is None:
            yield f"Each of {groups} had its own {names}."
        else:
            yield f"Between {groups}, {names} varied with a normal distribution of fitted spread."


def _describe_likelihood(subject: Subject, is_weighted: bool) -> str:
    loss, noise_model = subject.loss, subject.noise_model or ""
    if getattr(getattr(subject.model, "details", None), "input_errors", ()):
        noise_model = "input errors"
    likelihood = _NOISE_LIKELIHOODS.get(noise_model) or _LOSS_LIKELIHOODS.get(loss.name)
    if likelihood == _LOSS_LIKELIHOODS["squared"]:
        if subject.uncertainty and subject.uncertainty.absolute:
            likelihood = "independent normal errors of known variance"
        elif is_weighted:
            likelihood = "independent normal errors with variances inverse to the weights"
    if likelihood is None:
        return f"The constants minimise the {loss}, with no likelihood assumed."
    return f"The likelihood was that of {likelihood}, and the loss the {loss}."


def _describe_regression_errors(subject: Subject) -> Iterator[str]:
    if subject.outliers:
        yield f"Gross outliers were left out of the fit: {len(subject.outliers):,} of the rows."
    if subject.uncertainty and subject.formula.constants:
        yield "Standard errors linearise the formula at its constants, and take its form as given."


def _describe_space(model: ModelView) -> str:
    functions = DEFAULT_FUNCTIONS if model.functions is None else model.functions
    functions = [functions] if isinstance(functions, str) else functions
    names = ", ".join(getattr(function, "__name__", str(function)) for function in functions)
    return f"among formulas of up to {model.max_size} nodes with the operators {names}"


def _describe_run(model: ModelView) -> str:
    facts = []
    if evaluation_count := getattr(model, "n_evaluations_", None):
        facts.append(f"took {evaluation_count:,} evaluations")
    if reason := getattr(model, "stop_reason_", None):
        facts.append(f"ended {_STOP_REASONS.get(reason, f'with the reason “{reason}”')}")
    work = f"The run {' and '.join(facts)}. " * bool(facts)
    return work + _describe_seed(model.random_state)


def _describe_seed(seed: object) -> str:
    if isinstance(seed, Integral):
        return f"The seed was {seed}."
    return "No integer seed was recorded, so a repeat may differ."


def _describe_version() -> str:
    try:
        return f"This report was written by gpkit {metadata.version('gpkit-sr')}."
    except metadata.PackageNotFoundError:
        return "This report was written by a checkout of gpkit, which has no version number."
