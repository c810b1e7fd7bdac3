"""Read a Parquet file into the kinds of column that every other table has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpkit.files.columns import mask_missing
from gpkit.files.messages import TableError, check_width
from gpkit.files.numbers import parse_sentinels
from gpkit.files.readings import Column


def read_parquet(data: bytes, missing: Sequence[str]) -> list[Column]:
    """The columns, each with its stored array as its `text`."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_width(len(file.schema_arrow))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise TableError("The Parquet file is damaged or incomplete.") from error
    if not len(table):
        raise TableError("The file has no rows of data.")
    # pandas stores its index last, where it would pass for the target, and a range as metadata.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = list(zip(table.column_names, table.columns, strict=True))
    named.sort(key=lambda pair: pair[0] not in index)
    for level in index:
        if isinstance(level, dict) and level["name"] is not None:
            values = range(level["start"], level["stop"], level["step"])
            if len(values) == len(table):
                named.insert(0, (str(level["name"]), pa.chunked_array([values])))
    rows, columns = np.arange(1, len(table) + 1), []
    for name, stored in named:
        is_nameless = name.startswith("__index_level_")
        if not (is_nameless and pa.types.is_integer(stored.type)):
            column = Column("" if is_nameless else name, stored, rows)
            column.values = _convert_array(stored, missing).array
            if pa.types.is_duration(stored.type) or pa.types.is_time(stored.type):
                column.unit, column.has_unit_in_cells = "s", True
            columns.append(column)
    return columns


def _convert_array(array: pa.ChunkedArray, missing: Sequence[str]) -> pd.Series:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _convert_array(array.cast(kind.value_type), missing)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return array.cast(pa.timestamp("us"), safe=False).to_pandas()
    if pa.types.is_time(kind):
        array = array.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    if pa.types.is_duration(array.type):
        return array.to_pandas() / pd.Timedelta(seconds=1)
    if pa.types.is_decimal(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # A direct cast is not exact.
    elif pa.types.is_integer(kind) or pa.types.is_null(kind):
        array = array.cast(pa.float64(), safe=False)
    if pa.types.is_floating(array.type):
        # In the stored precision, since -999.9 is another number as a float32.
        sentinels = pa.array(parse_sentinels(missing), pa.float64()).cast(array.type, safe=False)
        array = array.cast(pa.float64())
        return pc.if_else(pc.is_in(array, sentinels.cast(array.type)), None, array).to_pandas()
    if not (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
        array = pa.array([None if v is None else str(v) for v in array.to_pylist()], pa.string())
    return mask_missing(array, missing).to_pandas()
