"""Times of any kind as plain numbers, and the one notion of "now".

Now is the latest time that the bulk of the rows has reached. A *stray* row lies beyond it, as one
with a mistyped year does, and counts as being now.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._utils.state import State

# At most this share of a log is stray.
STRAY_SHARE = 0.05
# Time goes on for as long as rows come at this share of their usual rate.
LEAST_RATE = 0.05
# It also goes on over a usual pause, such as a night: twice the third longest so far. At the
# least, that is the usual time of so many rows, and this share of the time that the pace covers.
PAUSE_FACTOR, N_PAUSES, PAUSE_ROWS, PAUSE_SHARE = 2, 3, 50, 0.002
# Updates that lie wholly ahead are believed after this share of the rows, within these bounds.
BULK_SHARE, BULK_ROWS = 0.002, (10, 100)
# Times of this many times the size, which also lie this many spans away, are in another unit.
UNIT_RATIO, FAR_SPANS = 20, 10
_YEAR = 366 * 86_400.0


def elapsed(times: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Floats that count from `origin`, of shape (1,): in seconds for dates, or in the times' unit.

    Subtracting first keeps apart times that float64 could not.
    """
    if times.dtype.kind == "M":
        # In microseconds, which reach any year. Nanoseconds overflow after three centuries.
        coarse, start = times.astype("datetime64[us]"), origin.astype("datetime64[us]")
        seconds = (coarse - start) / np.timedelta64(1, "s")
        if times.dtype == "datetime64[ns]":
            # What the cast to microseconds cut off.
            seconds += (times - coarse) / np.timedelta64(1, "s")
        return seconds
    if times.dtype.kind in "iu" and origin.dtype.kind in "iu":
        return (times.astype(np.int64) - origin.astype(np.int64)).astype(np.float64)
    return times.astype(np.float64) - origin.astype(np.float64)


def are_dates(times: np.ndarray) -> bool:
    return times.dtype.kind == "M"


def are_positions(times: np.ndarray, is_first: np.ndarray, origin: float = 0.0) -> bool:
    """Whether numbers only count each user's steps: most start at 0 or 1, and go up by one step.

    They count from `origin`, and are sorted by user and time. `is_first` marks each user's first.
    """
    gaps = np.diff(times)
    is_step = ~is_first[1:] & (gaps > 0)
    if not is_step.any() or abs(origin + times.min()) > 1.5 * np.median(gaps[is_step]):
        return False
    ranks = np.unique(times, return_inverse=True)[1]
    return bool(np.median(np.diff(ranks)[is_step]) == 1 and np.median(ranks[is_first]) == 0)


