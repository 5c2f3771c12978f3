"""Cells of JSON or Parquet that hold objects or lists. They are explained, and not read."""

import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

_SAMPLE_ROWS = 100


def describe_nesting(frame: pd.DataFrame) -> str:
    """How to flatten the first rows, to follow an error. Empty if they are flat."""
    nested = {}
    for name, column in frame.head(_SAMPLE_ROWS).items():
        if filled := [cell for cell in column if is_list_like(cell) and len(cell)]:
            nested[name] = filled[0]
    if not nested:
        return ""
    flat = [name for name in frame.columns if name not in nested][:10]
    # A list of objects is the likeliest to hold the rows.
    name = next((name for name in nested if _holds_objects(nested[name])), next(iter(nested)))
    return f" The file is nested, in {name!r}. {_remedy(name, nested[name], flat)}"


def check_flat(column: pd.Series, name: str, nesting: str) -> None:
    """Refuse cells that would be taken for one value as text. `nesting` is the table's."""
    if column.dtype != object or infer_dtype(column) in ("string", "integer"):
        return
    if (nested := column.map(is_list_like)).any():
        at = nested.argmax()
        raise ValueError(
            f"Column {name!r}, row {column.index[at]}: the cell holds several values."
            + (nesting or f" {_remedy(name, column.iloc[at], [])}")
        )


def _holds_objects(cell: list | dict) -> bool:
    return not isinstance(cell, dict) and any(isinstance(entry, dict) for entry in cell)


def _remedy(name: str, cell: list | dict, flat: list[str]) -> str:
    if _holds_objects(cell):
        call = f"pandas.json_normalize(records, {name!r}, meta={flat})"
    elif isinstance(cell, dict):
        call = "pandas.json_normalize(records)"
    else:
        call = f"pandas.json_normalize(records).explode({name!r})"
    return f"To use what is in there, load the file as a list of records and flatten it: {call}."
