import math
import signal
import threading
from functools import partial

import numpy as np
import pytest

from gpkit.evolve.islands import call_in_threads, migrate, resolve_n_jobs
from gpkit.evolve.loop import Report, run
from gpkit.evolve.stopping import Stop


class Countdown:
    """Spends up to 10 evaluations a step, and lowers its cost by 1 until it reaches 0."""

    def __init__(self, name=0, during_step=None):
        self.name, self.during_step = name, during_step
        self.evaluations, self.cost, self.guests = 0, 5, []

    def step(self, allowance):
        if self.during_step:
            self.during_step()
        self.evaluations += min(10, allowance.evaluations)
        self.cost = max(0, self.cost - 1)

    def report(self):
        return Report(self.evaluations, self.cost)

    def emigrants(self):
        return self.name

    def immigrate(self, migrants):
        self.guests.append(migrants)


@pytest.mark.parametrize(
    ("limit", "value", "steps"),
    [
        ("max_evaluations", 25, 3),
        ("max_steps", 2, 2),
        ("target", 1, 4),
        ("stagnation", 2, 7),
        ("max_time", 1e-12, 1),
    ],
)
def test_each_limit_ends_the_run(limit, value, steps):
    outcome = run(Countdown(), Stop(**{limit: value}))
    assert (outcome.reason, len(outcome.history)) == (limit, steps)


def test_a_callback_or_the_engine_can_end_the_run():
    assert run(Countdown(), Stop(), lambda report: report.best == 3).reason == "callback"
    engine = Countdown()
    engine.report = lambda: Report(0, 0.0, finished="exact fit")
    assert run(engine, Stop()).reason == "exact fit"


@pytest.mark.parametrize(
    "limit",
    [
        {"max_evaluations": 0},
        {"max_evaluations": 1.5},
        {"max_steps": True},
        {"max_time": -1},
        {"max_time": "1"},
        {"target": math.nan},
    ],
)
def test_bad_limits_are_refused(limit):
    with pytest.raises(ValueError, match=next(iter(limit))):
        Stop(**limit)


@pytest.mark.parametrize(("presses", "finished_steps"), [(1, 1), (2, 0)])
def test_ctrl_c_waits_for_the_step_unless_repeated(presses, finished_steps):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        engine = Countdown(
            during_step=lambda: [signal.raise_signal(signal.SIGINT) for _ in range(presses)]
        )
        outcome = run(engine, Stop(max_steps=3))
        assert (outcome.reason, len(outcome.history)) == ("interrupted", finished_steps)
        outer = Countdown(during_step=lambda: run(engine, Stop(max_steps=3)))
        assert run(outer, Stop(max_steps=3)).reason == "interrupted"
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)


def test_ring_migration_sends_to_the_next_island():
    islands = [Countdown(index) for index in range(3)]
    migrate(islands, "ring", np.random.default_rng(0))
    assert [island.guests for island in islands] == [[2], [0], [1]]


def test_random_migration_reaches_every_other_island():
    islands, rng = [Countdown(index) for index in range(3)], np.random.default_rng(0)
    for _ in range(20):
        migrate(islands, "random", rng)
    assert set(islands[0].guests) == {1, 2}


@pytest.mark.parametrize("thread_count", [1, 3])
def test_call_in_threads_keeps_the_order_and_leaves_no_thread(thread_count):
    active_count = threading.active_count()
    assert call_in_threads([partial(pow, 2, k) for k in range(5)], thread_count) == [1, 2, 4, 8, 16]
    assert threading.active_count() == active_count


def test_n_jobs():
    assert resolve_n_jobs(3) == 3
    assert resolve_n_jobs(None) == resolve_n_jobs(-1) >= resolve_n_jobs(-1000) == 1
    with pytest.raises(ValueError, match="n_jobs"):
        resolve_n_jobs(0)
