"""An island that evolves formulas."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.optimization.levenberg_marquardt import TICK_MICROSECONDS, create_fit_workspace
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.fitting.optimization.sample import Sample, create_sample
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.fitting.scoring.prior import OPERATOR_COSTS
from gpkit.operators.python import FIRST_CODE
from gpkit.operators.table import opcodes
from gpkit.search.evaluator import EVALUATION_MICROSECONDS
from gpkit.search.islands.breeding import SLOTS_PER_NICHE, Population, breed_offspring
from gpkit.search.islands.motifs import MAX_MOTIF_SIZE, Motifs, create_motifs
from gpkit.search.problem import Problem
from gpkit.search.transforms.standardization import AFFINE_HEAD, Standardization
from gpkit.trees.nodes import NODE, Tree, constant, variable
from gpkit.trees.primitives import Primitives, primitives_of

_KERNEL_TICKS = int(20_000 / TICK_MICROSECONDS)  # a kernel sees neither the clock nor Ctrl-C
_SCREENING_ROW_COUNT = 64
_SHAPE_HASH_COUNT = 2**13
_CONSTANT_WEIGHT, _CONSTANT_RANGE, _LEAF_PROBABILITY = 0.7, (-3, 3), 0.3
_EMIGRATION_LOSS_RATIO = 0.995  # of a niche's loss to what it last sent


@np.errstate(all="ignore")  # what float32 cannot hold is left to the solver
def create_samples(standardization: Standardization) -> tuple[Sample, Sample]:
    """Return the rows on which offspring are screened, and those on which they compete."""
    data, loss = standardization.problem.data, standardization.problem.loss
    screening = data.select_rows(slice(_SCREENING_ROW_COUNT))
    return create_sample(screening, loss, np.float32), create_sample(data, loss, np.float32)


@dataclass
class IslandState:
    """All that breeding reads and changes, except for the rows. It can go to another process."""

    population: Population
    primitives: Primitives
    motifs: Motifs
    motif_rate: float
    rng: np.random.Generator
    immigrants: list[Tree] = field(default_factory=list)
    granted_ticks: float = 0
    used_ticks: int = 0

    @property
    def is_budget_spent(self) -> bool:
        return self.used_ticks >= self.granted_ticks

    def grant_evaluations(self, evaluations: float) -> None:
        self.granted_ticks += evaluations * int(EVALUATION_MICROSECONDS / TICK_MICROSECONDS)

    def spend_budget(self, samples: tuple[Sample, Sample], deadline: float) -> None:
        max_size = self.population.trees.shape[1]
        workspace = create_fit_workspace(max_size)
        child = np.zeros(max_size + MAX_MOTIF_SIZE + len(AFFINE_HEAD), NODE)
        while not self.is_budget_spent and time.monotonic() < deadline:
            migrant = self.immigrants.pop() if self.immigrants else child[:0]
            child[: len(migrant)] = migrant
            remaining = math.ceil(self.granted_ticks - self.used_ticks)
            ticks = 1 if len(migrant) else min(remaining, _KERNEL_TICKS)
            workspace.ticks[0] = 0
            breeding = self.population, self.primitives, self.motifs, self.motif_rate
            breed_offspring(*breeding, *samples, workspace, child, len(migrant), ticks, self.rng)
            self.used_ticks += int(workspace.ticks[0])


def run_epoch(problem: Problem, noise: NoiseModel, state: IslandState) -> IslandState:
    """A worker's task: one island, from one barrier to the next."""
    state.spend_budget(create_samples(Standardization(problem.apply_noise_model(noise))), math.inf)
    return state


