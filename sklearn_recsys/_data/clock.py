"""Times of any kind as plain numbers, so that a history can hold them."""

import numpy as np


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


def check_same_kind(times: np.ndarray, fitted: np.ndarray) -> None:
    if are_dates(times) != are_dates(fitted):
        raise ValueError(
            f"The times are {times.dtype}, but were {fitted.dtype} in fit. Convert them."
        )
