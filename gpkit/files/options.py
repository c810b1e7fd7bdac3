"""The arguments of `read_table` that settle what a file leaves ambiguous."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpkit.files.messages import TableError, quoted

TIME_FORMATS = ("h:mm", "mm:ss")


@dataclass(frozen=True)
class ReadOptions:
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    last_line: int | None = None
    sheet: str | int | None = None
    day_first: bool | None = None
    year_first: bool = False
    first_year: int | None = None
    time_format: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError(f"--decimal takes '.' or ',', not {quoted(self.decimal)}.")
        if self.time_format not in (None, *TIME_FORMATS):
            raise TableError(f"--time-format takes h:mm or mm:ss, not {quoted(self.time_format)}.")
        if self.year_first and self.day_first is not None:
            raise TableError("Give only one of --year-first, --day-first and --month-first.")
        if self.first_year is not None and not 1000 <= self.first_year <= 9900:
            raise TableError("--first-year takes a year of four digits, such as 1950.")
        if self.header_line is not None and self.header_line < 0:
            raise TableError("--header-line counts from 1, and 0 means that there are no names.")
        if self.last_line is not None and self.last_line <= (self.header_line or 0):
            raise TableError("--last-line must come after the header.")

    @property
    def date_order(self) -> str | None:
        if self.day_first is None:
            return "year" if self.year_first else None
        return "day" if self.day_first else "month"
