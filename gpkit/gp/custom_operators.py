"""Apply the user's crossover and mutation functions, and validate what they return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpkit.gp.population import Integers, Population, population_of
from gpkit.gp.program import Language, Program
from gpkit.gp.reading import read_tree
from gpkit.trees.nodes import Tree
from gpkit.trees.primitives import Limits

type Crossover = Callable[[Program, Program, np.random.Generator], Any]
type Mutation = Callable[[Program, np.random.Generator], Program]


@dataclass
class CustomVariation:
    """A child past `limits` is replaced by its parent, as with the built-in operators."""

    language: Language
    limits: Limits
    rng: np.random.Generator

    def apply_crossover(
        self,
        crossover: Crossover,
        parents: Population,
        mothers: Integers,
        fathers: Integers,
        is_twin: np.ndarray,
    ) -> Population:
        """Return a child for each mother. A father of -1 means a copy."""
        children: list[Tree] = []
        unused: list[Any] = []
        for mother, father, is_second in zip(mothers, fathers, is_twin, strict=True):
            if father < 0:
                children.append(parents[mother])
                continue
            if not (is_second and unused):
                couple = (Program(parents[k], self.language) for k in (mother, father))
                result = crossover(next(couple), next(couple), self.rng)
                is_pair = isinstance(result, tuple | list) and len(result) == 2
                unused = list(result) if is_pair else [result]
            children.append(self._validate_child(unused.pop(0), parents[mother], crossover))
        return population_of(children)

    def apply_mutations(
        self, mutations: Mapping[int, Mutation], children: Population
    ) -> Population:
        """`mutations` maps the index of a child to its operator."""
        trees = [children[k] for k in range(len(children))]
        for index, mutation in mutations.items():
            result = mutation(Program(trees[index], self.language), self.rng)
            trees[index] = self._validate_child(result, trees[index], mutation)
        return population_of(trees)

    def _validate_child(self, child: Any, parent: Tree, operator: Callable[..., Any]) -> Tree:
        name = getattr(operator, "__name__", repr(operator))
        if not isinstance(child, Program):
            raise TypeError(f"The operator {name} must return a Program, not {child!r}")
        try:
            tree = read_tree(child, self.language)
        except (TypeError, ValueError) as error:
            error.add_note(f"The operator {name} returned this tree.")
            raise
        return tree if child.fits_limits(self.limits) else parent
