"""Save a run so that it can resume exactly.

A run is determined by its seed, the values of its evaluations and a few decisions taken by the
clock. A checkpoint holds those, and resuming replays the run without calling the fitness. That
restores state which could not be saved as plain data: of the user's operators, of CMA-ES, and of a
SciPy optimizer in mid-iteration.
"""

import json
import os
import time
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from gpkit.files.atomic import check_writable, replacing

FORMAT_NAME, FORMAT_VERSION = "gpkit.ga checkpoint", 1
SAVE_INTERVAL_SECONDS = 10.0
# A long log is slow to write, so the interval is at least this many times the last write.
_INTERVAL_PER_WRITE_TIME = 20


class CheckpointError(ValueError):
    """A checkpoint cannot be read, or belongs to another run."""


class Checkpoint:
    """The log of a run, and the position up to which the run has replayed or extended it.

    `decisions` is JSON data. `population` is the last saved genomes.
    """

    def __init__(self, path: str | os.PathLike[str], resume: bool) -> None:
        self.path = Path(path)
        self.decisions: dict[str, Any] = {}
        self.population = np.empty((0, 0))
        self.position = self.loaded_count = self._saved_count = 0
        self._digests: list[np.ndarray] = []
        self._values: list[np.ndarray] = []
        self._next_save_time = time.monotonic() + SAVE_INTERVAL_SECONDS
        if self.path.exists():
            if not resume:
                raise FileExistsError(
                    f"checkpoint {str(path)!r} exists: delete it, or pass resume=True"
                )
            self._load()
        check_writable(self.path)

    @property
    def is_replaying(self) -> bool:
        return self.position < self.loaded_count

    @property
    def is_save_due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def check_setting(self, name: str, value: Any) -> None:
        """Store a setting of a new run, or compare it with that of the saved run."""
        if (saved := self.decisions.setdefault(name, value)) != value:
            raise CheckpointError(f"checkpoint {str(self.path)!r} has {name}={saved}, not {value}")

    def replay_values(self, prints: np.ndarray) -> np.ndarray:
        """Return the saved values of as many of these genomes as the log still has."""
        rows = slice(self.position, min(self.position + len(prints), self.loaded_count))
        digests = self._digests[0][rows]
        if (digests != prints[: len(digests), 0]).any():
            raise CheckpointError(
                f"the run differs from checkpoint {str(self.path)!r} after {self.position} "
                "evaluations. Resuming needs the same space, options, random_state and library "
                "versions. To start anew from the saved candidates, pass this error's "
                "`population` as `initial`"
            )
        self.position = rows.stop
        return self._values[0][rows]

    def append_values(self, prints: np.ndarray, values: np.ndarray) -> None:
        if len(values):
            self._digests.append(prints[:, 0].copy())
            self._values.append(values)
            self.position += len(values)

    def save(self, population: np.ndarray) -> None:
        """Write the file atomically, unless the run has added nothing to it."""
        if self.position <= self._saved_count:
            return
        started = time.monotonic()
        header = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "decisions": self.decisions}
        digests, values = np.concatenate(self._digests), np.concatenate(self._values)
        with replacing(self.path) as stream:
            np.savez(
                stream,
                header=json.dumps(header),
                digests=digests,
                values=values,
                population=population,
            )
        self._digests, self._values, self._saved_count = [digests], [values], self.position
        write_time = time.monotonic() - started
        interval = max(SAVE_INTERVAL_SECONDS, _INTERVAL_PER_WRITE_TIME * write_time)
        self._next_save_time = time.monotonic() + interval

    def _load(self) -> None:
        name = repr(str(self.path))
        try:
            with open(self.path, "rb") as stream:
                archive = np.load(stream, allow_pickle=False)
                header = json.loads(str(archive["header"]))
                if header["format"] != FORMAT_NAME:
                    raise ValueError(f"its format is {header['format']!r}")
                if header["version"] != FORMAT_VERSION:
                    raise CheckpointError(
                        f"checkpoint {name} has format version {header['version']}, and this "
                        f"gpkit reads version {FORMAT_VERSION}"
                    )
                self.decisions, self.population = dict(header["decisions"]), archive["population"]
                digests, values = archive["digests"], archive["values"].astype(float)
            if digests.ndim != 1 or len(digests) != len(values):
                raise ValueError("its arrays differ in length")
        except CheckpointError:
            raise
        except (
            ValueError,
            LookupError,
            TypeError,
            EOFError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise CheckpointError(f"{name} is damaged, or is not a gpkit.ga checkpoint") from error
        self._digests, self._values = [digests], [values]
        self.loaded_count = self._saved_count = len(values)
