"""Save and load models as JSON. Loading builds only the classes listed here, and runs no code."""

import os
from collections.abc import Callable, Collection
from typing import Any

from gpkit.estimators.model_file.parameters import SuppliedFunctions
from gpkit.estimators.model_file.records import RECORDS
from gpkit.estimators.model_file.serialization import translate_errors, write_model
from gpkit.estimators.model_file.stored_model import StoredModel
from gpkit.files.atomic import Destination
from gpkit.files.documents import ModelFileError, read_document
from gpkit.files.messages import quoted
lazy from gpkit.estimators.classic import ClassicRegressor
lazy from gpkit.estimators.classifier import SymbolicClassifier
lazy from gpkit.estimators.formula_conversion import convert_fit
lazy from gpkit.estimators.grouped_formula import GroupedTableFormula
lazy from gpkit.estimators.ode import ODERegressor
lazy from gpkit.estimators.regressor import SymbolicRegressor
lazy from gpkit.estimators.table_formula import TableFormula
lazy from gpkit.estimators.transformer import SymbolicTransformer
lazy from gpkit.fitting.given_form.grouped_result import GroupedFormulaFit
lazy from gpkit.fitting.given_form.result import FormulaFit

__all__ = ["ModelFileError", "load", "save"]

# Functions, so that loading imports only the class that it needs.
_CLASS_GETTERS: dict[str, Callable[[], type]] = {
    "SymbolicRegressor": lambda: SymbolicRegressor,
    "SeveralTargets": lambda: SymbolicRegressor,
    "ClassicRegressor": lambda: ClassicRegressor,
    "SymbolicClassifier": lambda: SymbolicClassifier,
    "SymbolicTransformer": lambda: SymbolicTransformer,
    "FormulaFit": lambda: FormulaFit,
    "TableFormula": lambda: TableFormula,
    "GroupedTableFormula": lambda: GroupedTableFormula,
    "ODERegressor": lambda: ODERegressor,
}
_STORED_KINDS = ("SymbolicRegressor", "SeveralTargets", "ClassicRegressor", "ODERegressor")


def save(model: Any, path: Destination) -> None:
    """Write a fitted estimator or a result of `fit_formula`. On failure, an old file is whole."""
    write_model(convert_fit(model) if isinstance(model, GroupedFormulaFit) else model, path)


def load(path: Destination, functions: SuppliedFunctions = ()) -> Any:
    """Read a model file. Anything but a valid one raises `ModelFileError`, a `ValueError`.

    A file holds only the names of a model's Python operators and loss. `functions` supplies them.
    """
    return _read_model(path, list(filter(callable, functions)), ())


def read_stored_model(path: Destination) -> Any:
    """As `load`, but quick: a regressor or a system of equations is only a `StoredModel`."""
    return _read_model(path, [], _STORED_KINDS)


def _read_model(
    path: Destination, functions: SuppliedFunctions, stored_kinds: Collection[str]
) -> Any:
    with translate_errors(f"Cannot load {os.fspath(path)!r}"):
        content = read_document(path)
        if not isinstance(kind := content.get("kind"), str) or kind not in RECORDS:
            shown = quoted(kind) if isinstance(kind, str) else "not given"
            raise ValueError(f"the kind of model is {shown}; this gpkit knows {', '.join(RECORDS)}")
        record = RECORDS[kind].model_validate(content)
        # Only the estimator itself can derive the units that a file without annotations lacks.
        is_stored = kind in stored_kinds and not _lacks_units(content)
        return record.build_model(StoredModel if is_stored else _CLASS_GETTERS[kind](), functions)


def _lacks_units(content: dict[str, Any]) -> bool:
    singles = content.get("estimators", [content])
    return any(item["parameters"].get("units") and not item.get("annotations") for item in singles)
