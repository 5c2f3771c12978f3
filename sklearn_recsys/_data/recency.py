"""The time column of a log, and weights that fade with age."""

from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .._utils.params import check_number
from .pairs import Pairs
from .table import Table
from .times import parse_times

# Older rows keep this weight, so that they stay in the history and its square inside float32.
_MAX_HALVINGS = 30


def read_times(table: Table, time_col: str | int) -> np.ndarray:
    position = table.find(time_col, "time_col")
    rows = pd.RangeIndex(table.first_row, table.first_row + table.n_rows)
    times = pd.Series(table.column(position)).set_axis(rows)
    return parse_times(times, table.name(position), by_label=True)


def check_half_life(half_life: Any) -> float | np.timedelta64:
    if not isinstance(half_life, str | timedelta | np.timedelta64):
        check_number("half_life", half_life, strict=True)
        return float(half_life)
    try:
        # pandas would read a number without a unit as nanoseconds.
        unitless = isinstance(half_life, str) and not any(map(str.isalpha, half_life))
        duration = pd.NaT if unitless else pd.Timedelta(half_life)
    except ValueError:
        duration = pd.NaT
    if not duration > pd.Timedelta(0):
        raise ValueError(
            f"half_life must be a positive number or a duration such as '30D'; got {half_life!r}."
        )
    return duration.to_timedelta64()


def check_same_kind(times: np.ndarray, fitted: np.ndarray) -> None:
    if (times.dtype.kind == "M") != (fitted.dtype.kind == "M"):
        raise ValueError(
            f"The times are {times.dtype}, but were {fitted.dtype} in fit. Convert them."
        )


def check_some_remain(weights: np.ndarray, half_life: Any) -> None:
    if np.mean(weights <= 0.5**_MAX_HALVINGS) > 0.99:
        warn(
            f"Under half_life={half_life!r}, over 99% of the rows have faded to nothing. Check "
            "its unit ('6m' is six minutes), and that no time lies far in the future."
        )


def fade(pairs: Pairs, share: float) -> Pairs:
    """The pairs with this share of their weight, as time has passed."""
    shares = (0.5**_MAX_HALVINGS / pairs.weights).clip(share, 1)
    return Pairs(
        pairs.pattern, shares * pairs.weights, shares * pairs.totals, share * pairs.scatter
    )


def decay(times: np.ndarray, latest: np.ndarray, half_life: Any) -> np.ndarray:
    """½ ** (age / half_life)"""
    length = check_half_life(half_life)
    dated = times.dtype.kind == "M"
    if dated and isinstance(length, float):
        raise ValueError(
            f"half_life={half_life!r} has no unit, and the time column holds dates. "
            "Give a duration such as '30D'."
        )
    if not dated and not isinstance(length, float):
        raise ValueError(
            f"half_life={half_life!r} is a duration, and the time column holds numbers. Give a "
            "number in the column's unit, or convert the column with pandas.to_datetime."
        )
    ages = latest - times if dated else latest.astype(np.float64) - times
    return 0.5 ** (ages / length).clip(0, _MAX_HALVINGS)
