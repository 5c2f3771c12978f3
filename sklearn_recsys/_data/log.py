"""From X, y and sample_weight to a checked log of interactions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from .._utils.messages import warn
from .._utils.threads import Threads
from .ids import Ids, encode
from .table import Table

# The solvers square values in float32 after scaling them, and store factors of their size.
MAX_VALUE = 1e30


@dataclass(frozen=True)
class Log:
    """Checked interactions, one a row. `values` or `weights` of None stand for all ones."""

    users: Ids
    items: Ids
    values: np.ndarray | None
    weights: np.ndarray | None
    # Which rows of the table these are, if not all.
    kept: np.ndarray | None = None


def read_log(
    table: Table, columns: tuple[int, int], y: Any, sample_weight: Any, threads: Threads
) -> Log:
    """Check every row, then drop those of weight 0."""
    values = None if y is None else _numbers(y, "y", table.n_rows, table.first_row)
    tasks = [
        (table.column(position), table.label(position), table.first_row) for position in columns
    ]
    if table.n_rows > 50_000:
        users, items = threads.map(lambda task: encode(*task), tasks)
    else:
        users, items = (encode(*task) for task in tasks)
    if sample_weight is None:
        return Log(users, items, values, None)
    if np.isscalar(sample_weight):
        sample_weight = np.full(table.n_rows, sample_weight)
    weights = _numbers(sample_weight, "sample_weight", table.n_rows)
    if (weights < 0).any():
        row = (weights < 0).argmax()
        raise ValueError(f"sample_weight must not be negative; got {weights[row]} at row {row}.")
    kept = weights > 0
    if kept.all():
        return Log(users, items, values, weights)
    if not kept.any():
        raise ValueError("Every sample_weight is zero. At least one weight must be positive.")
    return Log(
        users[kept], items[kept], None if values is None else values[kept], weights[kept], kept
    )


def _numbers(column: Any, name: str, n_rows: int, first_row: int = 0) -> np.ndarray:
    label = f"{name} ({column.name!r})" if getattr(column, "name", None) else name
    values = np.asarray(column)
    if name == "y" and values.shape == (n_rows, 1):
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
        )
        values = values[:, 0]
    if values.shape != (n_rows,):
        raise ValueError(
            f"{label} must hold one number for each of the {n_rows} rows of X; got shape "
            f"{values.shape}."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {label} must hold real numbers.")
    if values.dtype.kind in "mM":
        raise ValueError(f"{label} must hold numbers; got {values.dtype}. Convert it first.")
    numbers = values if values.dtype.kind in "biuf" else pd.to_numeric(values, errors="coerce")
    numbers = np.ascontiguousarray(numbers, np.float64)
    if n_rows and not -MAX_VALUE <= numbers.min() <= numbers.max() <= MAX_VALUE:
        row = int((np.abs(numbers) <= MAX_VALUE).argmin())
        value = "NaN" if pd.isna(values[row]) else repr(values[row : row + 1].tolist()[0])
        raise ValueError(
            f"Input {name} contains {value} at row {first_row + row}, but {label} must hold "
            f"finite numbers (no infinity, at most {MAX_VALUE:g} in size). Drop or fill such rows."
        )
    return numbers
