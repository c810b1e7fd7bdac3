"""From a path, a stream or standard input to bytes, and from bytes to UTF-8."""

import os
import sys
from pathlib import Path
from typing import IO, Any

lazy import chardet

from gpkit.files.messages import TableError, quoted

Source = str | os.PathLike[str] | IO[Any]

# A table has too few words to tell legacy code pages apart, so the others need `encoding`.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_content(source: Source) -> bytes | str:
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    if not isinstance(source, str | os.PathLike):
        return source.read()
    try:
        return Path(source).expanduser().read_bytes()
    except OSError as error:
        raise TableError(f"Cannot read {os.fspath(source)!r}: {error.strerror}.") from error


def convert_to_utf8(
    data: bytes, encoding: str | None, legacy_encoding: str | None, notes: list[str]
) -> bytes:
    """`legacy_encoding` replaces Windows-1252 as the encoding of text that is not Unicode."""
    if encoding is None:
        if data.isascii() and b"\0" not in data:  # Nothing to decode, and a copy is costly.
            return data
        detected = chardet.detect(
            data, max_bytes=len(data), include_encodings=_ENCODINGS, compat_names=False
        )
        encoding = detected["encoding"] or "utf-8"
        if encoding == "cp1252":
            encoding = legacy_encoding or "Windows-1252"
            notes.append(f"Read as {encoding} text; if names look wrong, give --encoding.")
    try:
        return data.decode(encoding).encode()
    except LookupError:
        raise TableError(f"--encoding {quoted(encoding)} is not a known encoding.") from None
    except UnicodeError:
        raise TableError(f"The file is not {encoding} text; give the right --encoding.") from None
