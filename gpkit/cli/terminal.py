"""What the command prints. Text from files is never markup, and never a terminal's escape code."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import typer

INTERRUPTED = 130  # the shell's exit status for Ctrl-C


class UsageError(ValueError):
    """The arguments do not make sense together."""


def visible(text: str) -> str:
    """One line, with control characters written as backslash codes."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(line: str = "", *, aside: bool = False, bold: bool = False) -> None:
    """An aside goes to standard error, clear of output that other programs read."""
    encoding = getattr(sys.stderr if aside else sys.stdout, "encoding", None) or "utf-8"
    text = visible(line).encode(encoding, "backslashreplace").decode(encoding)
    typer.echo(typer.style(text, bold=True) if bold else text, err=aside)


def format_table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Indented lines with left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip()


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say(f"Note: {note}", aside=True)


def complain(error: Any) -> None:
    if hasattr(error, "format_message"):
        message = error.format_message()
    elif isinstance(error, OSError) and error.filename is not None:
        message = f"Cannot use {str(error.filename)!r}: {error.strerror}."
    else:
        message = str(error) or type(error).__name__
    say(f"Error: {' '.join(map(str.strip, message.splitlines()))}", aside=True)


def flag(parameter: str) -> str:
    """The option that sets a command's parameter."""
    short = {"random_state": "seed", "n_jobs": "jobs", "population_size": "population"}
    short |= {"guesses": "guess", "n_islands": "islands", "client": "scheduler"}
    short |= {"equations": "equation", "initial_state": "initial", "group_column": "group"}
    return "--" + short.get(parameter, parameter).replace("_", "-")
