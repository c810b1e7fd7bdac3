"""The one naming of a formula's constants, for every output."""

from collections.abc import Collection, Sequence
from itertools import count

from gpkit.expression import Expression
from gpkit.trees.ties import find_tied_constants


def name_parameters(
    indices: Sequence[int], taken: Collection[str], usual_names: Sequence[str] | None = None
) -> tuple[str, ...]:
    """Name the parameter at each of `indices`: c1, c2, ..., or as usual, but never as `taken`."""
    if usual_names is None:
        free_names = (name for number in count(1) if (name := f"c{number}") not in taken)
        usual_names = [next(free_names) for _ in range(max(indices, default=-1) + 1)]
    names = list(usual_names)
    for index in range(len(names)):
        while names[index] in taken or names[index] in names[:index]:
            names[index] += "_"
    return tuple(names[index] for index in indices)


def name_constants(formula: Expression, target: str = "y") -> tuple[str, ...]:
    """Equal constants are one parameter, which a spelling has repeated."""
    return name_parameters(find_tied_constants(formula.tree), {*formula.names, target})