class Moments(NamedTuple):
    """A log's distinct times, in order, and the number of rows of each."""

    times: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray) -> "Moments":
        # Integers sort several times faster than dates.
        keys = times.view(np.int64) if are_dates(times) else times
        distinct, counts = np.unique(keys, return_counts=True)
        return cls(distinct.view(times.dtype), counts)

    def place_of(self, n_rows: float) -> int:
        """Where the row is that has so many before it."""
        return min(int(self.counts.cumsum().searchsorted(n_rows, "right")), len(self.times) - 1)

    @property
    def median(self) -> np.ndarray:
        """Of shape (1,). Unlike the first or the last time, it is never a stray one."""
        return self.times[[self.place_of(self.counts.sum() // 2)]]

    @property
    def now(self) -> np.ndarray:
        """Of shape (1,)."""
        times = elapsed(self.times, self.median)
        return self.times[[times.searchsorted(Pace.of(Moments(times, self.counts)).now)]]


def present(times: np.ndarray) -> np.ndarray:
    """Now, of shape (1,) and of the times' type."""
    return Moments.of(times).now


@dataclass(frozen=True)
class Pace:
    """How far a log has come and how fast, in elapsed time. That tells strays from progress."""

    now: float
    # The rows since some time near the middle of the log, and their longest pauses, in order.
    since: float
    n_rows: float
    pauses: np.ndarray
    # The rows of the last updates, if all of them were stray.
    n_ahead: int = 0

    @classmethod
    def of(cls, moments: Moments) -> "Pace":
        (times, counts), total = moments, moments.counts.sum()
        n_sure = moments.place_of(total - 1 - int(STRAY_SHARE * total)) + 1
        # One moment alone has no pace.
        n_sure = n_sure if n_sure > 1 else len(times)
        pace = cls.ending(Moments(times[:n_sure], counts[:n_sure]))
        return pace._until_strays(times[n_sure:], counts[n_sure:])

    @classmethod
    def ending(cls, moments: Moments) -> "Pace":
        """Of a log that has no strays."""
        times, counts = moments
        first = max(min(moments.place_of(counts.sum() // 2), len(times) - 1 - N_PAUSES), 0)
        start = cls(float(times[first]), float(times[first]), float(counts[first]), np.empty(0))
        return start._through(times[first + 1 :], counts[first + 1 :])

    def after(self, times: np.ndarray) -> "Pace":
        """Once a batch with these times has come."""
        later = Moments.of(times[times > self.now])
        if not len(later.times):
            return replace(self, n_rows=self.n_rows + len(times), n_ahead=0)
        if not len(self.pauses):
            # So far there was one moment, which has no pace.
            whole = Moments(np.append(self.now, later.times), np.append(self.n_rows, later.counts))
            return Pace.of(whole)
        # The batch's latest rows may be stray: half of it, or all until a bulk of rows lies ahead,
        # but never over STRAY_SHARE of the log, of which `n_rows` are about half.
        n_to_bulk = np.clip(BULK_SHARE * self.n_rows, *BULK_ROWS) - self.n_ahead
        most_strays = 2 * STRAY_SHARE * (self.n_rows + len(times))
        n_sure = later.counts.sum() - int(min(max(n_to_bulk, len(times) // 2), most_strays))
        sure = later.place_of(n_sure - 1) + 1 if n_sure > 0 else 0
        pace = self._through(later.times[:sure], later.counts[:sure])
        pace = pace._until_strays(later.times[sure:], later.counts[sure:])
        return replace(pace, n_ahead=self.n_ahead + len(times) if times.min() > pace.now else 0)

    def _through(self, times: np.ndarray, counts: np.ndarray) -> "Pace":
        """Moved on through all of these later moments."""
        if not len(times):
            return self
        pauses = np.sort(np.append(self.pauses, np.diff(times, prepend=self.now)))[-N_PAUSES:]
        return Pace(float(times[-1]), self.since, self.n_rows + float(counts.sum()), pauses)

    def _until_strays(self, times: np.ndarray, counts: np.ndarray) -> "Pace":
        """Moved on through these later moments, as far as the first that is stray."""
        pace, rate = self, self.n_rows / (self.now - self.since) if len(times) else 0.0
        while len(times):
            # After taking 0, 1, 2, ... of the moments: the time gone by, and the rows gained.
            ahead, n_rows = np.append(0, times - pace.now), np.append(0, counts.cumsum())
            # So many come, on the whole, at the least rate or faster.
            dense = int(np.argmax(n_rows - LEAST_RATE * rate * ahead))
            usual_rows = max(PAUSE_ROWS, PAUSE_SHARE * pace.n_rows)
            usual_pause = max(PAUSE_FACTOR * pace.pauses[0], usual_rows / rate)
            near = int(ahead.searchsorted(ahead[dense] + usual_pause, "right")) - 1
            # The rows within a usual pause count too, unless they only begin a trickle of strays.
            ends_there = near == len(times) or ahead[near + 1] - ahead[near] > usual_pause
            if not (n := near if ends_there else dense):
                break
            pace = pace._through(times[:n], counts[:n])
            # A log that thins out goes on at the rate of its last rows. Strays begin at a drop.
            first = max(int(n_rows.searchsorted(n_rows[n] - 2 * PAUSE_ROWS)) - 1, 0)
            last_rate = (n_rows[n] - n_rows[first]) / (ahead[n] - ahead[first])
            if last_rate > rate / 2:
                break
            times, counts, rate = times[n:], counts[n:], last_rate
        return pace


@dataclass(frozen=True)
class Clock:
    """A fitted model's times: where they are in a table, what they count from, and now."""

    column: str | int
    # Of shape (1,). None if the model knows only the order of its times, and so counts rows.
    origin: np.ndarray | None
    pace: Pace

    @classmethod
    def of(cls, column: str | int, moments: Moments) -> Self:
        origin = moments.median
        return cls(column, origin, Pace.of(Moments(elapsed(moments.times, origin), moments.counts)))

    @property
    def now(self) -> float:
        return self.pace.now

    @property
    def has_dates(self) -> bool:
        return self.origin is not None and are_dates(self.origin)

    def elapsed(self, times: np.ndarray) -> np.ndarray:
        if self.origin is None:
            # As shares of the log, of which the pace has counted half.
            return self.now + np.sort(times).searchsorted(times, "right") / (2 * self.pace.n_rows)
        if are_dates(times) != self.has_dates:
            raise ValueError(
                f"The times are {times.dtype}, but were {self.origin.dtype} in fit. Convert them."
            )
        return elapsed(times, self.origin)

    def after(self, times: np.ndarray) -> Self:
        """Once a batch with these elapsed times has come."""
        pace = self.pace.after(times)
        self.check_unit(times, pace.now)
        return replace(self, pace=pace)

    def check_unit(self, times: np.ndarray, now: float | None = None) -> None:
        """Refuse elapsed times such as milliseconds beside seconds. They would lead to `now`."""
        if self.origin is None:
            return
        zero = elapsed(np.zeros(1, self.origin.dtype), self.origin)[0]
        middle, span = float(np.median(times)), 2 * (self.now - self.pace.since)
        given, own = abs(middle - zero), abs(self.now - zero)
        is_early = given < own / UNIT_RATIO and middle < self.now - 2 * span
        is_late = given > own * UNIT_RATIO and middle > self.now + FAR_SPANS * span
        # A log's first few rows, or its first moment, say nothing of how long it will be.
        has_span = span > 0 and self.pace.n_rows >= PAUSE_ROWS
        if self.has_dates:
            # A few rows of a mistyped year are only stray.
            is_late = has_span and now is not None and now > self.now + max(FAR_SPANS * span, _YEAR)
        # A small number by itself, such as day 0, says nothing of its unit.
        if (is_early or is_late) and (has_span or own > _YEAR):
            raise ValueError(
                f"The times in column {self.column!r} are about {self._spelled(middle - zero)}, "
                f"and the model's end at {self._spelled(self.now - zero)}. Convert them to the "
                "unit that fit had or, if they are right, fit again on all the rows."
            )

    def _spelled(self, since_zero: float) -> str:
        if self.has_dates:
            return str(pd.Timestamp(np.datetime64(round(since_zero), "s")))
        return f"{since_zero:.15g}"

    def state(self) -> dict[str, Any]:
        return {"column": self.column, "origin": self.origin} | vars(self.pace)

    @classmethod
    def from_state(cls, state: State) -> Self:
        origin, pauses = state["origin"], state.array("pauses", None)
        state.require(origin is None or np.shape(origin) == (1,), "origin", "is not one time")
        now, since, n_rows, n_ahead = map(state.number, ["now", "since", "n_rows", "n_ahead"])
        state.require(since < now or not len(pauses), "since", "is not before now")
        return cls(state["column"], origin, Pace(now, since, n_rows, pauses, int(n_ahead)))
