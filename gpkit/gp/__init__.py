"""Classic tree genetic programming, after Koza."""

from gpkit.gp.breeding import Breeding
from gpkit.gp.closure import ClosureError
from gpkit.gp.declarations import ADF, Typed
from gpkit.gp.evolution import evolve
from gpkit.gp.fitness import Cases, Score
from gpkit.gp.individual import Individual
from gpkit.gp.initialisation import Initialisation
from gpkit.gp.primitive import Primitive
from gpkit.gp.primitive_set import PrimitiveSet
from gpkit.gp.program import Program
from gpkit.gp.result import Generation, Result

__all__ = [
    "ADF",
    "Breeding",
    "Cases",
    "ClosureError",
    "Generation",
    "Individual",
    "Initialisation",
    "Primitive",
    "PrimitiveSet",
    "Program",
    "Result",
    "Score",
    "Typed",
    "evolve",
]
