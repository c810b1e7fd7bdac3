"""The best distinct individuals that a run has evaluated."""

import math
from bisect import insort
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from gpkit.evolve.stopping import whole_number


@dataclass(frozen=True)
class Member[Individual]:
    cost: float
    key: Hashable
    individual: Individual


class HallOfFame[Individual]:
    """Holds up to `capacity` members, lowest cost first. Of equal costs, the earlier is first.

    Individuals with equal keys are one member, with the lowest cost seen. NaN is never admitted.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = whole_number("hall_of_fame", capacity, least=0)
        self.members: list[Member[Individual]] = []
        self._members_by_key: dict[Hashable, Member[Individual]] = {}

    @property
    def individuals(self) -> list[Individual]:
        return [member.individual for member in self.members]

    def update(
        self,
        costs: np.ndarray,
        get_key: Callable[[int], Hashable],
        get_individual: Callable[[int], Individual],
    ) -> None:
        """Offer a batch. The functions take an index into `costs`, and run only for contenders."""
        if not self.capacity:
            return
        for index in np.argsort(costs, kind="stable").tolist():
            cost = float(costs[index])
            is_full = len(self.members) == self.capacity
            if math.isnan(cost) or (is_full and cost >= self.members[-1].cost):
                break
            key = get_key(index)
            previous = self._members_by_key.get(key)
            if previous is not None and previous.cost <= cost:
                continue
            if previous is not None:
                self.members = [member for member in self.members if member is not previous]
            elif is_full:
                del self._members_by_key[self.members.pop().key]
            self._members_by_key[key] = Member(cost, key, get_individual(index))
            insort(self.members, self._members_by_key[key], key=lambda member: member.cost)
