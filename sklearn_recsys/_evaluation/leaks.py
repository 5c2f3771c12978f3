"""Test rows that were also training rows.

Where repeats count, a test pair may well have been seen before. But not every one of them, unless
the log has nothing but repeats, and then the last test rows are later than all the training rows.
"""

from contextlib import suppress

import numpy as np

from .._data.log import Log
from .sources import TrainingRows

# Fewer rows could all be repeats by chance.
_MIN_ROWS = 20


def refuse_leaks(trainings: dict[str, TrainingRows], test: Log, times: np.ndarray | None) -> None:
    """`trainings` is by label, and `times` are those of the test table, if it has any."""
    trainings = {label: one for label, one in trainings.items() if one.log.history}
    leaks = {label: _count_leaked(one, test, times) for label, one in trainings.items()}
    if not any(leaks.values()):
        return
    n_rows = len(test.users.codes)
    n_pairs = len(np.unique(test.users.codes.astype(np.int64) << 32 | test.items.codes))
    same_pairs = all(len(one.seen.indices) == n_pairs for one in trainings.values())
    if same_pairs and min(leaks.values()) == n_rows:
        return  # a train score
    for label, n_leaked in leaks.items():
        if n_leaked:
            raise ValueError(
                f"{n_leaked / n_rows:.0%} of the test rows seem to be among the training rows of "
                f"{label}, so it would score far too high. Split the log first, and fit on the "
                "training rows alone. If they are later repeats, keep the column of times in both."
            )


def _count_leaked(training: TrainingRows, test: Log, times: np.ndarray | None) -> int:
    held, latest = training.holds(test.users, test.items), training.log.latest
    early = np.ones(len(held), bool)
    if times is not None and latest is not None:
        # Dates do not compare with numbers.
        with suppress(TypeError):
            early = (times if test.kept is None else times[test.kept]) <= latest
    n_early = int(early.sum())
    if n_early < max(_MIN_ROWS, len(held) / 2) or not held[early].all():
        return 0
    # If training stopped within the test period, new pairs begin just there.
    return n_early if early.all() or np.count_nonzero(~held) >= _MIN_ROWS / 2 else 0
