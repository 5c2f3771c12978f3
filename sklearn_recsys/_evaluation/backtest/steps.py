"""Cutting a test period into the steps of a replay."""

import numpy as np
import pandas as pd

from ..._data.clock import are_dates, are_positions, present
from ..._data.durations import length_for
from ..._utils.messages import Argument, Message
from ..._utils.typing import Duration
from .splits import Splitting

MAX_STEPS = 10_000


def has_clock(users: np.ndarray, times: np.ndarray) -> bool:
    """Whether the times compare across users, as dates do and positions do not."""
    if are_dates(times):
        return True
    order = np.lexsort((times, users))
    return not are_positions(times[order].astype(float), np.diff(users[order], prepend=-1) > 0)


def step_numbers(times: np.ndarray, update_every: Duration) -> np.ndarray:
    """Each row's step, in floats. The first starts at the earliest row, and includes its start."""
    if times.dtype.kind in "iu":
        times = times.astype(np.int64)  # the span may not fit a narrower type
    ages, length = times - times.min(), length_for(times, update_every, "update_every")
    # In floats, 0.7 - 0.6 falls just short of 0.1.
    return np.floor(np.round(ages / length, 9)) if ages.dtype.kind == "f" else ages // length * 1.0


def check_steps(
    update_every: Duration, splitting: Splitting, users: np.ndarray, times: np.ndarray | None
) -> None:
    def refusal(problem: str) -> ValueError:
        return ValueError(Message(Argument(f"update_every={update_every!r}"), f" {problem}"))

    if times is None or not has_clock(users, times):
        found = "no times" if times is None else "only each user's positions, such as 1, 2, 3"
        raise refusal(f"needs real dates or timestamps, and the log has {found}. Leave it out.")
    try:
        length = length_for(times, update_every, "update_every")
    except ValueError as error:
        problem = str(error).removeprefix("update_every")
        raise ValueError(Message(Argument("update_every"), problem)) from None
    if any(times[train].max() > times[test].min() for train, test in splitting.folds):
        raise refusal(
            "replays periods that follow their training rows, and some of these test rows are "
            "earlier. Use cv=TimeSplit(...)."
        )
    if (test_size := getattr(splitting.splitter, "test_size", None)) is not None:
        longest = length_for(times, test_size, "test_size")
    else:
        longest = max(times[test].max() - times[train].max() for train, test in splitting.folds)
    if length > longest:
        period = test_size or (pd.Timedelta(longest) if are_dates(times) else longest)
        raise refusal(
            f"is longer than the test period, {period}, so no model would be updated. Give a "
            "shorter step, or leave it out."
        )
    n_steps, now = 0.0, present(times)
    for _, test in splitting.folds:
        # A stray row in the far future makes one more step, and not all those that lead up to it.
        numbers, is_stray = step_numbers(times[test], update_every), times[test] > now
        n_steps += numbers[~is_stray].max(initial=-1) + 1 + len(np.unique(numbers[is_stray]))
    if n_steps > MAX_STEPS:
        raise refusal(
            f"makes {n_steps:,.0f} steps, and the most is {MAX_STEPS:,}. Give a longer step, or "
            "test on fewer or shorter periods."
        )
