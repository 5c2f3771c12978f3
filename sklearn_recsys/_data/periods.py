"""A log's last stretch of time, cut into periods to test on."""

import numpy as np
import pandas as pd

from .._utils.typing import Duration
from .clock import Moments, are_dates
from .durations import length_for


def period_starts(moments: Moments, n_splits: int, test_size: Duration | None) -> np.ndarray:
    """The first time in each period. The arguments are those of `TimeSplit`."""
    if not len(moments.times):
        raise ValueError("X has 0 rows, so there is nothing to split.")
    if test_size is None:
        return moments.times[_by_rows(moments.counts, n_splits)]
    return moments.times[_by_length(moments, n_splits, test_size)]


def _by_length(moments: Moments, n_splits: int, test_size: Duration) -> np.ndarray:
    times, now = moments.times, moments.now
    length = length_for(times, test_size, "test_size")
    if not are_dates(times) and length < 1 and not (times % 1).any():
        raise ValueError(
            f"test_size={test_size!r} is under 1, and the times are whole numbers. Give a length "
            "of time in their unit, not a share of the rows."
        )
    if times.dtype.kind == "i":
        times = times.astype(np.int64)  # the span may not fit a narrower type
    ages = now - times[times <= now]
    # In floats, 0.7 - 0.6 falls just short of 0.1.
    back = np.floor(np.round(ages / length, 12)) if ages.dtype.kind == "f" else ages // length
    periods, starts = np.unique((n_splits - back).clip(0), return_index=True)
    if periods[0] > 0:
        span = pd.Timedelta(ages[0]) if are_dates(times) else ages[0]
        raise ValueError(
            f"{n_splits} test period(s) of test_size={test_size!r} leave no row to train on, "
            f"since the times span {span}. Lower test_size or n_splits."
        )
    if len(periods) <= n_splits:
        raise ValueError(
            f"One of the last {n_splits} periods of test_size={test_size!r} has no rows. Make "
            f"them longer. They end at {now[0]}."
        )
    return starts[1:]


def _by_rows(counts: np.ndarray, n_splits: int) -> list[int]:
    if len(counts) <= n_splits:
        raise ValueError(
            f"n_splits={n_splits} needs {n_splits + 1} distinct times, and X has {len(counts)}. "
            "Lower n_splits, or use PerUserKFold."
        )
    before, starts = np.cumsum(counts) - counts, [0]
    for cut in range(1, n_splits + 1):
        ideal = int(np.abs(before - counts.sum() * cut / (n_splits + 1)).argmin())
        # However the times bunch up, every period keeps at least one.
        starts.append(min(max(ideal, starts[-1] + 1), len(counts) - 1 - n_splits + cut))
    return starts[1:]
