"""The text by which labels match, for text columns and for groups of rows."""

import unicodedata
from collections.abc import Iterable

_MAX_LISTED_SETS = 6


def format_label(label: object) -> str:
    """1, 1.0, "1" and " 1" have the same text, as do the Unicode spellings of a letter."""
    text = f"{label:.15g}" if isinstance(label, float) else str(label)
    return unicodedata.normalize("NFC", text.strip())


def format_as_number(text: str) -> str:
    """Return the text that a label has after it is read as a number: "01" becomes "1"."""
    try:
        return format_label(float(text))
    except ValueError:
        return text


def index_labels(labels: Iterable[object]) -> dict[str, int]:
    """Map the text of each label to its index. Of a stored model's "a" and "a ", "a" wins."""
    longest_first = sorted(enumerate(labels), key=lambda entry: -len(str(entry[1])))
    return {format_label(label): index for index, label in longest_first}


def describe_similar_labels(column: object, labels: Iterable[object]) -> list[str]:
    """Return a note if any of the distinct `labels` may be spellings of one.

    They are never merged, because "mM" and "MM", or the genotypes "Aa" and "AA", do differ.
    """
    spellings: dict[str, list[str]] = {}
    for text in map(format_label, labels):
        words = unicodedata.normalize("NFKC", text).casefold().rstrip(".").split()
        spellings.setdefault(" ".join(words), []).append(repr(text))
    if not (sets := [" and ".join(texts) for texts in spellings.values() if len(texts) > 1]):
        return []
    omitted_count = len(sets) - _MAX_LISTED_SETS
    suffix = f"; and {omitted_count:,} more" if omitted_count > 0 else ""
    return [
        f"These labels of {column!r} differ only in case, spacing, character width or a trailing "
        f"period, and are kept separate: {'; '.join(sets[:_MAX_LISTED_SETS])}{suffix}. "
        "If they mean the same, give them one spelling."
    ]


def get_target_name(y: object) -> str:
    """Return the name of a Series, or else "y"."""
    name = getattr(y, "name", None)
    return "y" if name in (None, "") else str(name)
