"""The immutable result of a search: parse, print, evaluate, export."""

from gpkit.expression.formula import Expression

__all__ = ["Expression"]
