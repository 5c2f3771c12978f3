"""Parquet and JSON, which name their columns and type their cells."""

import io
import json
import re

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sklearn_recsys._io.files import needing_extra
from sklearn_recsys._io.table import Typed

# The file starts an object; or some line does, and does not go on to other cells.
JSON_START = re.compile(rb'^\s*(\[\s*)?\{\s*"|[\r\n][ \t\[]*\{\s*"[^"]+"\s*:(?![^\r\n]*\}\t)')
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")


def read_parquet(data: bytes) -> Typed:
    with needing_extra("parquet", KeyError, OSError):
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    exact_below = {}
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f":
            exact_below[at] = 2 / float(np.finfo(f"f{column.dtype.itemsize}").eps)
            # pandas 2 does not take a NaN for missing in its nullable floats.
            frame.isetitem(at, column.to_numpy(np.float64, na_value=np.nan))
        elif column.dtype == object and infer_dtype(column) == "bytes":
            frame.isetitem(at, _bytes_as_text(column))
    return Typed(frame.set_axis(frame.index + 1), exact_below)


def _bytes_as_text(column: pd.Series) -> pd.Series:
    """Some programs store text as bytes. Other bytes, such as those of a UUID, become hex."""
    try:
        return column.map(bytes.decode, na_action="ignore")
    except UnicodeDecodeError:
        return column.map(bytes.hex, na_action="ignore")


def read_json(text: str) -> Typed:
    # pandas' own reader turns a column of integers with a gap into floats, which merges long ids.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    decoder, rows, records = json.JSONDecoder(), [], []
    row, start, end = 1, 0, 0
    while (after := _BETWEEN_OBJECTS.match(text, end)) and after.end() < len(text):
        row, start = row + text.count("\n", start, after.end()), after.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = text[start : start + 40].partition("\n")[0]
            raise ValueError(
                f"Row {row} is not JSON ({error.msg}, at line {error.lineno}); it starts with "
                f"{line!r}. The file must hold only whole objects, with no title or comment."
            ) from error
        rows.append(row)
        records.append(value)
    if len(records) == 1 and isinstance(records[0], list):
        rows, records = list(range(1, len(records[0]) + 1)), records[0]
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, dict):
            raise ValueError(f"Row {row} is not a JSON object. Write one object a record.")
    return Typed(pd.DataFrame(records, index=rows, dtype=object))
