import runpy
from pathlib import Path


def test_the_example_finds_the_law_of_gravitation():
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "find_a_law.py"))
    assert found["model"].expression().format(5) == "6.6743e-11*m1*m2/r**2"
