"""Crossover and mutation by portfolios of operators."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gpkit.ga.models.portfolio import Portfolio
from gpkit.ga.mutation import gaussian
from gpkit.ga.parts import Parts
from gpkit.ga.spaces import Bits, Permutations, Space
from gpkit.ga.variation import Given, as_crossover, as_mutation

Operators = tuple[list[Given], list[Given]]

# Wide steps only: the crossovers take the fine ones.
_NUMERIC_OPERATORS: Operators = (
    ["uniform", "blend", "differential"],
    [partial(gaussian, sigma=(0.05, 0.3)), "random_reset"],
)
# Every mutation of a permutation changes it, so only some children get one.
_PERMUTATION_MUTATION_RATE = 0.5


class Breeder:
    """Crosses and then mutates each child. `numeric_operators` are the defaults for numbers."""

    def __init__(
        self,
        space: Space,
        crossover: Given | Sequence[Given] | None,
        crossover_rate: float,
        mutation: Given | Sequence[Given] | None,
        mutation_rate: float | None,
        numeric_operators: Operators = _NUMERIC_OPERATORS,
    ) -> None:
        self.space = space
        crossovers, mutations = _list_default_operators(space, numeric_operators)
        if mutation is None and mutation_rate is None and isinstance(space, Permutations):
            mutation_rate = _PERMUTATION_MUTATION_RATE
        self.crossovers = _build_portfolio(
            crossover or crossovers, partial(as_crossover, space=space, rate=crossover_rate)
        )
        self.mutations = _build_portfolio(
            mutation or mutations, partial(as_mutation, space=space, rate=mutation_rate)
        )

    def breed(
        self, genomes: np.ndarray, parents: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return two adjacent children for each column of the two rows of indices `parents`."""
        pair_count = parents.shape[1]
        families: np.ndarray = np.empty((pair_count, 2, self.space.length), self.space.dtype)
        for cross, rows in self.crossovers.deal(pair_count, rng):
            couples = genomes.take(parents[:, rows], axis=0)
            families[rows, 0], families[rows, 1] = cross(couples[0], couples[1], self.space, rng)
        children = families.reshape(2 * pair_count, -1)
        for mutate, rows in self.mutations.deal(2 * pair_count, rng):
            children[rows] = mutate(children[rows], self.space, rng)
        return children

    def reward(self, gains: np.ndarray, is_new: np.ndarray) -> None:
        """Credit the operators with what each of the last children gained."""
        self.crossovers.reward(gains, is_new)
        self.mutations.reward(gains, is_new)


def _build_portfolio(
    given: Given | Sequence[Given], resolve: Callable[[Given], Callable[..., object]]
) -> Portfolio:
    listed = [given] if isinstance(given, str) or not isinstance(given, Sequence) else given
    return Portfolio([resolve(operator) for operator in listed])


def _list_default_operators(space: Space, numeric_operators: Operators) -> Operators:
    if isinstance(space, Parts):
        by_part = {
            name: _list_default_operators(part, numeric_operators)
            for name, part in space.parts.items()
        }
        return (
            _combine_operators({name: crossovers for name, (crossovers, _) in by_part.items()}),
            _combine_operators({name: mutations for name, (_, mutations) in by_part.items()}),
        )
    if isinstance(space, Bits):
        return ["uniform", "two_point"], ["bit_flip", "block"]
    if isinstance(space, Permutations):
        return ["ox", "pmx"], ["inversion", "swap", "insertion"]
    return numeric_operators


def _combine_operators(by_part: dict[str, list[Given]]) -> list[Given]:
    """List operators for all parts at once, in which each part's own all occur."""
    return [
        {name: operators[index % len(operators)] for name, operators in by_part.items()}
        for index in range(max(map(len, by_part.values())))
    ]
