"""Genetic algorithms for fixed-length strings."""

from typing import Any

import gpkit
from gpkit.evolve import selection
from gpkit.ga import crossover, local_search, mutation
from gpkit.ga.checkpoint import CheckpointError
from gpkit.ga.coding import Coded, from_bits, to_bits
from gpkit.ga.coevolution import CoevolutionResult, coevolve
from gpkit.ga.genes import Choice, Integer, Real
from gpkit.ga.models.catalogue import MODELS, NUMERIC_MODELS
from gpkit.ga.optimizer import Optimizer
from gpkit.ga.parts import Parts
from gpkit.ga.result import Generation, History, Result
from gpkit.ga.schemata import Schema
from gpkit.ga.solve import maximize, minimize
from gpkit.ga.spaces import Bits, Integers, Mixed, Permutations, Reals, Space

__all__ = [
    "MODELS",
    "NUMERIC_MODELS",
    "Bits",
    "CheckpointError",
    "Choice",
    "Coded",
    "CoevolutionResult",
    "Generation",
    "History",
    "Integer",
    "Integers",
    "Mixed",
    "Optimizer",
    "Parts",
    "Permutations",
    "Real",
    "Reals",
    "Result",
    "Schema",
    "Space",
    "coevolve",
    "crossover",
    "from_bits",
    "local_search",
    "maximize",
    "minimize",
    "mutation",
    "selection",
    "to_bits",
]


def __getattr__(name: str) -> Any:
    # These live a layer above, and load scikit-learn, so the top-level package fetches them.
    if name in ("GeneticFeatureSelector", "GeneticSearchCV"):
        return getattr(gpkit, name)
    raise AttributeError(f"module 'gpkit.ga' has no attribute {name!r}")
