"""The disk cache of compiled kernels: one checksummed file for each function, signature and CPU.

Numba's own cache has an index that processes update without a lock, so it can hand one process
the machine code of another CPU or signature. It also raises on a damaged file or a full disk.
"""

import hashlib
import inspect
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

_ROOT = Path(__file__).parent.parent
_PACKAGE_IMPORT = re.compile(rb"^(?:lazy )?from (gpkit\.[\w.]+) import", re.MULTILINE)
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_TOOLCHAIN = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


class CompileCache(NullCache):
    """Implements Numba's cache interface. An unreadable or invalid entry is a cache miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        root = os.environ.get("GPKIT_CACHE_DIR") or user_cache_path("gpkit")
        self._directory = Path(root, _hash_sources(Path(inspect.getfile(function))))
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        path = self._get_path(signature, context.codegen())
        with suppress(OSError):
            content = path.read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _compute_checksum(path, payload):
                return CompileResult._rebuild(context, *pickle.loads(payload))
        _print_compile_notice()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        path, payload = self._get_path(signature, result.codegen), dumps(result._reduce())
        # A partial or concurrent write fails the checksum, so it needs no lock and no rename.
        with suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_compute_checksum(path, payload) + payload)

    def _get_path(self, signature: Any, codegen: Any) -> Path:
        function, config = self._function, vars(numba.config)
        key = (
            function.__qualname__,
            function.__code__.co_firstlineno,
            dumps([cell.cell_contents for cell in function.__closure__ or ()]),
            signature,
            codegen.magic_tuple(),  # the CPU's name and features
            _TOOLCHAIN,
            config["BOUNDSCHECK"],
            config["OPT"],
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._directory / f"{function.__name__}-{digest[:32]}.nbc"


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    """It covers the file's name, so that the content of another entry is invalid too."""
    return hashlib.sha256(path.name.encode() + payload).digest()


@cache
def _hash_sources(source_path: Path) -> str:
    """Hash a module and all that it imports from gpkit, as its kernels may call into those."""
    paths, digest = [source_path], hashlib.sha256()
    for path in paths:
        source, imported_paths = _read_module(path)
        digest.update(source)
        paths += [imported for imported in imported_paths if imported not in paths]
    return digest.hexdigest()[:16]


@cache
def _read_module(path: Path) -> tuple[bytes, list[Path]]:
    """Return the source, and the paths of the gpkit modules that it imports."""
    source = path.read_bytes()
    names = dict.fromkeys(_PACKAGE_IMPORT.findall(source))
    stems = [_ROOT.joinpath(*name.decode().split(".")) for name in names]
    return source, [s / "__init__.py" if s.is_dir() else s.with_suffix(".py") for s in stems]


@cache  # once in a process
def _print_compile_notice() -> None:
    notice = "gpkit is compiling for this machine, once. It can take half a minute."
    print(notice, file=sys.stderr, flush=True)