class Island:
    def __init__(
        self,
        standardization: Standardization,
        max_size: int,
        motif_rate: float,
        rng: np.random.Generator,
    ) -> None:
        head_size, niche_count = len(AFFINE_HEAD) * standardization.has_head, max_size // 2 + 3
        slot_count = niche_count * SLOTS_PER_NICHE
        population = Population(
            np.zeros((slot_count, max_size + head_size), NODE),
            np.zeros(slot_count, np.int64),
            np.full(slot_count, math.inf),
            np.full(slot_count, math.inf),
            np.full(slot_count, math.inf),
            np.zeros(_SHAPE_HASH_COUNT, np.uint16),
            head_size,
        )
        self.standardization, self.favoured_columns = standardization, list[int]()
        self._samples: tuple[Sample, Sample] | None = None
        self.emigrated_losses = np.full(niche_count, math.inf)
        motifs = create_motifs(standardization.problem.functions)
        motif_rate *= standardization.has_head
        self.state = IslandState(population, self._create_primitives(), motifs, motif_rate, rng)

    @property
    def population(self) -> Population:
        return self.state.population

    def favour_columns(self, columns: list[int]) -> None:
        """Give half of the variables' probability to these."""
        self.favoured_columns = columns
        self.state.primitives = self._create_primitives()

    def _create_primitives(self) -> Primitives:
        problem, favoured = self.standardization.original, self.favoured_columns
        codes, columns = opcodes(problem.functions), problem.varying_columns or [0]
        weights = [1 / len(columns) + (c in favoured) / (len(favoured) or 1) for c in columns]
        return primitives_of(
            codes,
            [*map(variable, columns), constant(0)],
            function_weights=[math.exp(-OPERATOR_COSTS[code]) for code in codes],
            terminal_weights=[*weights, _CONSTANT_WEIGHT],
            constant_range=_CONSTANT_RANGE,
            leaf_chance=_LEAF_PROBABILITY,
        )

    def restart(self, standardization: Standardization, keeps_front: bool) -> None:
        """Empty the population. With `keeps_front`, its best trees compete again."""
        population, old, self.standardization = (
            self.population,
            self.standardization,
            standardization,
        )
        keeps_front &= (old.units, old.shifts) == (standardization.units, standardization.shifts)
        self.state.immigrants = [self.get_tree(slot) for slot in self._find_front() if keeps_front]
        population.sizes[:] = population.shape_hashes[:] = 0
        population.losses[:] = population.screening_losses[:] = population.loss_ratios[:] = math.inf
        self.emigrated_losses[:], self._samples = math.inf, None

    def get_tree(self, slot: int) -> Tree:
        return self.population.trees[slot, : self.population.sizes[slot]].copy()

    def _find_front(self) -> list[int]:
        return np.flatnonzero(self.population.loss_ratios == 1).tolist()

    def can_breed_from(self, tree: Tree) -> bool:
        """Evolved trees call no Python, and end with a scale and an offset if there can be any."""
        has_head = np.array_equal(tree["op"][-len(AFFINE_HEAD) :], AFFINE_HEAD["op"])
        fits = len(tree) <= self.population.trees.shape[1]
        return (
            (has_head or not self.standardization.has_head)
            and fits
            and tree["op"].max() < FIRST_CODE
        )

    def step(self, allowance: Allowance) -> None:
        self.state.grant_evaluations(allowance.evaluations)
        self._samples = self._samples or create_samples(self.standardization)
        self.state.spend_budget(self._samples, allowance.deadline)

    def report(self) -> Report:
        evaluations = int(self.state.used_ticks * TICK_MICROSECONDS / EVALUATION_MICROSECONDS)
        return Report(
            evaluations, float(self.population.losses.min()) * self.standardization.loss_unit
        )

    def emigrants(self) -> list[FitResult]:
        """Trees on the front that improved since they last left, with unstandardized losses."""
        results = []
        for slot in self._find_front():
            loss, niche = float(self.population.losses[slot]), slot // SLOTS_PER_NICHE
            if loss < _EMIGRATION_LOSS_RATIO * self.emigrated_losses[niche]:
                self.emigrated_losses[niche] = loss
                results.append(
                    FitResult(self.get_tree(slot), loss * self.standardization.loss_unit)
                )
        return results

    def immigrate(self, migrants: list[Tree]) -> None:
        self.state.immigrants += filter(self.can_breed_from, migrants)
