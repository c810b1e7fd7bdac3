"""Compiler options of every Numba kernel."""

import sys
from collections.abc import Callable
from typing import Any, cast

lazy import numba
lazy from numba.core.ccallback import CFunc
lazy from numba.core.compiler_lock import global_compiler_lock
lazy from numba.core.sigutils import normalize_signature

lazy from gpkit._compile_cache import CompileCache
lazy from gpkit._linking import KernelCompiler, register_subroutine

# No fastmath: it spreads into callees and erases their NaN checks.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": False,
    "no_cfunc_wrapper": True,
}
_SUBROUTINE_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "_nrt": False}
# Subroutines wait here for the first kernel, so that defining one does not import Numba.
_unregistered: list[Callable[..., Any]] = []


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep its machine code on disk."""
    _register_subroutines()
    dispatcher: Any = numba.njit(pipeline_class=KernelCompiler, **_OPTIONS)(function)
    dispatcher._cache = CompileCache(function)
    return cast(Function, dispatcher)


def routine(signature: Any) -> Callable[[Callable[..., None]], Callable[[], int]]:
    """Replace a function with one that compiles it on first use, and gives its address."""

    def decorate(function: Callable[..., None]) -> Callable[[], int]:
        _register_subroutines()
        # `numba.cfunc` would compile at once, before the cache can be replaced.
        callback: Any = CFunc(function, normalize_signature(signature), locals={}, options={})
        callback._cache = CompileCache(function)

        def address() -> int:
            if callback.address is None:
                with global_compiler_lock:  # a second compilation would free the first's code
                    if callback.address is None:
                        callback.compile()
            return callback.address

        return address

    return decorate


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, typed as kernels call it: without the typing context."""
    return cast(Callable[..., Any], numba.extending.intrinsic(definition))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It must not allocate or return an array.

    It needs no Python wrapper and no reference counts, so it compiles and runs faster.
    Its parameters can have no defaults.
    """
    _unregistered.append(function)
    if "numba" in sys.modules:
        _register_subroutines()
    return function


def _register_subroutines() -> None:
    while _unregistered:
        register_subroutine(_unregistered.pop(), _SUBROUTINE_OPTIONS)
