"""Weights that fade with age."""

import re
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .._utils.params import check_number
from .._utils.state import State
from .._utils.typing import Duration
from .clock import check_same_kind
from .log import Log
from .pairs import MAX_HALVINGS
from .stray_times import warn_of_stray_times
from .table import Table

# What pandas misreads: ISO 8601's months as minutes, its "P1.5D" as 5 days and a second, and a
# decimal comma as nothing.
_MISREAD = re.compile(r"^\W*P([^T]*M|.*\.\d*[WDHM])|\d,(?!\d{3}(?!\d))\d")


@dataclass(frozen=True)
class Recency:
    """A fitted model's half-life, its time column, and the latest time that it has seen."""

    half_life: Duration
    time_col: str | int
    # Of shape (1,).
    latest: np.ndarray

    @classmethod
    def fit(
        cls, table: Table, log: Log, half_life: Duration, time_col: str | int
    ) -> tuple["Recency", Log]:
        times = log.times(table, time_col)
        recency = cls(half_life, table.key(time_col, "time_col"), times.max(keepdims=True))
        length = length_for(times, half_life, "half_life")
        warn_of_stray_times(times, recency.time_col, harmless=length, kept=log.kept)
        weights = decay(times, recency.latest, half_life)
        if np.mean(weights <= 0.5**MAX_HALVINGS) > 0.99:
            warn(
                f"Under half_life={half_life!r}, over 99% of the rows have faded to nothing. Check "
                "its unit ('6m' is six minutes), and that no time lies far in the future."
            )
        return recency, _weighted(log, weights)

    def query(self, table: Table, log: Log, time_col: str | int) -> Log:
        """Each user's rows age to their own last, so that a list does not depend on the others."""
        if table.n_columns == 2:
            return log
        times = self.times(table, log, time_col)
        last = pd.Series(times).groupby(log.users.codes).max().to_numpy()
        last = np.maximum(last, self.latest)
        log = _weighted(log, decay(times, last[log.users.codes], self.half_life))
        return replace(log, history_share=decay(self.latest, last, self.half_life))

    def update(self, table: Table, log: Log, time_col: str | int) -> tuple["Recency", Log]:
        """Later rows make the whole history age."""
        times = self.times(table, log, time_col)
        latest = np.maximum(times.max(keepdims=True), self.latest)
        if latest > self.latest:
            length = length_for(times, self.half_life, "half_life")
            warn_of_stray_times(
                times, self.time_col, harmless=length, earlier=self.latest, kept=log.kept
            )
            log = replace(log, history_share=decay(self.latest, latest, self.half_life)[0])
        log = _weighted(log, decay(times, latest, self.half_life))
        return replace(self, latest=latest), log

    def times(self, table: Table, log: Log, time_col: str | int) -> np.ndarray:
        """From the column used in fit or, in a table that lacks it, from `time_col`."""
        times = log.times(table, self.time_col if table.has(self.time_col) else time_col)
        check_same_kind(times, self.latest)
        return times

    def state(self) -> dict[str, Any]:
        return {"half_life": self.half_life, "time_col": self.time_col, "latest": self.latest}

    @classmethod
    def from_state(cls, state: State) -> "Recency":
        state.require(np.shape(state["latest"]) == (1,), "latest", "is not one time")
        half_life = state["half_life"]
        if isinstance(half_life, str) and _MISREAD.search(half_life):
            # Format 1 may hold one, and its model answers by the length that it was fitted with.
            half_life = pd.Timedelta(half_life)
        return cls(half_life, state["time_col"], state["latest"])


def _weighted(log: Log, weights: np.ndarray) -> Log:
    return replace(log, weights=weights if log.weights is None else weights * log.weights)


def check_half_life(half_life: Any, name: str = "half_life") -> float | np.timedelta64:
    if not isinstance(half_life, str | timedelta | np.timedelta64):
        check_number(name, half_life, strict=True)
        return float(half_life)
    if isinstance(half_life, str) and _MISREAD.search(half_life):
        raise ValueError(
            f"{name}={half_life!r} is ambiguous: months differ in length, and a fraction needs the "
            "form '1.5D'. Give days, hours or minutes, such as '182D', '36h' or '6min'."
        )
    try:
        # pandas would read a number without a unit as nanoseconds.
        unitless = isinstance(half_life, str) and not any(map(str.isalpha, half_life))
        duration = pd.NaT if unitless else pd.Timedelta(half_life)
    except ValueError:
        duration = pd.NaT
    if not duration > pd.Timedelta(0):
        raise ValueError(
            f"{name} must be a positive number or a duration such as '30D'; got {half_life!r}."
        )
    return duration.to_timedelta64()


def length_for(times: np.ndarray, given: Any, name: str) -> float | np.timedelta64:
    """The argument `name` as a length of time in the unit of these times."""
    length = check_half_life(given, name)
    dated = times.dtype.kind == "M"
    if dated and isinstance(length, float):
        raise ValueError(
            f"{name}={given!r} has no unit, and the time column holds dates. "
            "Give a duration such as '30D'."
        )
    if not dated and not isinstance(length, float):
        raise ValueError(
            f"{name}={given!r} is a duration, and the time column holds numbers. Give a "
            "number in the column's unit, or convert the column with pandas.to_datetime."
        )
    return length


def decay(times: np.ndarray, latest: np.ndarray, half_life: Any) -> np.ndarray:
    """½ ** (age / half_life)"""
    length = length_for(times, half_life, "half_life")
    ages = latest - times if times.dtype.kind == "M" else latest.astype(np.float64) - times
    return 0.5 ** (ages / length).clip(0, MAX_HALVINGS)
