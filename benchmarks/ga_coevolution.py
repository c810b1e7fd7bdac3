"""Sorting networks against evolving tests and against fixed random tests, at equal encounters."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
from ga_tables import header, row

SEEDS, ENCOUNTERS = range(100, 111), 2_000_000
FIXED_TEST_COUNTS = (100, 500, 1_000, 2_000, 4_000)

if __name__ == "__main__":
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "ga_sorting_networks.py"))
    methods = {"evolving": example["evolve_against_evolving_tests"]}
    for count in FIXED_TEST_COUNTS:
        methods[f"{count:,} fixed"] = partial(
            example["evolve_against_fixed_tests"], test_count=count
        )
    header("tests", "inputs left unsorted", "correct networks")
    for name, evolve in methods.items():
        failures = [example["count_failures"](evolve(ENCOUNTERS, seed)) for seed in SEEDS]
        row(name, float(np.median(failures)), f"{failures.count(0)} of {len(SEEDS)}")
