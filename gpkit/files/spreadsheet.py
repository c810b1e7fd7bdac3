"""Write CSV that is safe to open in a spreadsheet or to print on a terminal."""

import csv
import io
import re
from collections.abc import Mapping
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files.cells import NUMBER, TIME
from gpkit.files.readings import match_cells

_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
# A spreadsheet that expects semicolons or tabs starts a new cell at each, even inside quotes.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[^\S\t\r\n]*+"*+[=+\-@＝＋－＠])""")
_NEEDS_ESCAPING = r"(?s).*[=+\-@＝＋－＠\x00-\x1f\x7f-\x9f].*"
_SIGNED_VALUE = rf" *(?:(?:{NUMBER}) ?%?|{TIME}) *"
# Quotes mark the digits of an identifier, such as 007, as text.
_UNQUOTED = r"[-+]?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
_BATCH_ROWS = 1 << 16


def escape_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell as a formula."""
    text = _FORMULA_START.sub(r"\1'", _CONTROLS.sub(" ", cell))
    return f"'{text}" if text.startswith(("\t", "\r")) else text


def write_csv(columns: Mapping[str, Any] | pd.DataFrame, stream: IO[bytes]) -> None:
    """Write pandas or Arrow columns as UTF-8, with all digits and empty cells for gaps."""
    header = io.StringIO()
    csv.writer(header).writerow(escape_text(str(name)) for name in columns)
    stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
    table = pa.table({str(i): _convert_to_arrow(columns[name]) for i, name in enumerate(columns)})
    for batch in table.combine_chunks().to_batches(_BATCH_ROWS):
        fields = [_format_fields(column).fill_null("") for column in batch.columns]
        lines = pc.binary_join_element_wise(*fields, ",").to_pylist()
        stream.write("\n".join([*lines, ""]).encode())


def _convert_to_arrow(column: Any) -> Any:
    if isinstance(column, pa.ChunkedArray):
        kind = column.type
        if pa.types.is_temporal(kind):
            column = column.to_pandas()
        elif pa.types.is_nested(kind) or "binary" in str(kind) or "extension" in str(kind):
            column = pd.Series([None if v is None else str(v) for v in column.to_pylist()])
        else:
            return column
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    return pa.array(column.astype(str).mask(column.isna()), pa.string(), from_pandas=True)


def _format_fields(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return text
    is_quoted = ~match_cells(text, _UNQUOTED)
    cells = text.filter(is_quoted)
    is_unsafe = match_cells(cells, _NEEDS_ESCAPING) & ~match_cells(cells, _SIGNED_VALUE)
    if is_unsafe.any():
        escaped = list(map(escape_text, cells.filter(is_unsafe).to_pylist()))
        cells = pc.replace_with_mask(cells, pa.array(is_unsafe), pa.array(escaped))
    cells = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.replace_with_mask(text, pa.array(is_quoted), cells)
