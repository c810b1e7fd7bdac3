"""Problems for benchmarks/ga.py. Each cost takes a batch of candidates, and lower is better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpkit import ga


@dataclass(frozen=True)
class Problem:
    name: str
    space: ga.Space
    cost: Callable[[np.ndarray], np.ndarray]
    budget: int = 20_000


def traps(order, blocks, shuffled=False):
    """Points short of the optimum. In each block all ones is best, but fewer ones lead higher."""
    length = order * blocks
    places = np.random.default_rng(0).permutation(length) if shuffled else np.arange(length)

    def cost(x):
        ones = x[:, places].reshape(len(x), blocks, order).sum(axis=2)
        return length - np.where(ones == order, order, order - 1 - ones).sum(axis=1)

    return Problem(f"{blocks} {'shuffled ' * shuffled}traps of {order}", ga.Bits(length), cost)


def knapsack(items, seed=0):
    """Value short of the optimum, which dynamic programming finds. Overfull is worthless."""
    rng = np.random.default_rng(seed)
    weights, values = rng.integers(1, 100, (2, items))
    capacity = weights.sum() // 2
    best = np.zeros(capacity + 1)
    for weight, value in zip(weights, values, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)

    def cost(x):
        excess = x @ weights - capacity
        return best[-1] - np.where(excess > 0, -excess, x @ values)

    return Problem(f"knapsack of {items}", ga.Bits(items), cost)


def rastrigin(length):
    """Shifted, so that the middle of the range is nothing special."""
    centre = np.random.default_rng(0).uniform(-2, 2, length)

    def cost(x):
        return compute_rastrigin(x - centre)

    return Problem(f"Rastrigin in {length}", ga.Reals([(-5.12, 5.12)] * length), cost)


def tour(cities, seed=0):
    points = np.random.default_rng(seed).random((cities, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)

    def cost(x):
        return distances[x, np.roll(x, 1, axis=1)].sum(axis=1)

    return Problem(f"tour of {cities}", ga.Permutations(cities), cost)


def max_sat(length):
    """Unsatisfied clauses of a random 3-SAT formula at the hard ratio."""
    rng = np.random.default_rng(1)
    variables = rng.integers(length, size=(3, int(4.3 * length)))
    signs = rng.integers(2, size=variables.shape)

    def cost(x):
        return (x.astype(bool)[:, variables] != signs.astype(bool)).all(axis=1).sum(axis=1)

    return Problem(f"3-SAT of {length}", ga.Bits(length), cost)


def nk_landscape(length, k):
    rng = np.random.default_rng(2)
    table = rng.random((length, 2 ** (k + 1)))
    links = np.column_stack([np.arange(length), rng.integers(length, size=(length, k))])

    def cost(x):
        return table[np.arange(length), x[:, links] @ 2 ** np.arange(k + 1)].sum(axis=1)

    return Problem(f"NK of {length}, K = {k}", ga.Bits(length), cost)


def one_max(length):
    return Problem(f"OneMax of {length}", ga.Bits(length), lambda x: length - x.sum(axis=1))


def rosenbrock(length):
    def cost(x):
        return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)

    return Problem(f"Rosenbrock in {length}", ga.Reals([(-5, 10)] * length), cost)


def compute_ackley(z):
    bowl, ripple = np.sqrt((z**2).mean(axis=1)), np.cos(2 * np.pi * z).mean(axis=1)
    return 20 + np.e - 20 * np.exp(-0.2 * bowl) - np.exp(ripple)


def compute_ellipsoid(z):
    return z**2 @ np.geomspace(1, 1e6, z.shape[1])


def compute_rastrigin(z):
    return (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=1)


def create_rotated_problem(name, length):
    function, bound, max_shift = {
        "Ackley": (compute_ackley, 32, 9),
        "ellipsoid": (compute_ellipsoid, 5, 3),
        "Rastrigin": (compute_rastrigin, 5.12, 2),
    }[name]
    rng = np.random.default_rng(3)
    rotation = np.linalg.qr(rng.normal(size=(length, length)))[0]
    centre = rng.uniform(-max_shift, max_shift, length)
    space = ga.Reals([(-bound, bound)] * length)
    return Problem(
        f"rotated {name} in {length}", space, lambda x: function((x - centre) @ rotation)
    )


def schwefel(length):
    def cost(x):
        return (418.9828872724338 - x * np.sin(np.sqrt(abs(x)))).sum(axis=1)

    return Problem(f"Schwefel in {length}", ga.Reals([(-500, 500)] * length), cost)


def integer_least_squares(length):
    rng = np.random.default_rng(4)
    matrix, answer = rng.normal(size=(length, 2 * length)), rng.integers(-40, 40, length)

    def cost(x):
        return (((x - answer) @ matrix) ** 2).sum(axis=1)

    return Problem(f"integer least squares in {length}", ga.Integers([(-50, 50)] * length), cost)


def colouring(nodes):
    """Edges of a random graph whose ends have the same one of four colours."""
    ends = np.argwhere(np.triu(np.random.default_rng(5).random((nodes, nodes)) < 9 / nodes, 1)).T

    def cost(x):
        return (x[:, ends[0]] == x[:, ends[1]]).sum(axis=1)

    return Problem(f"colouring of {nodes}", ga.Integers([(0, 3)] * nodes), cost)


def assignment(length):
    """A quadratic assignment: positions matter, not neighbours."""
    flows, distances = np.random.default_rng(6).integers(10, size=(2, length, length))

    def cost(x):
        return (flows * distances[x[:, :, None], x[:, None]]).sum(axis=(1, 2))

    return Problem(f"assignment of {length}", ga.Permutations(length), cost)


def tardiness(jobs):
    """Weighted lateness of jobs on one machine: order matters."""
    rng = np.random.default_rng(7)
    durations, weights = rng.integers(1, 100, jobs), rng.integers(1, 10, jobs)
    due = rng.uniform(0.1, 0.7, jobs) * durations.sum()

    def cost(x):
        return (weights[x] * np.maximum(0, durations[x].cumsum(axis=1) - due[x])).sum(axis=1)

    return Problem(f"schedule of {jobs}", ga.Permutations(jobs), cost)


AGAINST_PEERS = [traps(4, 15), traps(5, 20), knapsack(100), tour(50)]
SEPARABLE = [rastrigin(10), rastrigin(30)]
OTHERS = [
    one_max(500),
    max_sat(100),
    nk_landscape(60, 3),
    traps(4, 10, shuffled=True),
    rosenbrock(10),
    create_rotated_problem("Ackley", 20),
    schwefel(20),
    integer_least_squares(15),
    colouring(60),
    assignment(20),
    tardiness(40),
]
