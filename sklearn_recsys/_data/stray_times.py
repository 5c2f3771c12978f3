"""A few rows dated long after the others, which would be taken for the present."""

from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn

_SAMPLE = 10_000
# A pause stands out if it is this many times the third longest of so many pauses before it.
# The very longest varies too much by chance, and may be a holiday.
_FACTOR, _N_PAUSES = 5, 100
# A pause is a habit, such as a shop's night, if the log has had this many that were as long.
_N_HABIT = 20
# Up to this many rows are few, as are 1% of a long log.
_FEW = 10
_N_NAMED = 5


def warn_of_stray_times(
    times: np.ndarray,
    column: str | int,
    *,
    harmless: Any = None,
    earlier: np.ndarray | None = None,
    kept: np.ndarray | None = None,
    name_rows: bool = True,
) -> None:
    """Warn if the last few of `times` follow an unusual pause. It sorts only a small share of them.

    `harmless` is the longest pause that needs no warning, by default a hundredth of the span.
    `earlier` has times that a model already holds, if these rows update it. `kept` is `Log.kept`.
    """
    n_few = max(_FEW, len(times) // 100)
    if earlier is None:
        n_few, earlier = min(n_few, len(times) // 20), times[:0]
    if not n_few or not len(times):
        return
    outline = _outline(times)
    if len(earlier):
        # Only rows after the model's latest time can move it.
        outline = outline[outline > earlier.max()]
        n_few = min(n_few, len(outline))
        outline = np.concatenate([_outline(earlier), outline])
    moments = outline[np.append(True, outline[1:] != outline[:-1])]
    pauses = np.diff(moments if moments.dtype.kind == "M" else moments.astype(np.float64))
    first = int(moments.searchsorted(outline[max(len(outline) - n_few - 1, 0)]))
    before, after = pauses[:first], pauses[first:]
    if harmless is None:
        if not len(before):
            return
        harmless = before.sum() / 100
    long = first + np.flatnonzero((after > harmless) & (after > _limit(before)))
    # A log that thins out toward its end has ever longer pauses, none of which stands out.
    last = next((moments[at] for at in long if pauses[at] > _limit(pauses[:at])), None)
    if last is None:
        return

    strays = np.flatnonzero(times > last)
    rows = strays if kept is None else np.flatnonzero(kept)[strays]
    named = [
        f"row {row} ({_spelled(time)})" if name_rows else _spelled(time)
        for row, time in zip(rows[:_N_NAMED], times[strays], strict=False)
    ]
    warn(
        f"In column {column!r}, {len(strays):,} row(s) are dated long after all the others, which "
        f"end at {_spelled(last)}: {', '.join(named)}{' and more' * (len(strays) > _N_NAMED)}. "
        "The latest time is taken as now, so they make the rest look old. If those times are "
        "wrong, correct them or drop the rows."
    )


def _limit(pauses: np.ndarray) -> Any:
    """The longest pause that does not stand out after these."""
    if not len(pauses):
        return pauses.sum()
    limit = _FACTOR * np.sort(pauses[-_N_PAUSES:])[-3:][0]
    return max(limit, np.sort(pauses)[-_N_HABIT:][0])


def _outline(times: np.ndarray) -> np.ndarray:
    """In order, about the last 2% of the times and a sample of the others."""
    if times.dtype.kind == "M":
        # Integers sort several times faster.
        return _outline(times.view(np.int64)).view(times.dtype)
    sample = np.sort(times[:: len(times) // _SAMPLE + 1])
    if len(sample) == len(times):
        return sample
    start = sample[-len(sample) // 50]
    return np.concatenate([sample[sample <= start], np.sort(times[times > start])])


def _spelled(time: Any) -> str:
    return str(pd.Timestamp(time) if isinstance(time, np.datetime64) else time)
