"""A formula as a function in Python or C that stands alone."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpkit.expression.infix import Level, Piece, Term
from gpkit.expression.names import RESERVED, identifiers
from gpkit.expression.tracing import Condition, FloatPrinter
from gpkit.operators.table import OPCODES
from gpkit.trees.nodes import Tree, variables_of

_LONGEST_LINE = 200  # longer parts get a line of their own, as compilers limit nesting
_LARGEST = repr(sys.float_info.max)
_IN_BOTH = ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_INVERSES = ("asin", "acos", "atan")
_HELPERS = {name: f"op_{name}" for name in (*OPCODES, "saturate")}
_C_WORDS = re.findall(
    r"\w+",
    """alignas alignof asm auto bool break case char const constexpr continue default do double else
    enum extern false float for goto if inline int long nullptr register restrict return short
    signed sizeof static static_assert struct switch thread_local true typedef typeof typeof_unqual
    union unsigned void volatile while complex errno fabs isfinite isnan linux unix i386
    math_errhandling I EOF INFINITY MAXFLOAT NAN NULL""",
)
_C_MACRO = re.compile(r"(M|FP|MATH|HUGE|FLT|DBL)_[0-9_]*[A-Z]|SNAN")


class _ProgramPrinter(FloatPrinter):
    """Operators that the language lacks become helper functions, each defined once."""

    printed_as: Mapping[str, str] = {}
    bodies: ClassVar[Mapping[str, str]]  # helpers that no record defines, in terms of a and b

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self.helpers: dict[str, tuple[str, str]] = {}  # parameters and result, callees first
        self.steps: dict[str, str] = {}

    def apply(self, name: str, terms: list[Term]) -> Term:
        term = super().apply(name, terms)
        if len(text := self.close(term).text) <= _LONGEST_LINE:
            return term
        self.steps[step := f"_t{len(self.steps) + 1}"] = text
        return Term([Piece(step)])

    def call(self, name: str, arguments: list[Piece]) -> Piece:
        if name in self.functions:
            return super().call(name, arguments)
        helper, parameters = _HELPERS[name], "abc"[: len(arguments)]
        if helper not in self.helpers:
            body = self.bodies.get(name) or self.traced(name, [*map(Piece, parameters)]).text
            self.helpers[helper] = parameters, body
        return Piece(f"{helper}({', '.join(piece.text for piece in arguments)})")


class _PythonPrinter(_ProgramPrinter):
    both, either = "({}) & ({})", "({}) | ({})"
    not_finite: ClassVar = {"inf": "np.inf", "nan": "np.nan"}
    functions: ClassVar = {
        **{name: f"np.{name}" for name in (*_IN_BOTH, "abs")},
        **{name: f"np.arc{name[1:]}" for name in _INVERSES},
        **{"min": "np.minimum", "max": "np.maximum"},
    }
    bodies: ClassVar = {
        "erf": "np.vectorize(math.erf, otypes=[float])(a)",
        "saturate": f"np.clip(a, -{_LARGEST}, {_LARGEST})",
    }

    def where(self, condition: Condition, a: str, b: str) -> Piece:
        undefined = " | ".join(f"np.isnan({operand})" for operand in condition.operands)
        return Piece(f"np.where({undefined}, np.nan, np.where({condition.text}, {a}, {b}))")


class _CPrinter(_ProgramPrinter):
    both, either = "{} && {}", "{} || {}"
    not_finite: ClassVar = {"inf": "INFINITY", "nan": "NAN"}
    functions: ClassVar = {n: n for n in (*_IN_BOTH, *_INVERSES, "erf", "pow")} | {"abs": "fabs"}
    bodies: ClassVar = {
        "min": "isnan(a) || a < b ? a : b",  # fmin would make up a value for NaN
        "max": "isnan(a) || a > b ? a : b",
        "saturate": f"isinf(a) ? (a > 0 ? 1 : -1) * {_LARGEST} : a",
    }

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return self.call("pow", [base, exponent])

    def where(self, condition: Condition, a: str, b: str) -> Piece:
        undefined = " || ".join(f"isnan({operand})" for operand in condition.operands)
        return Piece(f"{undefined} ? NAN : {condition.text} ? {a} : {b}", Level.COMPARISON)


def _legend(used: list[int], names: Sequence[str], safe: Sequence[str]) -> list[str]:
    """JSON keeps a name on one line and inside its quotes, so it cannot end a comment."""
    return [f"{safe[k]} is the column {json.dumps(names[k])}" for k in used if safe[k] != names[k]]


def list_python_identifiers(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    reserved = {*RESERVED, *_HELPERS.values(), "np", "float", *taken}
    return identifiers(names, reserved, ascii_only=True)


def list_c_identifiers(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    reserved = {*RESERVED, *_HELPERS.values(), *_C_WORDS, *taken}
    macros = filter(_C_MACRO.match, identifiers(names, reserved, ascii_only=True))
    return identifiers(names, {*reserved, *macros}, ascii_only=True)


def python_source(tree: Tree, names: Sequence[str]) -> str:
    """A module whose `formula` takes the variables in use, as numbers or NumPy arrays."""
    safe = list_python_identifiers(names)
    printer, used = _PythonPrinter(safe), variables_of(tree)
    result = printer.print(tree)
    lines = [*["import math", ""] * (_HELPERS["erf"] in printer.helpers), "import numpy as np"]
    for helper, (parameters, body) in printer.helpers.items():
        lines += ["", "", f"def {helper}({', '.join(parameters)}):", f"    return {body}"]
    lines += ["", "", f"def formula({', '.join(safe[k] for k in used)}):"]
    lines += [f"    # {line}" for line in _legend(used, names, safe)]
    lines += [f"    {safe[k]} = np.asarray({safe[k]}, dtype=float)" for k in used]
    lines += ['    with np.errstate(all="ignore"):']
    lines += [f"        {step} = {text}" for step, text in {**printer.steps, "_y": result}.items()]
    return "\n".join([*lines, "    return np.where(np.isfinite(_y), _y, np.nan)[()]"])


def c_source(tree: Tree, names: Sequence[str]) -> str:
    """A C99 file whose `formula` takes the variables in use, as doubles."""
    safe = list_c_identifiers(names)
    printer, used = _CPrinter(safe), variables_of(tree)
    result = printer.print(tree)

    def declared(parameters: Sequence[str]) -> str:
        return ", ".join(f"double {parameter}" for parameter in parameters) or "void"

    lines = ["#include <math.h>", ""]
    for helper, (parameters, body) in printer.helpers.items():
        lines += [f"static double {helper}({declared(parameters)}) {{ return {body}; }}", ""]
    lines += [f"// {line}" for line in _legend(used, names, safe)]
    lines += [f"double formula({declared([safe[k] for k in used])})", "{"]
    for step, text in {**printer.steps, "_y": result}.items():
        lines.append(f"    const double {step} = {text};")
    return "\n".join([*lines, "    return isfinite(_y) ? _y : NAN;", "}"])
