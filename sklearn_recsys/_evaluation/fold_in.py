"""Tests that hold out whole users, as K-fold does on a file that is sorted by user.

Every model gives such users its fallback, which says nothing of its parameters. So half of each
one's rows is their history, and the rest is judged.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._base import BaseRecommender, Query
from .._base.access import histories_of, reads_order, training_log
from .._data.clock import are_dates
from .._data.coding import times_after_fit
from .._data.events import Events
from .._data.ids import locate
from .._data.log import Log
from .._data.pairs import Pairs
from .._data.table import Table
from .._utils.messages import warn
from .evaluation import SplitWarning

# Without times, only nearly all of a test's users being new tells it from a later period.
_NEARLY_ALL = 0.95
# Smaller tables are more likely to be requests than folds.
_FEW_USERS, _FEW_ROWS = 5, 50


@dataclass(frozen=True)
class FoldIn:
    """The histories of the held-out users, and the test rows that are left to judge."""

    # Sorted, with a row of `histories` each.
    user_ids: np.ndarray
    histories: Pairs | Events
    judged: Log

    @classmethod
    def of(
        cls, model: BaseRecommender, table: Table, test: Log, counts_repeats: bool = False
    ) -> Self | None:
        """None unless the test holds out whole users."""
        training, times = training_log(model), _times(model, table, test)
        is_new = lack_history(model, locate(test.users.distinct, model.user_ids_, "user"))
        if not _holds_out_users(is_new, test.users.codes, times, training.latest):
            return None
        in_order = counts_repeats or reads_order(model)
        is_history = _first_halves(test, times if in_order else None, counts_repeats)
        is_history &= is_new[test.users.codes]
        if not is_history.any():
            return None
        history, is_judged = test.only(is_history), ~is_history
        if are_nearly_all(is_new):
            # The others are those whom the fold cuts in two, at any point of their histories.
            is_judged &= is_new[test.users.codes]
        return cls(
            history.users.distinct, histories_of(model, table, history), test.only(is_judged)
        )

    def query(self, rows: np.ndarray, exclude_seen: bool = False) -> Query:
        """Of the users at these positions. One with no known item takes the fallback."""
        given = self.histories.take(rows)
        users = np.where(given.pattern.row_counts() > 0, np.arange(len(rows)), -1)
        return Query(users, given, exclude_seen=exclude_seen)


def _times(model: BaseRecommender, table: Table, test: Log) -> np.ndarray | None:
    training = training_log(model)
    if training.clock is not None:
        # A test needs no times.
        with suppress(ValueError):
            return times_after_fit(table, test, training.columns, training.clock)
    times = table.plain_times(getattr(model, "time_col", None))
    return times if times is None or test.kept is None else times[test.kept]


def lack_history(model: BaseRecommender, users: np.ndarray) -> np.ndarray:
    """Which users, by position or −1, had no training row. A model may know their features."""
    history = training_log(model).history
    if history is None or getattr(model, "user_features", None) is None:
        return users < 0
    return (users < 0) | (history.row_counts()[users] == 0)


def mention_held_out_users(users: np.ndarray, rows: np.ndarray, items: np.ndarray) -> None:
    """scikit-learn's own scorers call `predict`, which has no ratings to fold in.

    `rows` are each pair's position in `users`, in which −1 is an unknown one.
    """
    is_fold = len(users) >= _FEW_USERS and len(rows) >= max(_FEW_ROWS, 2 * len(users))
    # To score the same items for each of some visitors is no test.
    if is_fold and are_nearly_all(users < 0) and len(rows) < len(users) * len(np.unique(items)):
        warn(
            f"{np.count_nonzero(users < 0):,} of these {len(users):,} users were not in the "
            "training rows, so they get the fallback, whatever the parameters. K-fold does that on "
            "a file sorted by user. To tune, pass cv=PerUserKFold() from "
            "sklearn_recsys.model_selection, or leave scoring at its default.",
            SplitWarning,
        )


def are_nearly_all(is_new: np.ndarray) -> bool:
    """A fold of a sorted file shares at most its first and its last user with the others."""
    n_known = int(np.count_nonzero(~is_new))
    return n_known < len(is_new) / 2 and n_known <= max(2, (1 - _NEARLY_ALL) * len(is_new))


def _holds_out_users(
    is_new: np.ndarray, users: np.ndarray, times: np.ndarray | None, latest: np.ndarray | None
) -> bool:
    if times is None or latest is None or are_dates(times) != are_dates(latest):
        return are_nearly_all(is_new)
    # In a later period, new users are really new, and the fallback is what they would get.
    is_later = np.count_nonzero(times > latest) > len(times) / 2
    return not is_later and (are_nearly_all(is_new) or is_new[users].mean() > 0.5)


def _first_halves(test: Log, times: np.ndarray | None, splits_pairs: bool) -> np.ndarray:
    """Which rows are in the first half of their user's: by time if given, and else at random.

    The draw depends on the ids alone, and not on the order of the rows.
    """
    users, rng = test.users.codes, np.random.default_rng(0)
    keys, pairs = np.unique(users.astype(np.int64) << 32 | test.items.codes, return_inverse=True)
    if splits_pairs:
        lots = np.empty(len(users), np.int64)
        ties = [column for column in (test.weights, test.values, times) if column is not None]
        lots[np.lexsort((*ties, pairs))] = rng.permutation(len(users))
    else:
        lots = rng.permutation(len(keys))[pairs]
    columns = [lots] if times is None else [lots, times]
    order = np.lexsort((*columns, users))
    # Rows that tie stay on one side.
    differs = np.any([column[order][1:] != column[order][:-1] for column in columns], axis=0)
    steps = np.cumsum(np.append(False, differs))
    first = np.searchsorted(users[order], np.arange(len(test.users.distinct) + 1))
    n_steps = steps[first[1:] - 1] - steps[first[:-1]] + 1
    is_first = np.empty(len(users), bool)
    is_first[order] = steps < (steps[first[:-1]] + n_steps // 2)[users[order]]
    return is_first
