"""Assign opcodes and signatures to the functions of a primitive set."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpkit.gp.closure import check_closure
from gpkit.gp.declarations import Function, Signature, Typed, format_types, is_numeric
from gpkit.gp.primitive import Primitive
from gpkit.operators.python import FIRST_CODE
from gpkit.operators.table import OPCODES, OPERATORS, PROTECTED_FORM

_COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq"})
_GATES = frozenset({"and", "or", "not", "nand", "nor", "xor"})
_SEQUENCES = frozenset({"progn2", "progn3", "progn4"})
# These return a value of their last argument, and have a first argument of this type.
_CONTROL_TYPES: dict[str, Hashable] = {"if_else": bool, "repeat": float, "repeat_while": bool}
# The other built-in functions compute with floats, or return 0 when they reach a limit.
_ACCEPT_OBJECTS = _SEQUENCES | {"if_else"}


class Overload(NamedTuple):
    """One signature of a function, and the opcode that implements it."""

    name: str
    opcode: int
    signature: Signature


@dataclass
class FunctionTable:
    """`types` lists the types of a typed set, and is None for an untyped one."""

    variables: tuple[str, ...]
    library: dict[str, Primitive]
    new_state: Callable[[], Any] | None
    max_steps: int
    types: Sequence[Hashable] | None
    program_signature: Signature

    def __post_init__(self) -> None:
        self.custom: dict[int, Primitive] = {}
        self._sources: dict[str, object] = {}
        self._opcodes: dict[Hashable, int] = {}

    def add_function(self, item: Function) -> list[Overload]:
        """Validate a function, and return its overloads. Adding it again changes nothing."""
        function = item.function if isinstance(item, Typed) else item
        if isinstance(function, str):
            name, arity = function, self._get_builtin_arity(function)
            signatures = self._list_builtin_signatures(name, arity)
        else:
            primitive = function if isinstance(function, Primitive) else Primitive(function)
            name, arity = primitive.name, primitive.arity
            signatures = [Signature((float,) * arity, float)]
        if isinstance(item, Typed):
            if self.types is None:
                raise ValueError(f"{name} is Typed, so the set needs the program's type: returns=")
            if len(item.arguments) != arity:
                raise ValueError(
                    f"{name} takes {arity} arguments, but has the types "
                    f"{format_types(item.arguments)}"
                )
            signatures = [Signature(tuple(item.arguments), item.returns)]
        if isinstance(function, str):
            return [Overload(name, self._add_builtin(name, s), s) for s in signatures]
        self._reserve_name(name, function)
        return [Overload(name, self._add_python(primitive, s), s) for s in signatures]

    def add_placeholder(self, name: str, arity: int) -> int:
        """Allocate an opcode for a node that the interpreter handles itself."""
        self._reserve_name(name, object())
        placeholder = Primitive(partial(_reject_fragment, name), name, arity, lazy=True)
        return self._allocate_opcode(name, placeholder)

    def _get_builtin_arity(self, name: str) -> int:
        if name in OPCODES:
            return OPERATORS[OPCODES[name]].arity
        if name not in self.library:
            known = [o.name for o in OPERATORS if not o.protects] + list(self.library)
            raise ValueError(f"Unknown function {name!r}. Choose from: {', '.join(known)}")
        return self.library[name].arity

    def _list_builtin_signatures(self, name: str, arity: int) -> list[Signature]:
        if self.types is not None:
            types = [t for t in self.types if name in _ACCEPT_OBJECTS or is_numeric(t)]
            if name in _CONTROL_TYPES:
                return [Signature((_CONTROL_TYPES[name], *[t] * (arity - 1)), t) for t in types]
            if name in _SEQUENCES:
                return [Signature((t,) * arity, t) for t in types]
            if name in _COMPARISONS | _GATES:
                return [Signature((bool if name in _GATES else float,) * arity, bool)]
            if name == "recurse":
                return [self.program_signature]
        return [Signature((float,) * arity, float)]

    def _add_builtin(self, name: str, signature: Signature) -> int:
        has_objects = _has_objects(signature)
        if has_objects and name not in _ACCEPT_OBJECTS:
            raise ValueError(
                f"{name} works on numbers only, not on "
                f"{format_types([*signature.arguments, signature.returns])}"
            )
        if name in OPCODES:
            return OPCODES[PROTECTED_FORM.get(name, name)]
        self._reserve_name(name, self.library[name])
        primitive = _mark_objects(self.library[name], signature)
        return self._allocate_opcode((name, has_objects, primitive.returns_object), primitive)

    def _add_python(self, primitive: Primitive, signature: Signature) -> int:
        key, name = (primitive.name, signature), primitive.name
        if key in self._opcodes:
            return self._opcodes[key]
        if primitive.state and self.new_state is None:
            raise ValueError(f"{name} acts on a state, so the set needs state=")
        if primitive.vectorized and _has_objects(signature):
            raise ValueError(f"{name} is vectorized, so all of its types must be numeric")
        primitive = _mark_objects(primitive, signature)
        if {int, bool} & set(signature.arguments):
            primitive.function = _ArgumentConverter(copy(primitive), signature.arguments)
        if not primitive.has_objects:
            check_closure(primitive, self.new_state, self.max_steps, signature.arguments)
        return self._allocate_opcode(key, primitive)

    def _reserve_name(self, name: str, source: object) -> None:
        if name in OPCODES:
            raise ValueError(
                f"{name} is a built-in function's name, so formulas would be "
                "misread. Give yours another: Primitive(function, 'name')"
            )
        if self._sources.setdefault(name, source) != source or name in self.variables:
            raise ValueError(f"Two primitives are named {name!r}")

    def _allocate_opcode(self, key: Hashable, primitive: Primitive) -> int:
        opcode = self._opcodes.setdefault(key, len(OPERATORS) + len(self.custom))
        if opcode >= FIRST_CODE:
            raise ValueError(f"A set holds at most {FIRST_CODE - len(OPERATORS)} Python functions")
        self.custom.setdefault(opcode, primitive)
        return opcode


def _has_objects(signature: Signature) -> bool:
    return not all(map(is_numeric, (*signature.arguments, signature.returns)))


def _mark_objects(primitive: Primitive, signature: Signature) -> Primitive:
    marked = copy(primitive)
    marked.has_objects = _has_objects(signature)
    marked.returns_object = not is_numeric(signature.returns)
    return marked


def _reject_fragment(name: str, *arguments: Any) -> float:
    raise TypeError(f"{name} has a value only inside a whole program, not in a subtree")


@dataclass(frozen=True)
class _ArgumentConverter:
    """Calls a primitive with an int or a bool where its signature declares one."""

    primitive: Primitive
    types: tuple[Hashable, ...]

    def __call__(self, *arguments: Any) -> Any:
        first = int(self.primitive.state)
        converted = map(self._convert_argument, self.types, arguments[first:], strict=True)
        return self.primitive.function(*arguments[:first], *converted)

    def _convert_argument(self, value_type: Hashable, argument: Any) -> Any:
        if self.primitive.lazy:
            return lambda: _convert_value(value_type, argument())
        return _convert_value(value_type, argument)


def _convert_value(value_type: Hashable, value: Any) -> Any:
    if value_type is int:
        return value.astype(np.int64) if isinstance(value, np.ndarray) else int(value)
    return value > 0 if value_type is bool else value
