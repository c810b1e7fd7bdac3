"""Column names are any text. These are the forms in which they can stand in a formula."""

import keyword
import math
import re
import unicodedata
from collections.abc import Collection, Sequence

from gpkit.operators.table import OPCODES

NAMED_NUMBERS = {"pi": math.pi, "inf": math.inf, "nan": math.nan}


def callable_name(name: str) -> str:
    """`and`, `or` and `not` cannot be called in Python as they stand."""
    return f"{name}_" if keyword.iskeyword(name) else name


RESERVED = frozenset({*keyword.kwlist, "__debug__", *NAMED_NUMBERS, *map(callable_name, OPCODES)})


def _is_word(text: str) -> bool:
    return text.isidentifier() and re.fullmatch(r"\w+", text) is not None


def _stem(name: str, ascii_only: bool) -> str:
    # Python reads identifiers in this normal form, so the micro sign and mu are one name to it.
    text = unicodedata.normalize("NFKC", name)
    if ascii_only:
        text = "".join(greek_name(letter) or letter for letter in text)
        text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    if not _is_word(text):
        text = "".join(letter if _is_word(f"x{letter}") else " " for letter in text)
        text = unicodedata.normalize("NFKC", "_".join(text.split()).strip("_"))
    if ascii_only:
        text = text.lstrip("_")  # C keeps such names for the compiler
    return text if text.isidentifier() else f"x_{text}"


def identifiers(
    names: Sequence[str], reserved: Collection[str] = RESERVED, ascii_only: bool = False
) -> list[str]:
    """A distinct identifier for each name. A name that is safe already keeps its spelling."""
    stems = [_stem(name, ascii_only) for name in names]
    safe = {name for name, stem in zip(names, stems, strict=True) if name == stem} - set(reserved)
    taken, counts, result = {*safe, *reserved}, dict.fromkeys(stems, 1), []
    for name, stem in zip(names, stems, strict=True):
        identifier = f"{stem}_" if stem in reserved else stem
        while name not in safe and identifier in taken:
            counts[stem] += 1
            identifier = f"{stem.rstrip('_')}_{counts[stem]}"
        taken.add(identifier)
        result.append(identifier)
    return result


def greek_name(letter: str) -> str | None:
    """`Delta` for Δ and `mu` for μ, or None if the letter is not plain Greek."""
    match = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(letter, ""))
    if not match:
        return None
    name = match[2].lower().replace("lamda", "lambda")
    return name if match[1] == "SMALL" else name.capitalize()


def printable(name: str) -> str:
    """Line breaks and terminal escapes become spaces."""
    return "".join(letter if letter.isprintable() else " " for letter in name)


def quoted(name: str) -> str:
    """The name itself, in quotes if it could be misread as a number or as arithmetic."""
    if _is_word(name) and name not in NAMED_NUMBERS:
        return name
    return '"' + printable(name).replace('"', '""') + '"'
