"""Convert between a model and the content of its file, given the model's class."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from gpkit.estimators.model_file.parameters import MissingFunctionError, list_functions
from gpkit.estimators.model_file.records import RECORDS
from gpkit.files.atomic import Destination
from gpkit.files.documents import ModelFileError, write_document
from gpkit.files.messages import quoted


def write_model(model: Any, path: Destination) -> None:
    """A subclass is stored as its nearest base class that has a record."""
    model_class = next((cls for cls in type(model).__mro__ if cls.__name__ in RECORDS), None)
    if model_class is None:
        raise TypeError(f"A {type(model).__name__} cannot be saved as a gpkit model")
    has_targets = model_class.__name__ == "SymbolicRegressor" and hasattr(model, "estimators_")
    kind = "SeveralTargets" if has_targets else model_class.__name__
    with translate_errors(f"Cannot save the model as {os.fspath(path)!r}"):
        content = {"kind": kind, **RECORDS[kind].export_model(model)}
        # Never replace a good file with one that would not load.
        RECORDS[kind].model_validate(content).build_model(model_class, list_functions(model))
        write_document(path, content)


@contextmanager
def translate_errors(prefix: str) -> Iterator[None]:
    """Raise any failure of validation as a `ModelFileError` of one line."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        location = quoted(".".join(map(str, first["loc"])))
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "extra_forbidden":
            problem = "it is unknown to this gpkit. Was the file written by a newer one?"
        raise ModelFileError(f"{prefix}: at {location}: {problem}") from None
    except (MissingFunctionError, ValueError) as error:
        raise ModelFileError(f"{prefix}: {error}") from None
