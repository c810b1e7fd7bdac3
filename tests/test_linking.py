import re

import numba.core.event
import numpy as np
import pytest

from gpkit._jit import kernel, subroutine
from gpkit.trees.evaluate import blank_columns, evaluate_into, workspace
from gpkit.trees.nodes import tree_of, variable


@subroutine
def subtract_offset(value, offset):
    if value < 0:
        raise ValueError("value must not be negative")
    return value - offset


@subroutine
def subtract_twice(value):
    return subtract_offset(subtract_offset(value, 1), offset=2)


def compute_results(values):
    return subtract_twice(values[0]), subtract_offset(offset=0.5, value=values[1])


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GPKIT_CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("dtype", [np.int64, np.float64])
def test_nested_subroutines_give_the_same_results_as_python(dtype):
    values = np.array([10, 4], dtype)
    compiled, cached = kernel(compute_results), kernel(compute_results)
    assert compiled(values) == cached(values) == compute_results(values) == (7, 3.5)
    assert cached.stats.cache_hits


def test_exception_in_a_subroutine_reaches_the_caller_of_the_kernel():
    with pytest.raises(ValueError, match="value must not be negative"):
        kernel(compute_results)(np.array([0, 4]))


def test_subroutine_is_compiled_once_for_all_callers_and_literals():
    @subroutine
    def add_step(value, step):
        return value + step

    def call_with_literals(value):
        return add_step(value, 1) + add_step(value, 2)

    first, second = numba.njit(call_with_literals), numba.njit(_nrt=False)(call_with_literals)
    with numba.core.event.install_recorder("numba:run_pass") as recorder:
        assert first(1) == second(1) == 5
    names = [event.data["name"] for _, event in recorder.buffer if event.is_start]
    assert sum("native_lowering" in name and "add_step" in name for name in names) == 1


def test_a_kernels_copy_of_a_subroutine_has_no_symbol_that_other_code_could_bind_to():
    """That copy may lack arguments, so a call with all of them would crash."""

    def evaluate_twice(tree, columns, work, out):
        evaluate_into(tree, columns, work, out)
        evaluate_into(tree[:1], columns, work, out)

    compiled, columns, out = kernel(evaluate_twice), blank_columns(1, 16), blank_columns(1, 16)
    compiled(tree_of([variable(0)]), columns, workspace(1), out.data.ctypes.data)
    [code] = compiled.inspect_llvm().values()
    assert re.findall(r"define (\w+) .*@_ZN5gpkit5trees8evaluate13evaluate_into", code) == [
        "private"
    ]
