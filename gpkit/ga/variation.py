"""Turn what the user passes as an operator, a name or a function, into one that is safe to call."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from gpkit.evolve import selection as select
from gpkit.evolve.selection import Selection
from gpkit.ga import crossover as cross
from gpkit.ga import mutation as mutate
from gpkit.ga.crossover import Children, Crossover
from gpkit.ga.mutation import Mutation, probability
from gpkit.ga.parts import Parts, cross_parts, mutate_parts
from gpkit.ga.spaces import Bits, Permutations, Space

# A mapping gives operators for the parts of a `Parts` space, by name.
Given = str | Callable[..., Any] | Mapping[str, Any]

SELECTIONS: list[Callable[..., Any]] = [
    select.roulette,
    select.remainder_stochastic,
    select.stochastic_universal,
    select.tournament,
    select.rank,
    select.random_pairing,
]
CROSSOVERS: list[Callable[..., Any]] = [
    cross.one_point,
    cross.two_point,
    cross.uniform,
    cross.hux,
    cross.blend,
    cross.sbx,
    cross.differential,
    cross.ox,
    cross.pmx,
]
MUTATIONS: list[Callable[..., Any]] = [
    mutate.bit_flip,
    mutate.k_point,
    mutate.block,
    mutate.gaussian,
    mutate.polynomial,
    mutate.random_reset,
    mutate.swap,
    mutate.inversion,
    mutate.insertion,
]


def get_default_operators(space: Space) -> tuple[Given, Given]:
    """Name a crossover and a mutation that suit the space."""
    if isinstance(space, Parts):
        return {}, {}
    if isinstance(space, Bits):
        return "two_point", "bit_flip"
    return ("ox", "inversion") if isinstance(space, Permutations) else ("blend", "gaussian")


def as_selection(given: Given) -> Selection:
    selection, built_in = _look_up("selection", given, SELECTIONS)
    if not built_in:
        return partial(_select_guarded, selection)
    selection(np.zeros(2), 2, np.random.default_rng(0))
    return selection


def as_crossover(given: Given, space: Space, rate: float = 1.0) -> Crossover:
    """`rate` is the chance that a pair is crossed rather than copied."""
    crossover: Crossover
    if isinstance(space, Parts) and isinstance(given, Mapping):
        crossovers = {
            name: as_crossover(given.get(name, get_default_operators(part)[0]), part)
            for name, part in _check_part_names("crossover", given, space).items()
        }
        crossover = partial(cross_parts, crossovers)
    else:
        crossover, built_in = _look_up("crossover", given, CROSSOVERS)
        if built_in:
            _try_out(crossover, space, parents=2)
        else:
            crossover = partial(_cross_guarded, crossover)
    rate = probability("crossover_rate", rate)
    return crossover if rate == 1 else partial(_cross_some, crossover, rate)


def as_mutation(given: Given, space: Space, rate: float | None = None) -> Mutation:
    """`rate` goes to a mutation that takes one; otherwise it is the chance for each child."""
    if isinstance(space, Parts) and isinstance(given, Mapping):
        mutations = {
            name: as_mutation(given.get(name, get_default_operators(part)[1]), part, rate)
            for name, part in _check_part_names("mutation", given, space).items()
        }
        return partial(mutate_parts, mutations, rate is None)
    mutation, built_in = _look_up("mutation", given, MUTATIONS)
    if rate is not None:
        rate = probability("mutation_rate", rate)
        if "rate" in inspect.signature(mutation).parameters:
            mutation, rate = partial(mutation, rate=rate), None
    if built_in:
        _try_out(mutation, space, parents=1)
    else:
        mutation = partial(_mutate_guarded, mutation)
    return mutation if rate is None else partial(_mutate_some, mutation, rate)


def _check_part_names(role: str, given: Mapping[str, Any], space: Parts) -> dict[str, Space]:
    if unknown := [name for name in given if name not in space.parts]:
        raise ValueError(f"{role} names the parts {unknown}, but the space has {[*space.parts]}")
    return space.parts


def _look_up(
    role: str, given: Given, known: list[Callable[..., Any]]
) -> tuple[Callable[..., Any], bool]:
    if callable(given):
        return given, getattr(given, "func", given) in known
    for operator in known:
        if operator.__name__ == given:
            return operator, True
    names = ", ".join(operator.__name__ for operator in known)
    raise ValueError(f"{role} must be a function or one of {names}; not {given!r}")


def _try_out(operator: Callable[..., Any], space: Space, parents: int) -> None:
    """Meet a wrong space or option now, before any costly evaluation."""
    rng = np.random.default_rng(0)
    operator(*[space.sample(1, rng)] * parents, space, rng)


def _cross_some(
    crossover: Crossover,
    rate: float,
    mothers: np.ndarray,
    fathers: np.ndarray,
    space: Space,
    rng: Generator,
) -> Children:
    # Most pairs are crossed, so undoing the rest copies less than picking them out would.
    daughters, sons = crossover(mothers, fathers, space, rng)
    copied = (rng.random(len(mothers)) >= rate).nonzero()[0]
    daughters[copied], sons[copied] = mothers.take(copied, axis=0), fathers.take(copied, axis=0)
    return daughters, sons


def _mutate_some(
    mutation: Mutation, rate: float, genomes: np.ndarray, space: Space, rng: Generator
) -> np.ndarray:
    mutants = genomes.copy()
    chosen = np.flatnonzero(rng.random(len(genomes)) < rate)
    if len(chosen):
        mutants[chosen] = mutation(genomes[chosen], space, rng)
    return mutants


def _select_guarded(
    selection: Selection, costs: np.ndarray, count: int, rng: Generator
) -> np.ndarray:
    chosen = np.asarray(selection(costs.copy(), count, rng))
    whole = chosen.shape == (count,) and chosen.dtype.kind in "iu"
    if not whole or ((chosen < 0) | (chosen >= len(costs))).any():
        raise ValueError(f"the selection must return {count} indices below {len(costs)}")
    return chosen


def _cross_guarded(
    crossover: Crossover, mothers: np.ndarray, fathers: np.ndarray, space: Space, rng: Generator
) -> Children:
    children = crossover(mothers.copy(), fathers.copy(), space, rng)
    if not isinstance(children, tuple | list) or len(children) != 2:
        raise ValueError("the crossover must return two arrays, the daughters and the sons")
    daughters, sons = (_valid("crossover", rows, len(mothers), space) for rows in children)
    return daughters, sons


def _mutate_guarded(
    mutation: Mutation, genomes: np.ndarray, space: Space, rng: Generator
) -> np.ndarray:
    return _valid("mutation", mutation(genomes.copy(), space, rng), len(genomes), space)


def _valid(role: str, children: Any, count: int, space: Space) -> np.ndarray:
    try:
        genomes = space.checked(children)
    except ValueError as error:
        raise ValueError(f"the {role} left the space: {error}") from None
    if len(genomes) != count:
        raise ValueError(f"the {role} returned {len(genomes)} rows for {count}")
    return genomes
