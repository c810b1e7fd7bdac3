"""Time whole `gpkit` commands, from the shell's point of view: python benchmarks/startup.py

The first fit runs with an empty cache of compiled code, which the later ones then use. The
commands that read a model take turns with `python -c "import numpy"`, their unit of time.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
GPKIT, BASELINE = ("-m", "gpkit"), ("-c", "import numpy")
FIT = ("fit", "datasets/planets.csv")

type Times = dict[str, float]


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_commands(commands: list[tuple[str, ...]], repeats: int, **variables: str) -> list[Times]:
    """The median seconds of each Python command, on the clock and on the CPU."""
    samples: list[list[tuple[float, float]]] = [[] for _ in commands]
    for _ in range(repeats):
        for arguments, own in zip(commands, samples, strict=True):
            started, cpu_started = time.perf_counter(), get_child_cpu_seconds()
            subprocess.run(
                [sys.executable, *arguments],
                cwd=ROOT,
                # An installed package has its bytecode, so a checkout may keep its own.
                env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables,
                stdout=subprocess.DEVNULL,
                check=True,
            )
            own.append((time.perf_counter() - started, get_child_cpu_seconds() - cpu_started))
    medians = (map(statistics.median, zip(*own, strict=True)) for own in samples)
    return [dict(zip(("seconds", "cpu_seconds"), pair, strict=True)) for pair in medians]


def measure_fits(repeats: int) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as cache:
        [cold] = time_commands([(*GPKIT, *FIT)], 1, GPKIT_CACHE_DIR=cache)
        commands = [(*GPKIT, *FIT), (*GPKIT, "--help")]
        warm, usage = time_commands(commands, repeats, GPKIT_CACHE_DIR=cache)
    return [
        {"case": "first fit", **cold, "target": None},
        {"case": "of which compilation", **{k: cold[k] - warm[k] for k in cold}, "target": 30},
        {"case": f"gpkit {' '.join(FIT)}", **warm, "target": 3},
        {"case": "gpkit --help", **usage, "target": 0.3},
    ]


def measure_model_commands(repeats: int) -> list[dict[str, Any]]:
    """`ratio` is of CPU seconds. BLAS has one thread, as idle ones inflate the baseline."""
    with tempfile.TemporaryDirectory() as directory:
        model = os.path.join(directory, "model.json")
        time_commands([(*GPKIT, *FIT, "--max-evaluations", "20000", "--json", "-o", model)], 1)
        targets = {
            ("show", model): 3,
            ("export", model, "--to", "latex"): 3,
            ("predict", model, FIT[1]): 6,
        }
        commands = [BASELINE, *((*GPKIT, *arguments) for arguments in targets)]
        baseline, *results = time_commands(commands, repeats, OPENBLAS_NUM_THREADS="1")
    cases: list[dict[str, Any]] = [{"case": "import numpy", **baseline, "target": None}]
    for (arguments, factor), times in zip(targets.items(), results, strict=True):
        ratio = times["cpu_seconds"] / baseline["cpu_seconds"]
        target = round(factor * baseline["seconds"], 3)
        cases.append({"case": f"gpkit {arguments[0]}", **times, "target": target, "ratio": ratio})
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print a list of cases")
    parser.add_argument("--repeats", type=int, default=5, help="runs of each warm command")
    parser.add_argument("--no-fits", action="store_true", help="time only show, export and predict")
    options = parser.parse_args()
    cases = [] if options.no_fits else measure_fits(options.repeats)
    cases += measure_model_commands(options.repeats)
    if options.json:
        print(json.dumps(cases, indent=1))
        return
    print(f"{'':32}{'seconds':>9}{'on CPU':>9}{'target':>9}{'x numpy':>9}")
    for case in cases:
        times = f"{case['seconds']:9.3f}{case['cpu_seconds']:9.3f}"
        ratio = f"{case['ratio']:9.2f}" if "ratio" in case else ""
        print(f"{case['case']:32}{times}{case['target'] or '':>9}{ratio}")


if __name__ == "__main__":
    main()
