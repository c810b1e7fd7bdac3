import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpkit import SymbolicRegressor, load

CHECKPOINT = Path("c.json")


def stopped(how):
    """Start an endless search in another process, and signal it once it has a checkpoint."""
    flags = "oscillator.csv --json -j 1 --max-time 600 --checkpoint c.json --out m.json"
    with subprocess.Popen(
        [sys.executable, "-m", "gpkit", "fit", *flags.split()],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as child:
        try:
            while not CHECKPOINT.exists() and child.poll() is None:
                time.sleep(0.02)
            child.send_signal(how)
            return child.communicate(timeout=120)[0], child.returncode
        finally:
            child.kill()


def test_ctrl_c_prints_and_saves_the_best_so_far(gpkit):
    out, status = stopped(signal.SIGINT)
    result = json.loads(out)
    assert (status, result["stop_reason"]) == (130, "interrupted")
    assert result["formula"] == str(load("m.json").expression()) == str(load("c.json").expression())


def test_a_killed_search_resumes_to_the_result_of_a_straight_run(gpkit):
    assert stopped(signal.SIGKILL) == (b"", -signal.SIGKILL)
    assert "had not ended" in gpkit("show c.json").out
    budget = f"--json --max-evaluations {load(CHECKPOINT).n_evaluations_ + 30_000}"
    resumed = gpkit(f"fit oscillator.csv --checkpoint c.json --resume {budget}").json
    assert resumed == gpkit(f"fit oscillator.csv {budget}").json


def test_resuming_keeps_the_settings_and_refuses_other_data(gpkit):
    gpkit("fit enzyme.csv --checkpoint c.json --max-evaluations 3000 --functions add,mul,div")
    first = load(CHECKPOINT)
    assert gpkit("fit enzyme.csv --resume c.json").status == 0
    second, saved = load(CHECKPOINT), CHECKPOINT.read_bytes()
    assert second.n_evaluations_ > first.n_evaluations_ and second.functions == first.functions
    Path("other.csv").write_text(Path("enzyme.csv").read_text().replace("0.4804", "0.4805"))
    assert "other data" in gpkit("fit other.csv --resume c.json").error
    assert CHECKPOINT.read_bytes() == saved


@pytest.fixture
def default_sigint_handler():
    """A background job inherits SIGINT as ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("default_sigint_handler")
def test_ctrl_c_after_the_search_does_not_lose_it(gpkit, monkeypatch):
    def save(model, path, save=SymbolicRegressor.save):
        signal.raise_signal(signal.SIGINT)
        save(model, path)

    monkeypatch.setattr(SymbolicRegressor, "save", save)
    assert "rate = " in gpkit("fit enzyme.csv --max-evaluations 100 -o m.json").out
    assert load("m.json").front_
