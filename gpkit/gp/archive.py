"""The individuals that a run keeps from all its generations: the front and the hall of fame."""

from collections.abc import Sequence

import numpy as np

from gpkit.evolve.hall_of_fame import HallOfFame
from gpkit.gp.breeding import leaders
from gpkit.gp.individual import Individual
from gpkit.gp.objectives import select_front
from gpkit.gp.population import Integers
from gpkit.gp.result import Generation, undominated
from gpkit.gp.state import stack_costs


class _Candidates:
    """The members so far, followed by a new generation."""

    def __init__(self, members: Sequence[Individual], generation: Generation) -> None:
        self.members, self.generation = members, generation
        self.standardized = np.append([m.standardized for m in members], generation.standardized)
        self.sizes = np.append(np.array([m.program.size for m in members], int), generation.sizes)

    def __getitem__(self, index: int) -> Individual:
        count = len(self.members)
        return self.members[index] if index < count else self.generation[index - count]

    def take(self, indices: Integers) -> list[Individual]:
        return [self[index] for index in indices.tolist()]


def update_front(
    front: Sequence[Individual], generation: Generation, includes_size: bool, capacity: int
) -> list[Individual]:
    """Return the new front, with the best individual last."""
    candidates = _Candidates(front, generation)
    if not generation.objectives.size:
        return candidates.take(undominated(candidates.standardized, candidates.sizes))
    objectives = np.vstack([*(member.objectives for member in front), generation.objectives])
    costs = stack_costs(candidates.standardized, objectives, candidates.sizes, includes_size)
    return candidates.take(select_front(costs, capacity))


def update_hall_of_fame(
    members: Sequence[Individual], generation: Generation, capacity: int
) -> list[Individual]:
    """Return the best distinct programs in order, the smaller of equals first."""
    if not capacity:
        return []
    candidates = _Candidates(members, generation)
    order = leaders(candidates.standardized, candidates.sizes, len(candidates.sizes))
    hall_of_fame = HallOfFame[Individual](capacity)
    hall_of_fame.update(
        candidates.standardized[order],
        lambda k: candidates[order[k]].program,
        lambda k: candidates[order[k]],
    )
    return hall_of_fame.individuals
