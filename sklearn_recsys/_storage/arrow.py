"""pyarrow's tables and columns, and the pandas columns that wrap them.

Only their types are in Arrow's own encoding. Its data may be compressed, which would let a small
file ask for any amount of memory.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

from .tree import Kind


def _is_arrow(class_name: str) -> Any:
    # A value can be from pyarrow only if that has been imported.
    return lambda value: isinstance(value, getattr(sys.modules.get("pyarrow"), class_name, ()))


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError:
        raise ImportError(
            "This model's parameters hold Arrow data. Install pyarrow to load it."
        ) from None
    return pyarrow


def _split_array(array: Any) -> dict[str, Any]:
    types = _pyarrow().types
    is_number = types.is_integer(array.type) or types.is_floating(array.type)
    values = array.to_numpy() if is_number and not array.null_count else array.to_pylist()
    return {"values": values, "schema": _pyarrow().schema([("", array.type)])}


def _build_array(values: Any, schema: Any) -> Any:
    if not isinstance(values, list | np.ndarray):
        raise ValueError(f"a list or an array was expected, not a {type(values).__name__}")
    return _pyarrow().array(values, schema.field(0).type)


def _split_dictionary(array: Any) -> dict[str, Any]:
    return {"indices": array.indices, "dictionary": array.dictionary, "ordered": array.type.ordered}


def _build_dictionary(indices: Any, dictionary: Any, ordered: bool) -> Any:
    return _pyarrow().DictionaryArray.from_arrays(_own(indices), _own(dictionary), ordered=ordered)


def _own(column: Any) -> Any:
    # pyarrow would expand a range in its place to any length.
    if not isinstance(column, _pyarrow().Array | _pyarrow().ChunkedArray):
        raise ValueError(f"an Arrow column was expected, not a {type(column).__name__}")
    return column


def _split_table(table: Any) -> dict[str, Any]:
    return {"columns": table.columns, "schema": table.schema}


KINDS = [
    Kind(
        "arrow.Schema",
        _is_arrow("Schema"),
        lambda schema: {"encoded": schema.serialize().to_pybytes()},
        lambda encoded: _pyarrow().ipc.read_schema(_pyarrow().py_buffer(encoded)),
    ),
    Kind("arrow.Dictionary", _is_arrow("DictionaryArray"), _split_dictionary, _build_dictionary),
    Kind("arrow.Array", _is_arrow("Array"), _split_array, _build_array),
    Kind(
        "arrow.ChunkedArray",
        _is_arrow("ChunkedArray"),
        lambda column: {"chunks": column.chunks or [column.combine_chunks()]},
        lambda chunks: _pyarrow().chunked_array(list(map(_own, chunks))),
    ),
    Kind(
        "arrow.RecordBatch",
        _is_arrow("RecordBatch"),
        _split_table,
        lambda columns, schema: _pyarrow().record_batch(list(map(_own, columns)), schema=schema),
    ),
    Kind(
        "arrow.Table",
        _is_arrow("Table"),
        _split_table,
        lambda columns, schema: _pyarrow().table(list(map(_own, columns)), schema=schema),
    ),
    Kind(
        "pandas.ArrowArray",
        lambda value: (
            isinstance(value, pd.arrays.ArrowExtensionArray)
            and isinstance(value.dtype, pd.ArrowDtype)
        ),
        lambda array: {"column": array.__arrow_array__()},
        lambda column: pd.arrays.ArrowExtensionArray(_own(column)),
    ),
]
