"""Eshelman's CHC."""

import numpy as np

from gpkit.evolve.selection import elites, random_pairing
from gpkit.evolve.stopping import whole_number
from gpkit.ga.models.population import Population, Setting, usual_size
from gpkit.ga.mutation import k_point, probability
from gpkit.ga.parts import Parts
from gpkit.ga.spaces import Bits, Permutations, Space
from gpkit.ga.variation import Given, as_crossover, get_default_operators


class CHC(Population):
    """Only distant pairs mate, nothing mutates, and the best of parents and children survive.

    A pair mates if half its Hamming distance exceeds a threshold, and its first and last differing
    genes span at least `min_span` genes. The threshold starts at a quarter of the length and falls
    whenever no child survives. Below 0, the best stays and the rest restart as copies of it with
    the fraction `divergence` of their genes changed.
    """

    def __init__(
        self,
        setting: Setting,
        *,
        population_size: int | None = None,
        crossover: Given | None = None,
        threshold: int | None = None,
        min_span: int = 0,
        divergence: float = 0.35,
    ) -> None:
        super().__init__(setting, population_size, usual_size(setting, 50))
        usual = "hux" if isinstance(self.space, Bits) else get_default_operators(self.space)[0]
        self.cross = as_crossover(crossover or usual, self.space)
        if threshold is None:
            threshold = self.space.length // 4
        self.threshold = self.first_threshold = whole_number("threshold", threshold, least=0)
        self.min_span = whole_number("min_span", min_span, least=0)
        if self.min_span > self.space.length:
            raise ValueError(f"min_span cannot exceed the length, {self.space.length}")
        self.divergence = probability("divergence", divergence)

    def breed(self) -> np.ndarray:
        if self.threshold < 0:
            return self._diverge_genomes(
                np.repeat(self.best(1)[0], self.size - 1, axis=0), self.space
            )
        parents = random_pairing(self.costs, self.size - self.size % 2, self.rng)
        mothers, fathers = self.genomes[parents[::2]], self.genomes[parents[1::2]]
        differ = mothers != fathers
        spans = self.space.length - differ.argmax(axis=1) - differ[:, ::-1].argmax(axis=1)
        mate = (differ.sum(axis=1) > 2 * self.threshold) & (spans >= self.min_span)
        if not mate.any():
            return self.genomes[:0]
        return np.concatenate(self.cross(mothers[mate], fathers[mate], self.space, self.rng))

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        restarting = self.threshold < 0
        parents, parent_costs = self.best(1 if restarting else self.size)
        pooled = np.concatenate([parent_costs, costs])
        survivors = elites(pooled, self.size)  # a child must be strictly better to displace
        self.genomes, self.costs = np.concatenate([parents, children])[survivors], pooled[survivors]
        if restarting:
            self.threshold = self.first_threshold
        elif survivors.max() < len(parents):
            self.threshold -= 1
        return True

    def _diverge_genomes(self, copies: np.ndarray, space: Space) -> np.ndarray:
        if isinstance(space, Parts):
            blocks = [self._diverge_genomes(block, part) for _, part, block in space.split(copies)]
            return np.hstack(blocks, dtype=float)
        length = space.length
        changes = max(1, round(self.divergence * length))
        if not isinstance(space, Permutations):
            # A count that varies a little lets a short string reach both parities.
            spread = (max(1, changes - 1), min(length, changes + 1))
            return k_point(copies, space, self.rng, k=spread)
        for copy in copies:
            places = self.rng.choice(length, min(length, max(2, changes)), replace=False)
            copy[places] = copy[np.roll(places, 1)]
        return copies
