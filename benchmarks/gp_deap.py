"""DEAP's side of classic.py and gp_typed.py, with gpkit's default rates and tournament size.

Both loops evaluate all cases at once and skip `compile` for the main branch. `run_ea_simple` is
DEAP's own loop. `run_tuned_loop` keeps DEAP's trees, operators and selection, but never calls
`deepcopy`, has no `Fitness` objects, and compiles each ADF body once.
"""

import operator
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from deap import algorithms, base, creator, gp, tools

MAX_HEIGHT = 16  # DEAP counts edges, so this is a depth of 17
CROSSOVER_RATE, MUTATION_RATE, LEAF_CHANCE, TOURNAMENT_SIZE = 0.9, 0.1, 0.1, 7

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Tree", gp.PrimitiveTree, fitness=creator.Error)


@dataclass(slots=True)
class Individual:
    branches: list[gp.PrimitiveTree]  # shared with relatives, and copied before a change
    error: float | None = None
    fitness: float = 0.0


def evaluate_tree(tree: gp.PrimitiveTree, meanings: dict[str, Any]) -> Any:
    stack: list[Any] = []
    for node in reversed(tree):
        if node.arity == 2:
            stack.append(meanings[node.name](stack.pop(), stack.pop()))
        elif node.arity:
            stack[-node.arity :] = [meanings[node.name](*stack[: -node.arity - 1 : -1])]
        else:
            stack.append(meanings.get(node.name, node.value))
    return stack[0]


def evaluate_branches(
    branches: Sequence[gp.PrimitiveTree], sets: Sequence[Any], meanings: dict[str, Any]
) -> Any:
    names: list[str] = []
    for body, primitives in zip(branches[:-1], sets, strict=False):
        if not hasattr(body, "bind"):
            source = f"lambda {', '.join(names)}: lambda {', '.join(primitives.arguments)}: {body}"
            body.bind = eval(source, primitives.context)
        meanings[primitives.name] = body.bind(*(meanings[name] for name in names))
        names.append(primitives.name)
    return evaluate_tree(branches[-1], meanings)


def pick_branch(individual: Individual) -> int:
    """In proportion to size, as when a point is drawn from the whole program."""
    if len(individual.branches) == 1:
        return 0
    return random.choices(range(len(individual.branches)), [*map(len, individual.branches)])[0]


def replace_branch(parent: Individual, index: int, tree: gp.PrimitiveTree) -> Individual:
    if len(tree) > MAX_HEIGHT and tree.height > MAX_HEIGHT:
        return parent
    return Individual([*parent.branches[:index], tree, *parent.branches[index + 1 :]])


def grow_subtree(pset: Any, type_: Any) -> list[Any]:
    return gp.genGrow(pset, 0, 3, type_)


def run_ea_simple(
    sets: Sequence[Any],
    inputs: Sequence[Any],
    compute_error: Callable[[Any], float],
    population_size: int,
    generation_count: int,
    seed: int,
) -> tuple[float, float]:
    """Return the lowest error and the mean size. `sets` has one set, so there are no ADFs."""
    random.seed(seed)
    (primitives,) = sets
    meanings = primitives.context | dict(zip(primitives.arguments, inputs, strict=True))
    limit_height = gp.staticLimit(operator.attrgetter("height"), MAX_HEIGHT)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda tree: (compute_error(evaluate_tree(tree, meanings)),))
    toolbox.register("select", tools.selTournament, tournsize=TOURNAMENT_SIZE)
    toolbox.register("mate", limit_height(gp.cxOnePointLeafBiased), termpb=LEAF_CHANCE)
    toolbox.register("mutate", limit_height(gp.mutUniform), expr=grow_subtree, pset=primitives)
    population = [creator.Tree(gp.genHalfAndHalf(primitives, 1, 5)) for _ in range(population_size)]
    best, sizes = tools.HallOfFame(1), tools.Statistics(len)
    sizes.register("total", sum)
    rates = CROSSOVER_RATE, MUTATION_RATE
    _, log = algorithms.eaSimple(
        population, toolbox, *rates, generation_count - 1, sizes, best, False
    )
    return best[0].fitness.values[0], sum(log.select("total")) / (
        population_size * generation_count
    )


def run_tuned_loop(
    sets: Sequence[Any],
    inputs: Sequence[Any],
    compute_error: Callable[[Any], float],
    population_size: int,
    generation_count: int,
    seed: int,
) -> tuple[float, float]:
    """Return the lowest error and the mean size. `sets` has one set for each branch."""
    random.seed(seed)
    meanings = sets[-1].context | dict(zip(sets[-1].arguments, inputs, strict=True))
    population = [
        Individual([gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 1, 5)) for primitives in sets])
        for _ in range(population_size)
    ]
    best_error, node_count = float("inf"), 0
    for generation in range(generation_count):
        if generation:
            population = breed_population(population, sets)
        for individual in population:
            node_count += sum(map(len, individual.branches))
            if individual.error is None:
                error = compute_error(evaluate_branches(individual.branches, sets, meanings))
                individual.error = error if error == error else float("inf")
                individual.fitness, best_error = (
                    -individual.error,
                    min(best_error, individual.error),
                )
    return best_error, node_count / (population_size * generation_count)


def breed_population(parents: list[Individual], sets: Sequence[Any]) -> list[Individual]:
    children = tools.selTournament(parents, len(parents), tournsize=TOURNAMENT_SIZE)
    for k in range(1, len(children), 2):
        if random.random() < CROSSOVER_RATE:
            index, couple = pick_branch(children[k]), children[k - 1 : k + 1]
            copies = [gp.PrimitiveTree(parent.branches[index]) for parent in couple]
            trees = gp.cxOnePointLeafBiased(*copies, termpb=LEAF_CHANCE)
            children[k - 1] = replace_branch(couple[0], index, trees[0])
            children[k] = replace_branch(couple[1], index, trees[1])
    for k, child in enumerate(children):
        if random.random() < MUTATION_RATE:
            index = pick_branch(child)
            (tree,) = gp.mutUniform(
                gp.PrimitiveTree(child.branches[index]), grow_subtree, sets[index]
            )
            children[k] = replace_branch(child, index, tree)
    return children
