import json
import pickle
from functools import partial

import numpy as np
import pytest

from gpkit import ga
from gpkit.ga import checkpoint

pytestmark = pytest.mark.filterwarnings("error")

BITS, REALS = ga.Bits(80), ga.Reals([(-2, 2)] * 3)


def compute_valley(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


RUNS = {
    **{model: (np.sum, BITS, {"model": model, "hall_of_fame": 3}) for model in ga.MODELS},
    **{model: (compute_valley, REALS, {"model": model}) for model in ga.NUMERIC_MODELS},
    "default": (compute_valley, REALS, {}),
    "generations": (compute_valley, REALS, {"max_generations": 30, "population_size": 10}),
    "constraints": (compute_valley, REALS, {"constraints": lambda x: x - 0.5}),
    "objectives": (lambda x: (x @ x, compute_valley(x)), REALS, {"n_objectives": 2}),
    "no cache": (np.sum, BITS, {"cache": False}),
}


def count_calls(function, fail_at=None):
    def counted(x):
        if counted.count == fail_at:
            raise ZeroDivisionError
        counted.count += 1
        return function(x)

    counted.count = 0
    return counted


def describe(result):
    arrays = (result.x, result.fun, result.population, result.history.mean, result.history.nfev)
    hall = [x.tolist() for x, _ in result.hall_of_fame]
    return [np.asarray(array).tobytes() for array in arrays], hall, result.reason


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.ckpt"


@pytest.mark.parametrize("name", RUNS)
def test_a_run_that_fails_twice_equals_a_straight_run(name, path):
    function, space, options = RUNS[name]
    solve = partial(ga.minimize, space=space, max_evaluations=300, random_state=0, **options)
    straight = solve(function)
    for fail_at in (73, 180):  # the second is within any local search
        with pytest.raises(ZeroDivisionError):
            solve(count_calls(function, fail_at), checkpoint=path, resume=True)
    counted = count_calls(function)
    assert describe(solve(counted, checkpoint=path, resume=True)) == describe(straight)
    assert counted.count == straight.nfev - 73 - 180


@pytest.mark.parametrize(
    ("limit", "first", "second", "options"),
    [
        ("max_generations", 3, 8, {"model": "adaptive"}),
        ("max_evaluations", 101, 400, {"budget": 400}),
        ("stagnation", 1, 4, {"population_size": 10}),
    ],
)
def test_a_higher_limit_extends_a_run(limit, first, second, options, path):
    solve = partial(ga.minimize, compute_valley, REALS, random_state=0, **options)
    solve(checkpoint=path, **{limit: first})
    resumed = solve(checkpoint=path, resume=True, **{limit: second})
    assert describe(resumed) == describe(solve(**{limit: second}))


def test_an_unseeded_run_resumes_and_its_callback_sees_only_new_generations(path):
    solve = partial(ga.minimize, np.sum, BITS, checkpoint=path, resume=True, population_size=10)
    first, counts = solve(max_evaluations=50), []
    second = solve(max_evaluations=200, callback=lambda generation: counts.append(generation.nfev))
    assert second.history.mean[:4].tolist() == first.history.mean[:4].tolist()
    assert counts == [count for count in second.history.nfev if count > 50]


def test_the_file_is_written_during_the_run(path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    copy = path.with_suffix(".copy")
    solve = partial(ga.minimize, np.sum, BITS, max_evaluations=100, random_state=0)
    straight = solve(checkpoint=path, callback=lambda _: None if copy.exists() else path.copy(copy))
    assert 0 < checkpoint.Checkpoint(copy, resume=True).loaded_count < 100
    assert describe(solve(checkpoint=copy, resume=True)) == describe(straight)


def test_another_run_is_refused_and_the_file_is_kept(path):
    solve = partial(ga.minimize, np.sum, checkpoint=path, max_evaluations=100, random_state=0)
    first, content = solve(BITS), path.read_bytes()
    with pytest.raises(FileExistsError, match="resume=True"):
        solve(BITS)
    with pytest.raises(ga.CheckpointError, match="space=Bits of length 80"):
        solve(ga.Bits(81), resume=True)
    with pytest.raises(ga.CheckpointError, match="differs") as caught:
        solve(BITS, resume=True, selection="rank")
    assert np.array_equal(caught.value.population[0], first.x)
    assert solve(BITS, resume=True, max_evaluations=20).nfev == 20
    assert path.read_bytes() == content


def test_a_bad_file_or_path_is_refused_before_any_evaluation(path):
    ga.minimize(np.sum, BITS, checkpoint=path, max_evaluations=20)
    solve = partial(ga.minimize, lambda x: pytest.fail("evaluated"), BITS, resume=True)
    content = path.read_bytes()
    for damaged in (b"", content[:-40], content[:200] + b"x" + content[201:], pickle.dumps({})):
        path.write_bytes(damaged)
        with pytest.raises(ga.CheckpointError, match="damaged"):
            solve(checkpoint=path)
    newer = json.dumps({"format": checkpoint.FORMAT_NAME, "version": 99})
    for header, message in ((newer, "version 99"), (np.array(newer, dtype=object), "damaged")):
        with path.open("wb") as stream:
            np.savez(stream, header=header)
        with pytest.raises(ga.CheckpointError, match=message):
            solve(checkpoint=path)
    with pytest.raises(FileNotFoundError):
        solve(checkpoint=path.parent / "missing" / "run.ckpt")
