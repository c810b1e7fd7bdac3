"""A program with its fitness."""

from dataclasses import dataclass

from gpkit.gp.program import Program


@dataclass(frozen=True)
class Individual:
    """A program, where it was found, and its fitness. `normalized` is within that generation.

    `objectives` holds the values of a `Score` with several objectives, and is otherwise empty.
    """

    program: Program
    generation: int
    index: int
    raw: float
    standardized: float
    adjusted: float
    normalized: float
    hits: int
    objectives: tuple[float, ...] = ()
