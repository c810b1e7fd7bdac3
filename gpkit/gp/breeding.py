"""From one generation to the next: select, cross or copy, and mutate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from gpkit._jit import kernel
from gpkit.evolve.lexicase import lexicase
from gpkit.evolve.selection import proportional, tournament
from gpkit.evolve.stopping import whole_number
from gpkit.gp.custom_operators import Crossover, CustomVariation, Mutation
from gpkit.gp.grammar import Grammar, split_primitives
from gpkit.gp.hoist import hoist_subtree
from gpkit.gp.population import Integers, Population
from gpkit.gp.program import Language
from gpkit.gp.typed_variation import mutate_typed, pick_typed_points
from gpkit.trees.crossover import UNBIASED, graft, pick_node
from gpkit.trees.mutate import MUTATIONS, Strength, mutate
from gpkit.trees.nodes import Floats, Tree, copy_nodes
from gpkit.trees.primitives import Limits, Primitives

_NO_MUTATION = -1
_BUILT_IN_MUTATIONS = (*MUTATIONS, "hoist")  # the user's functions are numbered after these
_HOIST = _BUILT_IN_MUTATIONS.index("hoist")


class _Litter(NamedTuple):
    """For each child: its parent, that parent's mate or -1, and the kind of its mutation."""

    mothers: Integers
    fathers: Integers
    mutations: Integers
    is_twin: np.ndarray  # the second child of the crossover before it


