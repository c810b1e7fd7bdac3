"""Write a file whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

Destination = str | os.PathLike[str]

_RETRY_DELAYS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)  # seconds


@contextmanager
def replacing(path: Destination) -> Iterator[IO[Any]]:
    """A binary stream whose content takes the file's place if the block ends without error."""
    if _is_stream(path):
        with open(path, "wb") as stream:
            yield stream
        return
    with _draft_for(path) as (target, draft):
        with open(draft, "wb") as stream:
            if target.exists():
                shutil.copymode(target, draft)  # first, as the old file may be private
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        _replace_file(draft, target)  # after closing, as Windows renames no open file


def write_text(path: Destination, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())


def check_writable(path: Destination) -> None:
    """Raise the `OSError` that writing would, before the work that is to be written is done."""
    if not _is_stream(path):
        with _draft_for(path):
            pass


def _replace_file(source: Path, target: Path) -> None:
    """Windows refuses while another process, such as a virus scanner, has either open."""
    for delay in _RETRY_DELAYS:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(delay)
    os.replace(source, target)


def _is_stream(path: Destination) -> bool:
    """A pipe or a device, such as /dev/stdout, must be written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


@contextmanager
def _draft_for(path: Destination) -> Iterator[tuple[Path, Path]]:
    """The file behind any link, and a new, empty one beside it. Errors name `path`."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".gpkit-{secrets.token_hex(6)}.tmp"
    try:
        if target.exists():
            open(target, "ab").close()  # a rename would ignore that the file is read-only
        draft.touch(exist_ok=False)
        try:
            yield target, draft
        finally:
            with suppress(OSError):  # An open draft cannot be deleted on Windows; keep the cause.
                draft.unlink()
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
