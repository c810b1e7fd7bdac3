"""The envelope of a model file: strict JSON of bounded size, with a format name and a version."""

import json
import math
from typing import Any

from gpkit.files.atomic import Destination, replacing

FORMAT = "gpkit-model"
VERSION = 1
MAX_BYTES = 64 * 2**20
MAX_KEYS = 100_000  # in one object; each wrong one would cost an error record


class ModelFileError(ValueError):
    """A model cannot be saved or loaded. The message is one line, fit to show as it is."""


def write_document(path: Destination, content: dict[str, Any]) -> None:
    """Each key gets one line, so that the formula is easy to find above a long search state."""
    lines = [
        f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False, allow_nan=False)}"
        for key, value in {"format": FORMAT, "version": VERSION, **content}.items()
    ]
    # Half a surrogate pair cannot be UTF-8, and its backslash form is also its JSON form.
    data = ("{\n  " + ",\n  ".join(lines) + "\n}\n").encode(errors="backslashreplace")
    _check_size(data)
    with replacing(path) as stream:
        stream.write(data)


def read_document(path: Destination) -> dict[str, Any]:
    with open(path, "rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    _check_size(data)
    try:
        content = json.loads(data, parse_constant=_finite, parse_float=_finite, object_hook=_small)
    except RecursionError:
        raise ModelFileError("it is nested too deeply to be a gpkit model") from None
    except ModelFileError:
        raise
    except ValueError as error:
        raise ModelFileError(f"it is not a gpkit model, or is cut short ({error})") from None
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise ModelFileError("it is JSON, but not a gpkit model, which `gpkit fit --out` writes")
    version = content.pop("version", None)
    if type(version) is not int or not 1 <= version < 10**9:
        raise ModelFileError("it has no valid format version")
    if version > VERSION:
        raise ModelFileError(
            f"it has format version {version}, which is newer than this gpkit's {VERSION}. "
            "Upgrade gpkit"
        )
    return content


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ModelFileError(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")


def _small(content: dict[str, Any]) -> dict[str, Any]:
    if len(content) > MAX_KEYS:
        raise ModelFileError(f"an object in it passes the limit of {MAX_KEYS:,} keys")
    return content


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