@dataclass(frozen=True)
class Breeding:
    """How each generation after the first is made.

    Parameters
    ----------
    selection
        "tournament" of `tournament_size`, "roulette" on normalized fitness, or "lexicase" with
        `epsilon` (None is each case's median absolute deviation).
    elitism
        How many of the best pass on unchanged.
    parsimony
        What a node adds to standardized fitness in selection. Lexicase uses size to break ties.
    crossover_rate, reproduction_rate
        They sum to 1, so give either. The defaults are 0.9 and 0.1.
    children
        One or two from each crossover.
    function_bias
        The chance that a crossover point is a function. With None, all nodes are equally likely.
    mutation_rate, node_rate
        p_m, the chance that a child is mutated, and p_n, the chance of each of its nodes that the
        mutation can change. With p_n = 0, exactly one node is.
    mutations
        One name, several, or names with weights, of "function", "terminal", "swap", "grow" (a
        subtree up to `grow_depth`), "gaussian" (with standard deviation `sigma`), "trunc" and
        "hoist", which is not among the defaults. A function `mutation(program, rng)` that returns
        a `Program` can stand in for a name.
    crossover
        A function `crossover(mother, father, rng)` that returns a `Program` or a pair of them, in
        place of subtree crossover.
    """

    selection: str = "tournament"
    tournament_size: int = 7
    epsilon: float | None = None
    elitism: int = 0
    parsimony: float = 0.0
    crossover_rate: float | None = None
    reproduction_rate: float | None = None
    children: int = 2
    function_bias: float | None = 0.9
    mutation_rate: float = 0.1
    node_rate: float = 0.0
    mutations: str | Mutation | Sequence[str | Mutation] | Mapping[Any, float] = MUTATIONS
    sigma: float = 0.1
    grow_depth: int = 4
    crossover: Crossover | None = None
    _mutation_weights: dict[Any, float] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.selection not in ("tournament", "roulette", "lexicase"):
            raise ValueError(
                f"selection must be 'tournament', 'roulette' or 'lexicase', not {self.selection!r}"
            )
        if self.children not in (1, 2):
            raise ValueError(f"children must be 1 or 2, not {self.children!r}")
        for name, least in (("tournament_size", 1), ("grow_depth", 1), ("elitism", 0)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        for name in ("crossover_rate", "reproduction_rate", "function_bias", "epsilon"):
            if getattr(self, name) is not None:
                _check_range(name, getattr(self, name), math.inf if name == "epsilon" else 1)
        for name in ("mutation_rate", "node_rate", "parsimony", "sigma"):
            _check_range(name, getattr(self, name), 1 if name.endswith("rate") else math.inf)
        crossing, copying = self.crossover_rate, self.reproduction_rate
        if crossing is not None and copying is not None and abs(crossing + copying - 1) > 1e-9:
            raise ValueError(
                f"crossover_rate and reproduction_rate must sum to 1, not {crossing + copying:g}"
            )
        if self.crossover is not None and not callable(self.crossover):
            raise TypeError(
                f"crossover must be a function of (mother, father, rng), not {self.crossover!r}"
            )
        object.__setattr__(self, "_mutation_weights", self._read_mutation_weights())

    def select(
        self,
        standardized: Floats,
        sizes: Integers,
        errors: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> Integers:
        """Draw `count` parents. Only lexicase reads `errors`, which has a column for each case."""
        if self.selection == "lexicase":
            return lexicase(errors, count, rng, self.epsilon, sizes if self.parsimony else None)
        costs = standardized + self.parsimony * sizes
        if self.selection == "roulette":
            return proportional(1 / (1 + costs), count, rng)
        return tournament(costs, count, rng, self.tournament_size)

    def offspring(
        self,
        parents: Population,
        standardized: Floats,
        errors: Floats,
        count: int,
        primitives: Primitives | Grammar,
        limits: Limits,
        rng: np.random.Generator,
        language: Language | None = None,
    ) -> Population:
        """Breed `count` trees, the elite first. The user's operators need `language`."""
        litter = self._litter(standardized, parents.sizes, errors, count, rng)
        litter = _Litter(*(column[:count] for column in litter))
        if language is None:
            return self._apply_built_in(parents, litter, primitives, limits, rng)
        custom = CustomVariation(language, limits, rng)
        if self.crossover is not None:
            parents = custom.apply_crossover(
                self.crossover, parents, litter.mothers, litter.fathers, litter.is_twin
            )
            litter = litter._replace(mothers=np.arange(count), fathers=np.full(count, -1))
        children = self._apply_built_in(parents, litter, primitives, limits, rng)
        operators = list(self._mutation_weights)
        indices = np.flatnonzero(litter.mutations > _HOIST).tolist()
        mutations = {index: operators[litter.mutations[index]] for index in indices}
        return custom.apply_mutations(mutations, children) if mutations else children

    def _apply_built_in(
        self,
        parents: Population,
        litter: _Litter,
        primitives: Primitives | Grammar,
        limits: Limits,
        rng: np.random.Generator,
    ) -> Population:
        untyped, grammar = split_primitives(primitives)
        if grammar is not None:  # the node that joins the branches adds nothing to their depth
            limits = Limits(limits.depth + len(grammar.branch_root), limits.size)
        bias = UNBIASED if self.function_bias is None else float(self.function_bias)
        strength = Strength(float(self.node_rate), float(self.sigma), self.grow_depth)
        starts = np.zeros(len(litter.mothers) + 1, np.int64)
        nodes = _breed(
            parents.nodes,
            parents.starts,
            litter,
            starts,
            untyped,
            grammar,
            limits,
            bias,
            strength,
            rng,
        )
        return Population(nodes, starts)

    def _litter(
        self,
        standardized: Floats,
        sizes: Integers,
        errors: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> _Litter:
        elite = leaders(standardized, sizes, self.elitism)
        rate = self.crossover_rate
        if rate is None:
            rate = 0.9 if self.reproduction_rate is None else 1 - self.reproduction_rate
        twins = self.children == 2
        matings = max(0, -(-(count - len(elite)) // int(self.children)))
        couples = self.select(standardized, sizes, errors, 2 * matings, rng).reshape(-1, 2)
        mates = np.where(rng.random((matings, 1)) < rate, couples[:, ::-1], -1)
        mothers, fathers = (both.ravel() if twins else both[:, 0] for both in (couples, mates))
        weights = np.array([*self._mutation_weights.values()], float)
        kinds = proportional(weights, len(mothers), rng)
        kinds[rng.random(len(kinds)) >= self.mutation_rate] = _NO_MUTATION
        return _Litter(
            np.append(elite, mothers),
            np.append(np.full(len(elite), -1), fathers),
            np.append(np.full(len(elite), _NO_MUTATION), kinds),
            np.append(np.zeros(len(elite), bool), twins & (np.arange(len(mothers)) % 2 == 1)),
        )

    def _read_mutation_weights(self) -> dict[Any, float]:
        """Return the weight of each built-in mutation in order, and then of the user's."""
        is_single = isinstance(self.mutations, str) or callable(self.mutations)
        given: Any = [self.mutations] if is_single else self.mutations
        weights = given if isinstance(given, Mapping) else dict.fromkeys(given, 1.0)
        for name, weight in weights.items():
            if name not in _BUILT_IN_MUTATIONS and not callable(name):
                known = ", ".join(_BUILT_IN_MUTATIONS)
                raise ValueError(f"Unknown mutation {name!r}. Choose from: {known}")
            _check_range(f"The weight of {name}", weight, math.inf)
        if self.mutation_rate and not any(weights.values()):
            raise ValueError("Give a mutation some weight, or set mutation_rate to 0")
        return {**dict.fromkeys(_BUILT_IN_MUTATIONS, 0.0), **weights}


def leaders(standardized: Floats, sizes: Integers, count: int) -> Integers:
    """The `count` best in order: the smaller of equals first, and NaN last."""
    if count == 0:
        return np.empty(0, np.int64)
    last = min(count, len(sizes)) - 1
    close = np.flatnonzero(~(standardized > np.partition(standardized, last)[last]))
    return close[np.lexsort((sizes[close], standardized[close]))[:count]]


def _check_range(name: str, value: Any, most: float) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) <= most and math.isfinite(value)):
        wanted = "from 0 to 1" if most == 1 else "finite and not negative"
        raise ValueError(f"{name} must be a number, {wanted}, not {value!r}")


@kernel
def _breed(
    parents: Tree,
    places: Integers,
    litter: _Litter,
    starts: Integers,
    primitives: Primitives | None,
    grammar: Grammar | None,
    limits: Limits,
    bias: float,
    strength: Strength,
    rng: np.random.Generator,
) -> Tree:
    """Fill in `starts`, and return the children's nodes."""
    nodes = np.empty(len(parents) + len(parents) // 4 + limits.size, parents.dtype)
    mutant = np.empty(limits.size, parents.dtype)
    cut = root = 0
    for k in range(len(starts) - 1):
        if starts[k] + limits.size > len(nodes):
            smaller, nodes = nodes, np.empty(2 * len(nodes), parents.dtype)
            copy_nodes(smaller, 0, starts[k], nodes, 0)
        child, length = nodes[starts[k] :], 0
        mother = parents[places[litter.mothers[k]] : places[litter.mothers[k] + 1]]
        if litter.fathers[k] >= 0:
            father = parents[places[litter.fathers[k]] : places[litter.fathers[k] + 1]]
            if litter.is_twin[k]:
                cut, root = root, cut
            else:
                if primitives is not None:
                    cut, root = pick_node(mother, bias, rng), pick_node(father, bias, rng)
                if grammar is not None:
                    cut, root = pick_typed_points(mother, father, grammar, bias, rng)
            if cut >= 0:
                length = graft(mother, cut, father, root, child, limits)
        if length == 0:
            length = copy_nodes(mother, 0, len(mother), child, 0)
        kind = litter.mutations[k]
        if _NO_MUTATION < kind <= _HOIST:
            tree = child[:length]
            if kind == _HOIST:
                length = hoist_subtree(tree, mutant, grammar, limits, rng)
            else:
                if primitives is not None:
                    length = mutate(kind, tree, mutant, primitives, limits, strength, rng)
                if grammar is not None:
                    length = mutate_typed(kind, tree, mutant, grammar, limits, strength, rng)
            copy_nodes(mutant, 0, length, child, 0)
        starts[k + 1] = starts[k] + length
    return nodes[: starts[-1]]
