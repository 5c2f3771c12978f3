"""pandas and polars values, as they occur in `item_features`, `item_ids` and `half_life`."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from .tree import Kind, Unsupported

# The polars types that take arguments, and the attributes that hold those.
_POLARS_ARGUMENTS = {
    "Array": ["inner", "size"],
    "Datetime": ["time_unit", "time_zone"],
    "Decimal": ["precision", "scale"],
    "Duration": ["time_unit"],
    "Enum": ["categories"],
    "List": ["inner"],
}


def _values(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(values: Any, index: pd.Index, name: Any = None) -> pd.Series:
    # pandas would repeat a scalar, or a single value, along an index of any length.
    if not isinstance(values, np.ndarray | ExtensionArray) or values.shape != (len(index),):
        raise ValueError("a pandas column does not have one value for each row")
    return pd.Series(values, index, values.dtype, name, copy=False)


def _build_frame(values: list, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    rows = pd.RangeIndex(len(index))
    frame = pd.DataFrame({n: _series(v, rows) for n, v in enumerate(values)}, rows)
    frame.index, frame.columns = index, columns
    return frame


def _build_extension(items: np.ndarray, dtype: str) -> Any:
    if dtype != "str" and not isinstance(pd.api.types.pandas_dtype(dtype), ExtensionDtype):
        raise ValueError(f"{dtype!r} is not a pandas dtype")
    # Before pandas 3, "str" gives a column of objects.
    return _values(pd.Series(_array(items), dtype=dtype))


def _array(values: Any) -> Any:
    if not isinstance(values, np.ndarray | ExtensionArray) or values.ndim != 1:
        raise ValueError(f"a flat array was expected, not a {type(values).__name__}")
    return values


def _build_timestamp(utc: np.datetime64, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(utc) if zone is None else pd.Timestamp(utc, tz="UTC").tz_convert(zone)


def _is_polars(class_name: str) -> Any:
    # A value can be from polars only if the user has imported it.
    return lambda value: isinstance(value, getattr(sys.modules.get("polars"), class_name, ()))


def _polars() -> Any:
    try:
        import polars
    except ImportError:
        raise ImportError(
            "This model's parameters hold polars data. Install polars to load it."
        ) from None
    return polars


def _split_polars_dtype(dtype: Any) -> dict[str, Any]:
    name = dtype.base_type().__name__
    if name in ("Object", "Struct"):
        raise Unsupported(dtype)
    return {"name": name, "arguments": [getattr(dtype, a) for a in _POLARS_ARGUMENTS.get(name, [])]}


def _build_polars_dtype(name: str, arguments: list) -> Any:
    cls = getattr(_polars(), name)
    if not issubclass(cls, _polars().DataType):
        raise ValueError(f"{name!r} is not a polars dtype")
    return cls(*arguments)


def _split_polars_series(series: Any) -> dict[str, Any]:
    # Python's own times would lose nanoseconds.
    held = series.to_physical() if series.dtype.is_temporal() else series
    compact = (held.dtype.is_integer() or held.dtype.is_float()) and not held.null_count()
    values = held.to_numpy() if compact else held.to_list()
    return {"name": series.name, "values": values, "dtype": series.dtype}


def _build_polars_series(name: str, values: Any, dtype: Any) -> Any:
    values = values if isinstance(values, list) else _array(values)
    if dtype.is_temporal():
        return _polars().Series(name, values, _polars().Int64).cast(dtype)
    return _polars().Series(name, values, dtype)


KINDS = [
    Kind("pandas.NA", lambda value: value is pd.NA, lambda _: {}, lambda: pd.NA),
    Kind("pandas.NaT", lambda value: value is pd.NaT, lambda _: {}, lambda: pd.NaT),
    Kind("pandas.Timedelta", pd.Timedelta, lambda span: {"value": span.asm8}, pd.Timedelta),
    Kind(
        "pandas.Timestamp",
        pd.Timestamp,
        lambda time: {"utc": time.asm8, "zone": time.tz and str(time.tz)},
        _build_timestamp,
    ),
    Kind(
        "pandas.Interval",
        pd.Interval,
        lambda span: {"left": span.left, "right": span.right, "closed": span.closed},
        pd.Interval,
    ),
    Kind(
        "pandas.Period",
        pd.Period,
        lambda period: {"ordinal": period.ordinal, "freq": period.freqstr},
        pd.Period,
    ),
    Kind(
        "pandas.Categorical",
        pd.Categorical,
        lambda c: {"codes": c.codes, "categories": c.categories, "ordered": c.ordered},
        lambda codes, categories, ordered: pd.Categorical.from_codes(
            _array(codes), categories, ordered
        ),
    ),
    Kind(
        "pandas.SparseArray",
        pd.arrays.SparseArray,
        lambda array: {"values": array.to_dense(), "fill_value": array.fill_value},
        lambda values, fill_value: pd.arrays.SparseArray(_array(values), fill_value=fill_value),
    ),
    Kind(
        "pandas.array",
        ExtensionArray,
        lambda array: {"items": np.fromiter(array, object), "dtype": str(array.dtype)},
        _build_extension,
    ),
    Kind(
        "pandas.RangeIndex",
        pd.RangeIndex,
        lambda index: {name: getattr(index, name) for name in ("start", "stop", "step", "name")},
        pd.RangeIndex,
    ),
    Kind(
        "pandas.MultiIndex",
        pd.MultiIndex,
        lambda index: {
            "levels": [_values(index.get_level_values(n)) for n in range(index.nlevels)],
            "names": list(index.names),
        },
        lambda levels, names: pd.MultiIndex.from_arrays(list(map(_array, levels)), names=names),
    ),
    Kind(
        "pandas.Index",
        pd.Index,
        lambda index: {"values": _values(index), "name": index.name},
        lambda values, name: pd.Index(_array(values), values.dtype, name=name),
    ),
    Kind(
        "pandas.Series",
        pd.Series,
        lambda series: {"values": _values(series), "index": series.index, "name": series.name},
        _series,
    ),
    Kind(
        "pandas.DataFrame",
        pd.DataFrame,
        lambda frame: {
            "values": [_values(column) for _, column in frame.items()],
            "index": frame.index,
            "columns": frame.columns,
        },
        _build_frame,
    ),
    Kind("polars.DataType", _is_polars("DataType"), _split_polars_dtype, _build_polars_dtype),
    Kind("polars.Series", _is_polars("Series"), _split_polars_series, _build_polars_series),
    Kind(
        "polars.DataFrame",
        _is_polars("DataFrame"),
        lambda frame: {"columns": frame.get_columns()},
        lambda columns: _polars().DataFrame(columns),
    ),
]
