"""An estimator's constructor arguments as JSON, and back. A new argument needs no code here."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NoReturn, get_type_hints

import numpy as np
from pydantic import BaseModel, ConfigDict, create_model

from gpkit.estimators.model_file.stored_model import StoredModel
from gpkit.operators.python import name_of

_MAX_DEPTH, _MAX_ITEM_COUNT = 8, 100_000
# A file from someone else must not decide where the next fit writes, or where it sends the data.
_NOT_STORED = ("checkpoint", "client")

SuppliedFunctions = Sequence[Callable[..., Any]]


class MissingFunction:
    """Stands for a Python function of which a file holds only the name."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, argument: Any, *others: Any) -> NoReturn:
        raise MissingFunctionError(self.__name__)

    def __repr__(self) -> str:
        return f"<{self.__name__}, not loaded>"


class MissingFunctionError(RuntimeError):
    def __str__(self) -> str:
        return (
            f"the model needs the Python function {self.args[0]}, and a file holds no code. "
            f"Give it to gpkit.load, as in load(path, functions=[{self.args[0]}])"
        )


def export_parameters(estimator: Any) -> dict[str, Any]:
    parameters = {k: v for k, v in estimator.get_params(deep=False).items() if k not in _NOT_STORED}
    if not isinstance(parameters.get("random_state", 0), int | np.integer):
        parameters["random_state"] = None  # a generator has moved on since, so it repeats nothing
    return {name: _encode_value(value, name) for name, value in parameters.items()}


def list_functions(estimator: Any) -> list[Callable[..., Any]]:
    """The Python functions among its arguments, in the order in which they are stored."""
    values = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    items = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for value in items for item in value if callable(item)]


def create_estimator(kind: type[Any], stored: dict[str, Any], supplied: SuppliedFunctions) -> Any:
    """Arguments that the file does not have keep their defaults."""
    unused = list(supplied)
    parameters = {k: _decode_value(v, unused) for k, v in stored.items() if k not in _NOT_STORED}
    if kind is StoredModel:
        return StoredModel(parameters)
    _create_signature_model(kind.__init__).model_validate({"parameters": parameters})
    return kind(**parameters)


@cache
def _create_signature_model(constructor: Callable[..., None]) -> type[BaseModel]:
    hints = get_type_hints(constructor)
    fields: dict[str, Any] = {name: (hints[name], None) for name in hints if name != "return"}
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    arguments = create_model("Arguments", __config__=config, **fields)
    return create_model("Signature", parameters=(arguments, ...))


def _encode_value(value: Any, name: str) -> Any:
    """What JSON has no form for becomes an object whose one key says what it is."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode_value(item, name) for key, item in value.items()}}
    if isinstance(value, list | tuple | range | set | frozenset):
        items = [_encode_value(item, name) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if callable(value):
        return {"python": name_of(value)}
    raise ValueError(
        f"{name} holds a {type(value).__name__}, and a model file holds no code. "
        "Use built-in functions, or pickle the model"
    )


def _decode_value(value: Any, unused: list[Any], depth: int = 0) -> Any:
    if depth > _MAX_DEPTH:
        raise ValueError("a parameter is nested too deeply")
    if isinstance(value, list) and len(value) > _MAX_ITEM_COUNT:
        raise ValueError(f"a parameter has more than {_MAX_ITEM_COUNT:,} items")
    match value:
        case list(items):
            return [_decode_value(item, unused, depth + 1) for item in items]
        case {"tuple": list(items), **rest} if not rest:
            return tuple(_decode_value(items, unused, depth))
        case {"dict": dict(items), **rest} if not rest:
            return {key: _decode_value(item, unused, depth + 1) for key, item in items.items()}
        case {"float": "inf" | "-inf" | "nan" as word, **rest} if not rest:
            return float(word)
        case {"python": str(name), **rest} if not rest and name.isidentifier():
            names = [name_of(function) for function in unused]
            return unused.pop(names.index(name)) if name in names else MissingFunction(name)
        case dict():
            raise ValueError("a parameter is an object of unknown meaning")
    return value
