"""A log's splits into training and test rows, and splits that hide only the target events."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator

from ..._utils.typing import TableLike
from ...model_selection import LeaveLastOut, PerUserKFold, TimeSplit

# The positions of the training rows and of the test rows.
Split: TypeAlias = tuple[np.ndarray, np.ndarray]
OurSplitter: TypeAlias = LeaveLastOut | PerUserKFold | TimeSplit
Cv: TypeAlias = "BaseCrossValidator | Iterable[tuple[Iterable[int], Iterable[int]]] | Splitting"

# With this many test rows, more folds cost time and hardly change a mean.
_ENOUGH_TEST_ROWS = 50_000


@dataclass(frozen=True)
class Splitting:
    """Splits, with what is known of how they were made."""

    folds: list[Split]
    # The splitter of ours that made them, if one did.
    splitter: OurSplitter | None = None
    # Only target rows are hidden, so `splitter` would make these folds only on a log of those.
    of_targets: bool = False

    @classmethod
    def of(cls, cv: Cv, X: TableLike, y: np.ndarray | None, n_rows: int) -> "Splitting":
        if isinstance(cv, Splitting):
            return cv
        if isinstance(cv, str | type) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
            raise TypeError(
                "cv must be a splitter of sklearn_recsys.model_selection, such as TimeSplit(4, "
                f"test_size='14D') or PerUserKFold(), or a list of (train, test) rows; got {cv!r}."
            )
        given, rows = cv.split(X, y) if hasattr(cv, "split") else cv, np.arange(n_rows)
        folds = [_positions(sides, number, rows) for number, sides in enumerate(given)]
        if not folds:
            raise ValueError("cv gives no splits. If it is a generator, it may have been used up.")
        return cls(folds, cv if isinstance(cv, OurSplitter) else None)

    @property
    def is_random(self) -> bool:
        return isinstance(self.splitter, PerUserKFold)

    @property
    def hidden(self) -> str | None:
        """The test rows in words, unless the periods say it or it is not known."""
        if self.is_random and self.of_targets:
            return "a random part of each user's picks, but not their other events with those items"
        if self.is_random:
            return "a random part of each user's items"
        if not isinstance(self.splitter, LeaveLastOut):
            return None
        if self.of_targets:
            return "each user's last pick, so the lists were made just before it"
        return "each user's last " + ("row" if self.splitter.n == 1 else f"{self.splitter.n} rows")


def _positions(sides: Iterable, number: int, rows: np.ndarray) -> Split:
    try:
        # Masks become positions.
        train, test = (rows[np.asarray(side) if len(side) else []] for side in sides)
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(
            f"Split {number} of cv must be a pair (train, test) of positions among the "
            f"{len(rows):,} rows of X, not of index labels. One split is cv=[(train, test)]."
        ) from error
    if not len(train) or not len(test):
        raise ValueError(
            f"Split {number} of cv has no {'test' if len(train) else 'training'} rows."
        )
    return train, test


def last_targets(rows: pd.DataFrame, is_target: np.ndarray) -> Splitting:
    """Test on each user's last target event, after their earlier rows. The test may be empty.

    Most users' last rows are views, so `LeaveLastOut` would leave few users to test.
    """
    times, users = rows["time"], rows["user"]
    cut = times.where(is_target).groupby(users).transform("max")
    is_hidden = ((times >= cut) & (cut > times.groupby(users).transform("min"))).to_numpy()
    split = np.flatnonzero(~is_hidden), np.flatnonzero(is_hidden & is_target)
    return Splitting([split], LeaveLastOut(1), of_targets=True)


def random_targets(rows: pd.DataFrame, is_target: np.ndarray) -> Splitting:
    """Five folds of each user's target items, or on a large log the first few."""
    splitter, targets = PerUserKFold(5), np.flatnonzero(is_target)
    n_folds = -(-5 * _ENOUGH_TEST_ROWS // max(len(targets), 1))
    try:
        tests = [targets[test] for _, test in islice(splitter.split(rows.iloc[targets]), n_folds)]
    except ValueError as error:
        raise ValueError("A test needs at least 5 different pairs of user and item.") from error
    folds = [(np.delete(np.arange(len(rows)), test), test) for test in tests]
    return Splitting(folds, splitter, of_targets=not is_target.all())


def order_of(
    split: Split, users: np.ndarray, times: np.ndarray | None
) -> Literal["later", "last", "random"]:
    """Whether the test rows follow all the training rows, or their own user's, or neither."""
    train, test = split
    if times is None:
        return "random"
    if times[train].max() <= times[test].min():
        return "later"
    last = pd.Series(times[train]).groupby(users[train]).max().reindex(users[test]).dropna()
    is_earlier = times[test][np.isin(users[test], last.index)] < last.to_numpy()
    return "last" if len(last) and is_earlier.mean() < 0.1 else "random"
