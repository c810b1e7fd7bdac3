"""The standard GAs of DEAP, pymoo and PyGAD, behind one signature.

Each takes a space, a cost of a batch, a budget of evaluations, a seed, a population size and a
crossover. They may overrun the budget; `Meter` ignores what comes after it.
"""

import logging
import random

import numpy as np
import pygad
from deap import algorithms, base, creator, tools
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
from pymoo.optimize import minimize

from gpkit import ga

creator.create("Cost", base.Fitness, weights=(-1.0,))
creator.create("Individual", list, fitness=creator.Cost)


class Meter:
    """Wraps a cost of a batch, and records the best within the budget."""

    def __init__(self, cost, budget):
        self.cost, self.budget, self.evaluations, self.best = cost, budget, 0, np.inf

    def __call__(self, batch):
        costs = self.cost(np.asarray(batch))
        self.best = np.min(
            costs[: max(0, self.budget - self.evaluations)].astype(float), initial=self.best
        )
        self.evaluations += len(costs)
        return costs


def run_deap(space, cost, budget, seed, size, crossover):
    """DEAP's simple GA with tournaments of 3 and one elite."""
    random.seed(seed)
    chance = 1 / space.length
    box = {"low": list(space.low), "up": list(space.high), "eta": 20}
    toolbox = base.Toolbox()
    toolbox.register("clone", creator.Individual)  # much faster than its default, a deep copy
    mates = {
        "two_point": (tools.cxTwoPoint, {}),
        "uniform": (tools.cxUniform, {"indpb": 0.5}),
        "sbx": (tools.cxSimulatedBinaryBounded, box),
        "ox": (tools.cxOrdered, {}),
    }
    toolbox.register("mate", mates[crossover][0], **mates[crossover][1])
    if isinstance(space, ga.Bits):
        toolbox.register("mutate", tools.mutFlipBit, indpb=chance)
    elif isinstance(space, ga.Reals):
        toolbox.register("mutate", tools.mutPolynomialBounded, indpb=chance, **box)
    else:
        toolbox.register("mutate", tools.mutInversion)
    genomes = space.sample(size, np.random.default_rng(seed)).tolist()
    population, children = [], [creator.Individual(genome) for genome in genomes]
    while True:
        for child, value in zip(children, cost(children), strict=True):
            child.fitness.values = (float(value),)
        budget -= len(children)
        if budget <= 0:
            return
        population = [*tools.selBest(population, 1), *children]
        children = algorithms.varAnd(tools.selTournament(population, size, 3), toolbox, 0.7, 0.5)


def run_pymoo(space, cost, budget, seed, size, crossover, unique=True):
    """pymoo's GA, in which the best of parents and children survive."""

    class Wrapped(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"] = np.asarray(cost(x), dtype=float)

    mates = {
        "two_point": TwoPointCrossover,
        "uniform": UniformCrossover,
        "sbx": SBX,
        "ox": OrderCrossover,
    }
    operators = {"crossover": mates[crossover]()}
    if isinstance(space, ga.Bits):
        operators |= {"sampling": BinaryRandomSampling(), "mutation": BitflipMutation()}
    elif isinstance(space, ga.Permutations):
        operators |= {"sampling": PermutationRandomSampling(), "mutation": InversionMutation()}
    problem = Wrapped(n_var=space.length, n_obj=1, xl=space.low, xu=space.high)
    algorithm = GA(pop_size=size, eliminate_duplicates=unique, **operators)
    minimize(problem, algorithm, ("n_eval", budget), seed=seed)


def run_pygad(space, cost, budget, seed, size, crossover):
    """PyGAD with tournaments of 3 and one elite. It has no crossover for permutations."""
    spent = 0

    def fitness(_, batch, __):
        nonlocal spent
        spent += len(batch)
        return -np.asarray(cost(batch), dtype=float)

    def flip(children, _):  # it has no bit flip of its own
        return children ^ (np.random.random(children.shape) < 1 / space.length)

    if isinstance(space, ga.Bits):
        operators = {"gene_type": int, "mutation_type": flip}
    elif isinstance(space, ga.Reals):
        operators = {"mutation_type": "random", "mutation_num_genes": 1}
    else:
        operators = {"gene_type": int, "mutation_type": "inversion"}
    pygad.GA(
        num_generations=budget,
        num_parents_mating=size,
        initial_population=space.sample(size, np.random.default_rng(seed)).tolist(),
        fitness_func=fitness,
        fitness_batch_size=size,
        parent_selection_type="tournament",
        crossover_type={"two_point": "two_points", "uniform": "uniform"}.get(crossover),
        on_generation=lambda _: "stop" if spent >= budget else None,
        random_seed=seed,
        suppress_warnings=True,
        logger=logging.getLogger("pygad"),
        **operators,
    ).run()


PEERS = {"DEAP": run_deap, "pymoo": run_pymoo, "PyGAD": run_pygad}
