"""Taking users and items out of what a model holds of its log."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.arrays import is_repeated
from .._utils.threads import Threads
from .interactions import TrainingLog
from .pairs import Pattern
from .store import Store


@dataclass(frozen=True)
class Erasure:
    """What `forget` removes. All here is under the earlier positions."""

    # Which users and items stay.
    users: np.ndarray
    items: np.ndarray
    # The histories of the users who lose rows, with and without those: `Pairs` or `Events`. None
    # for a model that was fitted on a cluster.
    before: Any
    after: Any
    earlier: TrainingLog
    threads: Threads


def erased(
    training: TrainingLog,
    users: np.ndarray,
    items: np.ndarray,
    with_features: set[str],
    threads: Threads,
) -> tuple[TrainingLog, Erasure]:
    """The log with only the users and items of these masks.

    An id that loses its last row goes too, as it would from a fit, unless its kind has features.
    """
    if training.history is None:
        _check_some_stay(users.any() and training.popularity[items].any())
        erasure = Erasure(users, items, None, None, training, threads)
        return replace(training, popularity=training.popularity[items]), erasure

    # One new block, since the store's earlier segments hold old copies of the histories.
    whole = training.history.whole()
    pattern = whole.pattern
    stays = pattern.repeat_by_row(users)
    if not items.all():
        stays &= items[pattern.indices]
    left = only_most(pattern, stays)
    _check_some_stay(len(left.indices))
    rest = type(whole)(left, *(_only(array, stays, len(left.indices)) for array in whole.arrays()))
    counts = rest.pattern.row_counts()
    losers = np.flatnonzero(counts < pattern.row_counts())
    before, after = whole.take(losers), rest.take(losers)
    lost = before.distinct().column_counts() - after.distinct().column_counts()
    popularity = training.popularity - lost
    if "user" not in with_features:
        users = users & (counts > 0)
    if "item" not in with_features:
        items = items & (popularity > 0)

    rest = replace(rest, pattern=with_columns(rest.pattern.without_empty(~users), items))
    erasure = Erasure(users, items, before, after, training, threads)
    return replace(training, popularity=popularity[items], history=Store.of(rest)), erasure


def only_most(pattern: Pattern, stays: np.ndarray) -> Pattern:
    """`pattern.only(stays)`, which is slower when few entries go."""
    rows, n_rows = pattern.indptr.searchsorted(np.flatnonzero(~stays), "right"), pattern.n_rows
    indptr = pattern.indptr - np.bincount(rows, minlength=n_rows + 1).cumsum()
    return Pattern(indptr, pattern.indices[stays], pattern.n_columns)


def with_columns(pattern: Pattern, stays: np.ndarray) -> Pattern:
    """Numbered without the other columns, which must be empty."""
    return pattern if stays.all() else pattern.within(np.flatnonzero(stays))


def _only(array: np.ndarray, stays: np.ndarray, n_left: int) -> np.ndarray:
    return array[:n_left] if is_repeated(array) else array[stays]


def _check_some_stay(condition: object) -> None:
    if not condition:
        raise ValueError(
            "Forgetting these users and items would leave the model without a row. Pass fewer, "
            "or delete the model."
        )
