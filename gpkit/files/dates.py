"""Read columns of text as dates, or as times in seconds."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from gpkit.files import cells
from gpkit.files.options import TIME_FORMATS
from gpkit.files.readings import Column, choose_reading, match_cells

# Two-digit years are 1970 to 2039 by default. Programs disagree on the century of the others.
_FIRST_YEAR, _LAST_YEAR = 1970, 2039
_NAMED_MONTH_PARTS = r"^(?P<head>\S+?[- ]\S+?[- ])(?P<year>[0-9]+)(?P<time>.*)"


def read_dates(
    column: Column, given_order: str | None, default_order: str | None, first_year: int | None
) -> np.ndarray:
    """The column as dates, with NaT where a cell is none. Dates with a time zone become UTC."""
    text = column.text
    if (rows := match_cells(text, cells.ANY_ORDER)).any():
        parts = _extract(text, rows, r"^(?P<a>\d+)(?P<mark>.)(?P<b>\d+).(?P<c>\d+)(?P<time>.*)")
        a, b, c = (parts[key].cast(pa.float64()).to_numpy() for key in "abc")
        can_lead = match_cells(parts["a"], "..") & match_cells(parts["c"], "..")
        fields = {
            "day": (c, b, a),
            "month": (c, a, b),
            "year": (np.where(can_lead, a, np.nan), b, c),
        }
        readings = {order: _make_dates(*fields[order], first_year) for order in fields}
        # No country writes month.day.year, so that reading needs a cell that proves it.
        is_dotted = match_cells(parts["mark"], r"\.")[rows].all()
        needs_month = (np.isnat(readings["day"]) > np.isnat(readings["month"])).any()
        if is_dotted and not needs_month and "month" not in (given_order, default_order):
            del readings["month"]
        flags = {order: f"--{order}-first" for order in readings}
        days = choose_reading(column, readings, flags, given_order, default_order)
        years = days.astype("datetime64[Y]").astype(float) + 1970
        _check_century(column, np.where(~np.isnat(days) & (c < 100), years, np.nan), first_year)
        iso = pa.array(days, from_pandas=True).cast(pa.string())
        text = pc.if_else(rows, pc.binary_join_element_wise(iso, parts["time"], ""), text)
    if (rows := match_cells(text, cells.MONTH_NAMED)).any():
        parts = _extract(text, rows, _NAMED_MONTH_PARTS)
        typed_years = parts["year"].cast(pa.float64()).to_numpy()
        years = _expand_years(typed_years, first_year)
        _check_century(column, np.where(typed_years < 100, years, np.nan), first_year)
        full_years = pa.array(years, from_pandas=True).cast(pa.string())
        joined = pc.binary_join_element_wise(parts["head"], full_years, parts["time"], "")
        text = pc.if_else(rows, joined, text)
    dates = np.full(len(text), np.datetime64("NaT", "us"))
    if (rows := match_cells(column.text, cells.DATE) & text.is_valid().to_numpy()).any():
        dates[rows] = _parse_dates(text.filter(rows).to_pandas())
    return dates


def _extract(text: pa.ChunkedArray, rows: np.ndarray, pattern: str) -> dict[str, pa.ChunkedArray]:
    """The named groups of `pattern`, with nulls outside the mask `rows`."""
    groups = pc.extract_regex(pc.if_else(rows, text, None), pattern)
    return {field.name: pc.struct_field(groups, field.name) for field in groups.type}


def _expand_years(years: np.ndarray, first_year: int | None) -> np.ndarray:
    start = first_year or _FIRST_YEAR
    return np.where(years < 100, start + (years - start) % 100, years)


def _check_century(column: Column, expanded_years: np.ndarray, first_year: int | None) -> None:
    if first_year is None and (rows := expanded_years > _LAST_YEAR).any():
        year = int(expanded_years[rows.argmax()])
        raise column.make_error(
            rows,
            f"could be in {year - 100} or {year}; give the earliest possible year with "
            "--first-year.",
        )


def _make_dates(
    year: np.ndarray, month: np.ndarray, day: np.ndarray, first_year: int | None
) -> np.ndarray:
    """Dates from fields that may be NaN, with NaT where they name no day of the calendar."""
    month_index = (_expand_years(year, first_year) - 1970) * 12 + month - 1
    months = np.nan_to_num(month_index).astype(int).astype("datetime64[M]")
    dates = months + np.nan_to_num(day - 1).astype(int).astype("timedelta64[D]")
    is_valid = (
        ~np.isnan(year) & (month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)
    )
    return np.where(is_valid, dates, np.datetime64("NaT", "D"))


def _parse_dates(text: pd.Series) -> np.ndarray:
    def parse_with(part: pd.Series, date_format: str) -> np.ndarray:
        parsed = pd.to_datetime(part, format=date_format, errors="coerce", utc=True)
        return np.array(parsed.dt.tz_localize(None), dtype="datetime64[us]")

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Advice on formats, meant for programmers.
        # One format is far quicker than parsing each cell by itself.
        dates = parse_with(text, guess_datetime_format(text.iloc[0]) or "mixed")
        if (unparsed := np.isnat(dates)).any():
            dates[unparsed] = parse_with(text[unparsed], "mixed")
    return dates


def read_seconds(
    column: Column, given_format: str | None, default_format: str | None
) -> np.ndarray:
    """Read h:mm, mm:ss and h:mm:ss as seconds, with NaN where a cell is no time."""
    text = pc.utf8_lower(pc.replace_substring(column.text, ",", "."))
    pattern = r"^(?P<sign>\D?)(?P<a>\d+):(?P<b>[\d.]+):?(?P<c>[\d.]*) ?(?P<half>.?)"
    parts = _extract(text, match_cells(text, cells.TIME), pattern)
    a, b, c = (pc.utf8_lpad(parts[key], 1, "0").cast(pa.float64()).to_numpy() for key in "abc")
    is_am, is_pm = match_cells(parts["half"], "a"), match_cells(parts["half"], "p")
    is_short = match_cells(parts["c"], "")
    sign = np.where(match_cells(parts["sign"], ".+"), -1, 1)
    clock = sign * (3600 * np.where(is_am | is_pm, a % 12 + 12 * is_pm, a) + 60 * b + c)
    as_hours = np.where(match_cells(parts["b"], r".*\..*"), np.nan, clock)
    as_minutes = np.where(is_short, np.where(is_am | is_pm, np.nan, sign * (60 * a + b)), clock)
    if is_short.any() and (is_long := ~is_short & ~np.isnan(a)).any():
        # A stopwatch omits the hours until it reaches one, so its times rise only as mm:ss.
        rises = [(np.diff(t[~np.isnan(t)]) >= 0).all() for t in (as_hours, as_minutes)]
        exceeds_clock = a[is_long].max() < 24 <= a[is_short].max() < 60
        if exceeds_clock or (rises[1] and not rises[0]):
            default_format = "mm:ss"
    readings = dict(zip(TIME_FORMATS, (as_hours, as_minutes), strict=True))
    flags = {key: f"--time-format {key}" for key in readings}
    return choose_reading(column, readings, flags, given_format, default_format)
