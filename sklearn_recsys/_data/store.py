"""The users' histories, to which rows can be added without copying the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.arrays import parts_of
from .._utils.threads import Threads
from .ids import IndexUpdate
from .pairs import Pairs, Pattern


@dataclass(frozen=True)
class _Segment:
    """The whole histories of some users, as they were when it was written."""

    # `Pairs` or `Events`.
    block: Any
    # Where its items are now, if new ids have moved them.
    items: np.ndarray | None = None
    # The share of their weight that its pairs have kept, under a half-life.
    share: float = 1.0

    def read(self, rows: np.ndarray, n_items: int) -> Any:
        """These rows of the block, with the items' positions and the weights of today."""
        block = self.block.take(rows)
        if self.items is not None:
            block = replace(block, pattern=block.pattern.renumbered(self.items, n_items))
        return block if self.share == 1 else block.faded(self.share)

    def read_columns(self, column_of: np.ndarray, n_columns: int, threads: Threads) -> Pairs:
        """Every row, with only the items whose `column_of` is not −1, in those columns."""
        pairs = self.block
        if self.items is not None:
            column_of = column_of[self.items]
        is_wanted, items = column_of >= 0, pairs.pattern.indices
        found = threads.map(
            lambda part: part.start + np.flatnonzero(is_wanted.take(items[part])), parts_of(items)
        )
        entries = np.concatenate([np.empty(0, np.intp), *found])
        indptr = np.searchsorted(entries, pairs.pattern.indptr)
        pattern = Pattern(indptr, column_of[items[entries]], n_columns)
        return Pairs(pattern, pairs.weights[entries], pairs.totals[entries]).faded(self.share)

    def after(self, items: IndexUpdate, share: float) -> "_Segment":
        """The same block, to be read after one more update."""
        places = self.items
        if items.has_new:
            places = items.old if places is None else items.old[places]
        return _Segment(self.block, places, self.share * share)


@dataclass(frozen=True)
class Store:
    """`Pairs` or `Events` by user. It never changes, so copies and threads can share it.

    An update writes a new segment with the whole histories of the users that it touches. Their
    rows in earlier segments stay there, unread, until segments of about one size are merged. So
    there are few segments, and a row is seldom copied.
    """

    segments: tuple[_Segment, ...]
    n_items: int
    # Each user's segment, and their row in it.
    segment_of: np.ndarray
    row_of: np.ndarray

    @classmethod
    def of(cls, block: Any) -> "Store":
        n_users, n_items = block.pattern.n_rows, block.pattern.n_columns
        segment_of, row_of = np.zeros(n_users, np.int8), np.arange(n_users, dtype=np.int32)
        return cls((_Segment(block),), n_items, segment_of, row_of)

    @property
    def is_one_block(self) -> bool:
        """If so, that block has a row for every user, in order, and can be read as it is."""
        return len(self.segments) == 1

    @property
    def holds_pairs(self) -> bool:
        return isinstance(self.segments[0].block, Pairs)

    def whole(self) -> Any:
        """One block of all the users. After an update that is a copy."""
        if self.is_one_block:
            return self.segments[0].block
        return self.take(np.arange(len(self.segment_of)))

    def take(self, users: np.ndarray) -> Any:
        """A block with a row for each of these users. That of user −1 is empty."""
        if self.is_one_block:
            return self.segments[0].block.take(users)
        segment_of, rows = self.segment_of[users], np.where(users >= 0, self.row_of[users], -1)
        # Even for no users, one segment is read: it gives the empty block its class.
        numbers = np.flatnonzero(np.bincount(segment_of)) if len(users) else [0]
        blocks = [self.segments[n].read(rows[segment_of == n], self.n_items) for n in numbers]
        if len(blocks) == 1:
            return blocks[0]
        # The stack has the users in order of segment, and they are wanted in the order given.
        stacked_row = np.empty(len(users), np.int64)
        stacked_row[np.argsort(segment_of, kind="stable")] = np.arange(len(users))
        return type(blocks[0]).stack(blocks).take(stacked_row)

    def by_user(self, function: Callable[[Any], np.ndarray]) -> np.ndarray:
        """function(block), which gives a number for each row, for all the users.

        The blocks are as they were written, so it must not read item positions or faded weights.
        """
        if self.is_one_block:
            return function(self.segments[0].block)
        results = [function(segment.block) for segment in self.segments]
        return np.concatenate(results)[self._stacked_rows()]

    def row_counts(self) -> np.ndarray:
        return self.by_user(lambda block: block.pattern.row_counts())

    def columns(self, items: np.ndarray, threads: Threads) -> Pairs:
        """The pairs of these sorted items, as items × users. It reads every pair's item."""
        column_of = np.full(self.n_items, -1, np.int32)
        column_of[items] = np.arange(len(items))
        blocks = [segment.read_columns(column_of, len(items), threads) for segment in self.segments]
        by_user = Pairs.stack(blocks).take(self._stacked_rows())
        pattern, order = by_user.pattern.transpose(np.arange(len(by_user.totals)), threads)
        return Pairs(pattern, by_user.weights[order], by_user.totals[order])

    def updated(self, users: IndexUpdate, items: IndexUpdate, block: Any, share: float) -> "Store":
        """`block` has the touched users' whole histories. Others keep `share` of their weight."""
        earlier = [segment.after(items, share) for segment in self.segments]
        store = Store(
            tuple(earlier), len(items.ids), users.grow(self.segment_of), users.grow(self.row_of)
        )
        return store._with_segment(len(earlier), users.touched, block)._merged()

    def _with_segment(self, number: int, users: np.ndarray, block: Any) -> "Store":
        """With the block of these users as segment `number`, in place of it and all later ones."""
        segment_of, row_of = self.segment_of.copy(), self.row_of.copy()
        segment_of[users], row_of[users] = number, np.arange(len(users))
        return Store((*self.segments[:number], _Segment(block)), self.n_items, segment_of, row_of)

    def _merged(self) -> "Store":
        """With the last segments as one, if the one before is not over twice their size."""
        sizes = [len(segment.block.totals) for segment in self.segments]
        first = last = len(sizes) - 1
        while first > 0 and sizes[first - 1] <= 2 * sum(sizes[first:]):
            first -= 1
        if first == last:
            return self
        users = np.flatnonzero(self.segment_of >= first)
        return self._with_segment(first, users, self.take(users))

    def _stacked_rows(self) -> np.ndarray:
        """Each user's row, if the segments' blocks stood one below another."""
        starts = np.cumsum([0, *(segment.block.pattern.n_rows for segment in self.segments)])
        return starts[self.segment_of] + self.row_of
