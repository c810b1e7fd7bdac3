"""Score a population in batches, on several workers, until a deadline."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, takewhile

import numpy as np
lazy from joblib import Parallel, delayed

from gpkit.gp.population import Population
from gpkit.gp.scoring import Scorer, Scores


def score_in_time(
    scorer: Scorer, population: Population, workers: int, deadline: float
) -> list[Scores]:
    """The scores of the leading trees: all of them if there is time, and at least one batch."""
    batches = list(_batches(population, scorer.batch_nodes, workers))
    tasks = [(scorer, batch, deadline if k else math.inf) for k, batch in enumerate(batches)]
    if workers == 1 or len(tasks) <= 1:
        parts = [_score(*task) for task in tasks]
    elif scorer.compiled:
        with ThreadPoolExecutor(workers) as pool:
            parts = list(pool.map(_score, *zip(*tasks, strict=True)))
    else:
        parts = Parallel(workers)(delayed(_score)(*task) for task in tasks)
    return [part for part in takewhile(bool, parts) if part]


def _batches(population: Population, most_nodes: int, workers: int) -> Iterator[Population]:
    starts = population.starts
    count = -(-starts[-1] // (most_nodes * workers)) * workers
    if count == 1:
        yield population
        return
    edges = np.unique(np.searchsorted(starts, np.linspace(0, starts[-1], count + 1)))
    for first, last in pairwise(edges):
        nodes = population.nodes[starts[first] : starts[last]]
        yield Population(nodes, starts[first : last + 1] - starts[first])


def _score(scorer: Scorer, batch: Population, deadline: float) -> Scores | None:
    return scorer(batch) if time.monotonic() < deadline else None
