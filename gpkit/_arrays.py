"""Convert the values that `np.asarray(values, float)` would misread.

It drops a masked array's mask, and reads dates and durations in their unit of storage.
"""

from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

_TEMPORAL_TYPES = (date, timedelta, np.datetime64, np.timedelta64)


def normalize_values(values: Any) -> Any:
    """Return masked entries as NaN, durations in seconds, and dates in seconds since 1970 UTC.

    If `values` has none of these it is returned itself, for the caller to validate.
    """
    if hasattr(getattr(values, "dtype", None), "tz"):  # pandas would make an object of each date
        return _convert_to_seconds(np.asarray(values, dtype=values.dtype.base))
    values = fill_masked(values)
    array = np.asarray(values)
    if array.dtype.kind in "mM" and isinstance(values, list | tuple):
        # NumPy would read an integer beside a duration in that duration's unit.
        return np.array([normalize_values(element) for element in values])
    if array.dtype.kind in "mM":
        return _convert_to_seconds(array)
    if array.dtype.kind == "O" and _contains_type(array.flat, _TEMPORAL_TYPES):
        return np.frompyfunc(_convert_element, 1, 1)(array)
    return values


def fill_masked(values: Any) -> Any:
    """Replace masked entries by NaN or NaT. Anything but a masked array is returned itself."""
    if isinstance(values, list | tuple) and _contains_type(values, np.ma.MaskedArray):
        values = np.ma.stack(values)
    if not isinstance(values, np.ma.MaskedArray):
        return values
    mask, data = np.ma.getmaskarray(values), np.asarray(values)
    if not mask.any():
        return data
    if data.dtype.kind in "mM":
        return np.where(mask, np.array("NaT", data.dtype), data)
    return np.where(mask, np.nan, data if data.dtype.kind in "biufc" else data.astype(object))


def _contains_type(elements: Any, types: type | tuple[type, ...]) -> bool:
    return any(issubclass(element_type, types) for element_type in set(map(type, elements)))


def _convert_to_seconds(array: Any) -> Any:
    """Whole seconds and the fraction are converted apart, so that every unit rounds alike."""
    if array.dtype.kind == "m" and np.datetime_data(array.dtype)[0] in ("Y", "M"):
        raise ValueError(f"{array.dtype} has no fixed length in seconds. Convert it to days")
    whole = array.astype(f"{array.dtype.kind}8[s]")
    return whole.astype(np.int64) + (array - whole) / np.timedelta64(1, "s")


def _convert_element(element: Any) -> Any:
    if not isinstance(element, _TEMPORAL_TYPES):
        return element
    if element != element:  # NaT
        return np.nan
    if hasattr(element, "to_numpy"):  # pandas' scalars hold nanoseconds
        element = element.to_numpy()
    elif isinstance(element, datetime) and element.tzinfo is not None:
        element = element.astimezone(UTC).replace(tzinfo=None)
    is_date = isinstance(element, date | np.datetime64)
    return _convert_to_seconds(np.datetime64(element) if is_date else np.timedelta64(element))
