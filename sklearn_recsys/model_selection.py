"""Cross-validation splitters that suit a log of interactions."""

from collections.abc import Iterator

import numpy as np

from ._data.clock import Moments
from ._data.durations import check_duration
from ._data.folds import pair_folds
from ._data.ids import encode
from ._data.periods import period_starts
from ._data.splitters import LogSplitter
from ._data.table import Table
from ._utils.params import check_number, make_rng
from ._utils.typing import Column, Duration, Seed, TableLike

__all__ = ["LeaveLastOut", "PerUserKFold", "TimeSplit"]

_Splits = Iterator[tuple[np.ndarray, np.ndarray]]


def _id_codes(table: Table, user_col: Column, item_col: Column) -> list[np.ndarray]:
    columns = table.id_columns(user_col, item_col)
    return [encode(table.column(column), table.label(column)).codes for column in columns]


class PerUserKFold(LogSplitter):
    """K folds, with each user's pairs spread evenly over them.

    The repeats of a pair stay in one fold. The folds do not depend on the order of the rows.

    Parameters
    ----------
    n_splits : int, default=5
    random_state : int, NumPy generator or None, default=0
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.

    Examples
    --------
    >>> from sklearn_recsys.model_selection import PerUserKFold
    >>> X = [("u1", "tea"), ("u1", "jam"), ("u2", "tea"), ("u2", "egg")]
    >>> [[X[row][0] for row in test] for _, test in PerUserKFold(2).split(X)]
    [['u1', 'u2'], ['u1', 'u2']]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        random_state: Seed = 0,
        user_col: Column = None,
        item_col: Column = None,
    ) -> None:
        check_number("n_splits", n_splits, minimum=2, integer=True)
        self.n_splits = n_splits
        self.random_state = random_state
        self.user_col = user_col
        self.item_col = item_col

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def split(self, X: TableLike, y: object = None, groups: object = None) -> _Splits:
        """Yield the positions of the training rows and of the test rows, for each fold."""
        users, items = _id_codes(Table(X), self.user_col, self.item_col)
        folds = pair_folds(users, items, self.n_splits, make_rng(self.random_state))
        if (n_pairs := folds.max(initial=-1) + 1) < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {n_pairs} distinct pairs in X."
            )
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


class LeaveLastOut(LogSplitter):
    """One split that tests on each user's last n rows and trains on the earlier ones.

    Rows with the same time as a test row are tested too. A user who would be left with no
    training row is only trained on.

    Parameters
    ----------
    n : int, default=1
    time_col : str or int, default="auto"
        A column of numbers, dates, or text that spells dates. "auto" finds it by its name.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.

    Examples
    --------
    >>> from sklearn_recsys.model_selection import LeaveLastOut
    >>> X = [("u1", "tea", 2), ("u1", "jam", 1), ("u2", "tea", 3), ("u2", "egg", 4)]
    >>> list(LeaveLastOut(time_col=2).split(X))
    [(array([1, 2]), array([0, 3]))]
    """

    def __init__(
        self,
        n: int = 1,
        *,
        time_col: str | int = "auto",
        user_col: Column = None,
        item_col: Column = None,
    ) -> None:
        check_number("n", n, minimum=1, integer=True)
        self.n = n
        self.time_col = time_col
        self.user_col = user_col
        self.item_col = item_col

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of splits, which is 1."""
        return 1

    def split(self, X: TableLike, y: object = None, groups: object = None) -> _Splits:
        """Yield the positions of the training rows and of the test rows."""
        table = Table(X)
        users, _ = _id_codes(table, self.user_col, self.item_col)
        times = table.times(self.time_col)
        ordered, counts = times[np.lexsort((times, users))], np.bincount(users)
        stops = np.cumsum(counts)
        first, cut = ordered[stops - counts], ordered[stops - counts.clip(max=self.n)]
        test = (times >= cut[users]) & (cut > first)[users]
        if not test.any():
            raise ValueError(
                f"No user has a row earlier than their last n={self.n}, so there is nothing to "
                "test on. Lower n, or use PerUserKFold."
            )
        yield np.flatnonzero(~test), np.flatnonzero(test)


class TimeSplit(LogSplitter):
    """Test on each of the last n_splits periods, training on all the rows before it.

    Rows with equal times stay in one period.

    Parameters
    ----------
    n_splits : int, default=3
    test_size : float, str or timedelta, default=None
        The length of each test period, counted back from the end of the log: a duration such as
        "14D" for dates, or a number in the unit of a numeric time column. A period includes its
        end and not its start. By default, time is cut into n_splits + 1 periods of about equal
        rows.
    time_col : str or int, default="auto"
        A column of numbers, dates, or text that spells dates. "auto" finds it by its name.

    Examples
    --------
    >>> from sklearn_recsys.model_selection import TimeSplit
    >>> X = [("u1", "tea", 2), ("u1", "jam", 1), ("u2", "tea", 3)]
    >>> list(TimeSplit(2, time_col=2).split(X))
    [(array([1]), array([0])), (array([0, 1]), array([2]))]
    >>> list(TimeSplit(1, test_size=2, time_col=2).split(X))
    [(array([1]), array([0, 2]))]
    """

    def __init__(
        self, n_splits: int = 3, *, test_size: Duration | None = None, time_col: str | int = "auto"
    ) -> None:
        check_number("n_splits", n_splits, minimum=1, integer=True)
        if test_size is not None:
            check_duration(test_size, "test_size")
        self.n_splits = n_splits
        self.test_size = test_size
        self.time_col = time_col

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def split(self, X: TableLike, y: object = None, groups: object = None) -> _Splits:
        """Yield the positions of the training rows and of the test rows, for each period."""
        times = Table(X).times(self.time_col)
        starts = period_starts(Moments.of(times), self.n_splits, self.test_size)
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            is_train = times < start
            is_test = ~is_train if stop is None else ~is_train & (times < stop)
            yield np.flatnonzero(is_train), np.flatnonzero(is_test)
