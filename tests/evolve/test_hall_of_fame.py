import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpkit.evolve.hall_of_fame import HallOfFame

ENTRIES = st.tuples(st.sampled_from("abcdef"), st.sampled_from([0, 1, 2, 3, math.inf, math.nan]))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 4), st.lists(st.lists(ENTRIES, max_size=6), max_size=4))
def test_members_are_the_best_distinct_individuals(capacity, batches):
    hall, lowest = HallOfFame(capacity), {}
    for batch in batches:
        keys = [key for key, _ in batch]
        hall.update(np.array([cost for _, cost in batch]), keys.__getitem__, keys.__getitem__)
        for key, cost in batch:
            if not math.isnan(cost):
                lowest[key] = min(cost, lowest.get(key, math.inf))
    assert [member.cost for member in hall.members] == sorted(lowest.values())[:capacity]
    assert len(set(hall.individuals)) == len(hall.members)
    assert all(lowest[member.individual] == member.cost for member in hall.members)
