"""Run each kernel once, so that no time limit has to cover compiling or loading it."""

from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from gpkit.evolve.stopping import Allowance
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedOptimizer
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.operators.table import DEFAULT_FUNCTIONS
from gpkit.search.annealing.tasks import MIN_ROW_COUNT, ChainTask, run_chain
from gpkit.search.engine import IslandModel
from gpkit.search.problem import Problem
from gpkit.search.relations.tasks import ScanTask, run_scan
from gpkit.search.settings import Settings
from gpkit.trees.nodes import constant, tree_of

_TRIAL_SETTINGS = Settings(DEFAULT_FUNCTIONS, 5, Loss())


def _create_trial_problem() -> Problem:
    x = np.arange(1.0, MIN_ROW_COUNT + 1)
    return _TRIAL_SETTINGS.create_problem(Dataset(x[:, None], x * x, np.ones(len(x))))


@cache
def load_kernels() -> ThreadpoolController:
    """Load those that every search needs."""
    engine = IslandModel(_create_trial_problem(), _TRIAL_SETTINGS, np.random.default_rng(0), 1)
    engine.islands[0].step(Allowance(1))
    engine.solver.evaluator.compute_jacobian(engine.solver.evaluator.null_model.tree)
    return ThreadpoolController()


@cache
def load_annealing_kernel() -> None:
    run_chain(_create_trial_problem(), ChainTask(0, tree_of([constant(0.0)]), "u", [0]), 0)


@cache
def load_scan_kernels() -> None:
    problem = _create_trial_problem()
    y = np.random.default_rng(0).random(len(problem.data))  # no relation ends this scan early
    run_scan(replace(problem, data=replace(problem.data, y=y)), ScanTask(0, [0], [], 0))


@cache
def load_group_kernel() -> None:
    """Standard models are fitted with it too."""
    data, tree = _create_trial_problem().data, tree_of([constant(1.0)])
    optimizer = GroupedOptimizer(data, np.zeros(len(data), np.intp), Loss())
    with np.errstate(all="ignore"):
        optimizer.fit(tree, ParameterMap.create_identity(tree))


def load_worker_kernels() -> None:
    load_kernels()
    load_annealing_kernel()
    load_scan_kernels()
