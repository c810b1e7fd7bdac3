"""Check where a command will write, before it does the work."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

from gpkit.cli.outputs import is_output
from gpkit.cli.terminal import UsageError
from gpkit.files.atomic import check_writable, replacing


def output_path(
    option: str, typed: str, others: Mapping[str, str | None], kind: str | None = None
) -> str:
    """`others` describes each file that must not be written over.

    If `kind` is given, a file with content is replaced only if it is an output of that kind.
    """
    if typed in ("", "-"):
        raise UsageError(f"{option} needs the name of a file.")
    path = os.path.expanduser(typed)
    for role, other in others.items():
        if other is not None and same_file(path, os.path.expanduser(other)):
            raise UsageError(f"{option} would overwrite {role}, {typed!r}. Give another name.")
    try:
        check_writable(path)
    except OSError as error:
        raise ValueError(f"Cannot write {option} {typed!r}: {error.strerror}.") from None
    if kind and os.path.isfile(path) and os.path.getsize(path) and not is_output(path, kind):
        other = "a checkpoint, or no model file" if kind.endswith("model") else f"no earlier {kind}"
        raise UsageError(
            f"{option} would overwrite {typed!r}, which is {other}. Give another name, or --force."
        )
    return path


def same_file(path: str, other: str) -> bool:
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
        return os.path.isfile(path) and os.path.samestat(os.stat(path), status)
    return os.path.realpath(path) == os.path.realpath(other)


@contextmanager
def writing(path: str | None) -> Iterator[IO[bytes]]:
    """The file, or else standard output."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as stream:
            yield stream
