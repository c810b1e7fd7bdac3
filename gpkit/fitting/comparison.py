"""`compare_formulas`: fit several forms to the same data, and rank them."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpkit.fitting.given_form import FormulaFit, GroupedFormulaFit, fit_formula
from gpkit.fitting.given_form.labels import split_labels
from gpkit.fitting.given_form.noise import FAMILIES
from gpkit.fitting.given_form.parameters import check_names
from gpkit.fitting.given_form.parsing import parse_form

# These name parameters. All other options define the likelihood, which the forms must share.
_PARAMETER_OPTIONS = ("start", "bounds", "fixed", "per_group")


@dataclass(frozen=True)
class RankedFormula:
    """One form in a `Comparison`, with its fit and information criteria."""

    formula: str
    fit: FormulaFit | GroupedFormulaFit
    probability: float  # its Akaike weight among the forms compared
    aicc: float
    bic: float
    label: str  # the formula, with any options of its own


class Comparison(list[RankedFormula]):
    """The forms, best first. It prints as a table."""

    def __str__(self) -> str:
        lines = [f"{'probability':>11} {'AICc':>11} {'BIC':>11} {'parameters':>10}  formula"]
        for entry in self:
            scores = f"{entry.probability:11.3f} {entry.aicc:11.2f} {entry.bic:11.2f}"
            lines.append(f"{scores} {entry.fit.details.parameter_count:10}  {entry.label}")
        return "\n".join(lines)


def compare_formulas(
    formulas: Iterable[str | Mapping[str, Any]], X: Any, y: Any, **options: Any
) -> Comparison:
    """Fit each formula or standard model with the `options` of `fit_formula`, and rank by AICc.

    A parameter named in `start`, `bounds`, `fixed` or `per_group` applies to the forms that have
    it. An entry such as `{"formula": text, "per_group": ["V"]}` overrides them for one form.
    """
    if isinstance(formulas, str | Mapping) or not (entries := list(map(_read_entry, formulas))):
        raise ValueError(f"formulas must be a list of at least one formula, not {formulas!r}")
    if callable(options.get("loss")):
        raise ValueError("A Python loss has no likelihood, so it cannot rank formulas")
    shared = {key: options.pop(key) for key in _PARAMETER_OPTIONS if options.get(key) is not None}
    if isinstance(shared.get("per_group"), str):
        shared["per_group"] = [shared["per_group"]]
    labels = [_format_label(text, own) for text, own in entries]
    names = [_list_parameters(text, X, y, options.get("group_column")) for text, _ in entries]
    for key, given in shared.items():
        if key != "per_group" and not hasattr(given, "keys"):
            raise ValueError(f"{key} must be a dict by parameter name, not {given!r}")
        check_names(given, key, list(dict.fromkeys(name for own in names for name in own)))
    fits = []
    for (text, own), label, parameters in zip(entries, labels, names, strict=True):
        selected = {key: _select_names(given, parameters) for key, given in shared.items()}
        fits.append(_fit_entry(text, X, y, options | selected | own, label))
    aicc, bic = _compute_criteria(fits)
    # With too few rows for any AICc, BIC still tells the forms apart.
    scores = aicc if np.isfinite(aicc).any() else bic
    if not np.isfinite(scores).any():
        raise ValueError("There are too few rows to compare these formulas")
    weights = np.exp((scores.min() - scores) / 2)
    columns = np.array([weights / weights.sum(), aicc, bic]).T.tolist()
    return Comparison(
        RankedFormula(
            entries[i][0], fits[i], columns[i][0], columns[i][1], columns[i][2], labels[i]
        )
        for i in np.lexsort((bic, scores))
    )


def _read_entry(entry: Any) -> tuple[str, dict[str, Any]]:
    if not isinstance(entry, Mapping):
        return entry, {}
    if "formula" not in entry or set(entry) - {"formula", *_PARAMETER_OPTIONS}:
        raise ValueError(
            f"An entry must hold 'formula' and any of {', '.join(_PARAMETER_OPTIONS)}, "
            f"not {', '.join(map(str, entry))}"
        )
    return entry["formula"], {key: value for key, value in entry.items() if key != "formula"}


def _format_label(text: str, options: dict[str, Any]) -> str:
    return ", ".join([str(text), *(f"{key}={value!r}" for key, value in options.items())])


def _list_parameters(text: str, X: Any, y: Any, group_column: Any) -> list[str]:
    if group_column is not None:
        X, _, group_column = split_labels(X, group_column)
    try:
        return parse_form(text, X, y, group_column).parameters
    except ValueError as error:
        raise ValueError(f"{text}: {error}") from None


def _select_names(given: Any, parameters: list[str]) -> Any:
    names = [name for name in parameters if name in given]
    return {name: given[name] for name in names} if hasattr(given, "keys") else names


def _fit_entry(text: str, X: Any, y: Any, options: dict[str, Any], label: str) -> Any:
    """Errors and warnings name the form that they concern."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            fit = fit_formula(text, X, y, **options)
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from None
    for warning in caught:
        warnings.warn(f"{label}: {warning.message}", warning.category, stacklevel=3)
    return fit


def _compute_criteria(
    fits: Sequence[FormulaFit | GroupedFormulaFit],
) -> tuple[np.ndarray, np.ndarray]:
    """Return AICc and BIC. An estimated noise level counts as a parameter."""
    row_count, dispersion = fits[0].details.row_count, 1.0
    is_estimated = not any(fit.uncertainty.absolute for fit in fits)
    if is_estimated and fits[0].details.loss.name in FAMILIES:
        # Quasi-likelihood: excess scatter that no form explains is not evidence for any of them.
        scales = [fit.uncertainty.scale for fit in fits]
        dispersion = min((scale**2 for scale in scales if scale > 0), default=1.0)
    deviances = -2 * np.array([fit.details.log_likelihood for fit in fits]) / dispersion
    counts = np.array([fit.details.parameter_count for fit in fits]) + is_estimated
    deviances[np.isnan(deviances) | (counts > row_count)] = math.inf
    spare_counts = row_count - counts - 1
    corrections = 2 * counts * (counts + 1) / np.maximum(spare_counts, 1)
    aicc = np.where(spare_counts > 0, deviances + 2 * counts + corrections, math.inf)
    return aicc, deviances + counts * math.log(row_count)
