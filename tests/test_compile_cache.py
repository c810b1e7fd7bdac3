"""Each kernel built here has an empty memory cache, as in a new process."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numba
import pytest
import sympy

from gpkit._jit import kernel, routine


def double(x):
    return 2 * x


def run_kernel(argument=21):
    """Return whether the machine code came from the disk."""
    compiled = kernel(double)
    result = compiled(argument)
    assert (result, type(result)) == (2 * argument, type(argument))
    return bool(compiled.stats.cache_hits)


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GPKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_each_signature_is_compiled_once():
    assert [run_kernel(x) for x in (1, 1.5, 1, 1.5)] == [False, False, True, True]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:1000] + bytes(500) + content[1500:],
    ],
    ids=["empty", "truncated", "zeroed"],
)
def test_a_damaged_entry_is_compiled_again_and_replaced(cache_directory, damage):
    run_kernel()
    [path] = cache_directory.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert [run_kernel(), run_kernel()] == [False, True]


def test_the_content_of_another_entry_is_not_loaded(cache_directory):
    run_kernel(1), run_kernel(1.5)
    first, second = cache_directory.glob("*/*")
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert [run_kernel(1), run_kernel(1.5)] == [False, False]


def test_a_routine_is_cached_and_survives_damage(cache_directory):
    def compile_routine():
        assert routine("int64(int64)")(double)()
        [path] = cache_directory.glob("*/*")
        return path

    path = compile_routine()
    os.utime(path, (0, 0))
    assert compile_routine().stat().st_mtime == 0
    path.write_bytes(b"")
    assert compile_routine().stat().st_size > 0


def test_a_full_disk_only_disables_the_cache(monkeypatch):
    def write_half(path, content, write_bytes=Path.write_bytes):
        write_bytes(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert [run_kernel(), run_kernel()] == [False, False]


def test_a_cache_directory_that_cannot_be_created_is_ignored(cache_directory):
    cache_directory.write_text("a file")
    assert [run_kernel(), run_kernel()] == [False, False]


def test_each_cpu_has_its_own_entries(tmp_path, cache_directory):
    script = tmp_path / "script.py"
    script.write_text("from gpkit._jit import kernel\nprint(kernel(lambda x: 2 * x)(21))")

    def is_compiled(**environment):
        command = [sys.executable, script]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True)
        assert result.stdout.strip() == b"42", result.stderr
        return b"is compiling" in result.stderr

    assert is_compiled()
    assert is_compiled(NUMBA_CPU_NAME="generic")
    assert not is_compiled()
    assert len(list(cache_directory.glob("*/*"))) == 2


def test_other_users_of_numba_are_not_affected(capsys):
    x = sympy.Symbol("x")
    assert numba.njit(sympy.lambdify(x, x**2, "math"))(2.0) == 4.0
    assert not capsys.readouterr().err
