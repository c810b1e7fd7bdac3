"""What a model remembers of the table that it was fitted to."""

from dataclasses import dataclass, field
from typing import Any

from gpkit._labels import get_target_name

_KEY = "gpkit.provenance"


@dataclass(frozen=True)
class Provenance:
    """Fits from Python know only the target's name; the command line fills in the rest."""

    target: str = "y"
    encoding: list[dict[str, Any]] | None = None  # None: each input is the column of its name
    columns: list[str] = field(default_factory=list)  # all of the file's, in order
    units: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)  # the user's spellings of a missing value
    notes: list[str] = field(default_factory=list)  # the reader's
    options: dict[str, str | int | bool] = field(default_factory=dict)  # arguments of `read_table`
    cell_units: list[str] = field(default_factory=list)  # columns with the unit in every cell

    def attached_to(self, y: Any) -> Any:
        """A copy of the target that takes this into `fit`, and so into its checkpoints."""
        y = y.copy(deep=False)
        y.attrs = {_KEY: self}
        return y

    @classmethod
    def of(cls, y: Any) -> Provenance:
        return getattr(y, "attrs", {}).get(_KEY) or cls(get_target_name(y))
