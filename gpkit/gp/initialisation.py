"""The first generation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel
from gpkit.evolve.stopping import whole_number
from gpkit.gp.grammar import Grammar, find_minimum_depth, split_primitives
from gpkit.gp.population import Integers, Population, blank_table, fingerprint, slot_of, words_of
from gpkit.gp.typed_variation import put_typed_program
from gpkit.trees.generate import ramped
from gpkit.trees.nodes import NODE, Tree
from gpkit.trees.primitives import Limits, Primitives

_PATIENCE = 1000  # duplicates in a row before a kind of tree counts as used up


@dataclass(frozen=True)
class Initialisation:
    """How the first generation is made: by "ramped" half-and-half, "grow" or "full".

    Depth counts nodes, so a function of terminals has depth 2. The run's limits apply as well.
    """

    method: str = "ramped"
    max_depth: int = 6
    max_size: int | None = None

    def __post_init__(self) -> None:
        if self.method not in ("ramped", "grow", "full"):
            raise ValueError(f"method must be 'ramped', 'grow' or 'full', not {self.method!r}")
        whole_number("The first generation's max_depth", self.max_depth, least=2)
        if self.max_size is not None:
            whole_number("The first generation's max_size", self.max_size, least=2)

    def population(
        self,
        primitives: Primitives | Grammar,
        count: int,
        run_limits: Limits,
        rng: np.random.Generator,
    ) -> Population:
        """Make `count` trees, shallowest first. Where a depth has too few, deeper ones fill in."""
        depth = int(min(self.max_depth, run_limits.depth))
        size = int(min(self.max_size or run_limits.size, run_limits.size))
        untyped, grammar = split_primitives(primitives)
        if isinstance(primitives, Grammar):
            min_depth = find_minimum_depth(primitives, Limits(depth, size))
            arities, branch_count = primitives.symbols["arity"], len(primitives.root_types)
        else:
            arities = primitives.functions["arity"][primitives.function_weights > 0]
            if size <= arities.min():
                raise ValueError(
                    f"max_size must be over {arities.min()}, as the root is a function"
                )
            min_depth = branch_count = 1
        full_size = sum(int(arities.max()) ** level for level in range(depth))
        size = min(size, branch_count * full_size + (branch_count > 1))
        # A kind is a place in the ramp: 0 is grown to depth 2, 1 is full at depth 2, and so on.
        last_grown = 2 * (depth - 2)
        kinds = np.full(count, last_grown + (self.method == "full"))
        fallbacks = np.full(last_grown + 2, -1)
        if self.method == "ramped":
            # Full trees go first, as grown ones could use them up.
            kinds = np.sort(np.arange(count) % (last_grown + 2)) ^ 1
            fallbacks[:-2], fallbacks[-1] = np.arange(2, last_grown + 2), last_grown
        # Depths that the types rule out give their share to the first that they allow.
        kinds = np.maximum(kinds, 2 * (min_depth - 2) + kinds % 2)
        nodes, starts = np.empty(count * size, NODE), np.zeros(count + 1, np.int64)
        seen, limits = blank_table(count), Limits(depth, size)
        _fill(nodes, words_of(nodes), starts, kinds, fallbacks, seen, untyped, grammar, limits, rng)
        return Population(nodes[: starts[-1]], starts)


@kernel
def _fill(
    nodes: Tree,
    words: NDArray[np.uint64],
    starts: Integers,
    kinds: Integers,
    fallbacks: Integers,
    seen: NDArray[np.uint64],
    primitives: Primitives | None,
    grammar: Grammar | None,
    limits: Limits,
    rng: np.random.Generator,
) -> None:
    failures = np.zeros(len(fallbacks), np.int64)
    for k in range(len(kinds)):
        kind, start = kinds[k], starts[k]
        while True:
            while failures[kind] >= _PATIENCE and fallbacks[kind] >= 0:
                kind = fallbacks[kind]
            if primitives is not None:
                starts[k + 1] = start + ramped(nodes[start:], kind, primitives, limits, rng)
            if grammar is not None:
                depth = 2 + kind // 2
                starts[k + 1] = start + put_typed_program(
                    nodes[start:],
                    grammar,
                    Limits(depth, limits.size),
                    depth if kind % 2 else 1,
                    rng,
                )
            mark = fingerprint(words, start, starts[k + 1])
            slot = slot_of(seen, mark)
            if not seen[slot]:
                seen[slot], failures[kind] = mark, 0
                break
            if failures[kind] >= _PATIENCE:
                break
            failures[kind] += 1
