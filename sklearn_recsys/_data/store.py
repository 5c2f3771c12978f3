"""The users' histories, to which rows can be added without copying the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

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
        block = self.block.take(rows)
        if self.items is not None:
            pattern = Pattern(block.pattern.indptr, self.items[block.pattern.indices], n_items)
            block = replace(block, pattern=pattern)
        return block if self.share == 1 else block.faded(self.share)

    def after(self, items: IndexUpdate, share: float) -> "_Segment":
        places = self.items
        if items.has_new:
            places = items.old if places is None else items.old[places]
        return _Segment(self.block, places, self.share * share)


@dataclass(frozen=True)
class Store:
    """`Pairs` or `Events` by user. It never changes, so copies and threads can share it.

    An update writes a new segment with the whole histories of the users that it touches. Segments
    of about one size are merged, so there are few, and a row is seldom copied.
    """

    segments: tuple[_Segment, ...]
    n_items: int
    # Each user's segment and their row in it. None while there is only the block of the fit.
    segment_of: np.ndarray | None = None
    row_of: np.ndarray | None = None

    @classmethod
    def of(cls, block: Any) -> "Store":
        return cls((_Segment(block),), block.pattern.n_columns)

    @property
    def is_one_block(self) -> bool:
        return self.segment_of is None

    @property
    def holds_pairs(self) -> bool:
        return isinstance(self.segments[0].block, Pairs)

    def whole(self) -> Any:
        """One block of all the users. After an update that is a copy."""
        if self.segment_of is None:
            return self.segments[0].block
        return self.take(np.arange(len(self.segment_of)))

    def take(self, users: np.ndarray) -> Any:
        """A block with a row for each of these users. That of user −1 is empty."""
        if self.segment_of is None or self.row_of is None:
            return self.segments[0].block.take(users)
        numbers, rows = self.segment_of[users], np.where(users >= 0, self.row_of[users], -1)
        used = sorted(set(numbers.tolist())) or [0]
        blocks = [self.segments[n].read(rows[numbers == n], self.n_items) for n in used]
        if len(blocks) == 1:
            return blocks[0]
        places = np.empty(len(users), np.int64)
        places[np.argsort(numbers, kind="stable")] = np.arange(len(users))
        return blocks[0].stack(blocks).take(places)

    def by_user(self, function: Callable[[Any], np.ndarray]) -> np.ndarray:
        """function(block), which gives a number for each row, for all the users."""
        if self.segment_of is None or self.row_of is None:
            return function(self.segments[0].block)
        results = [function(segment.block) for segment in self.segments]
        starts = np.cumsum([0, *map(len, results)])
        return np.concatenate(results)[starts[self.segment_of] + self.row_of]

    def row_counts(self) -> np.ndarray:
        return self.by_user(lambda block: block.pattern.row_counts())

    def columns(self, items: np.ndarray) -> Pairs:
        """The pairs of these sorted items, as items × users. It reads every pair's item."""
        segment_of, row_of = self._places()
        column_of = np.full(self.n_items, -1, np.int32)
        column_of[items] = np.arange(len(items))
        blocks, rows, n_rows = [], np.empty(len(row_of), np.int64), 0
        for number, segment in enumerate(self.segments):
            pairs, users = segment.block, np.flatnonzero(segment_of == number)
            columns = column_of if segment.items is None else column_of[segment.items]
            at = np.flatnonzero((columns >= 0)[pairs.pattern.indices])
            indptr = np.searchsorted(at, pairs.pattern.indptr)
            pattern = Pattern(indptr, columns[pairs.pattern.indices[at]], len(items))
            blocks.append(Pairs(pattern, pairs.weights[at], pairs.totals[at]).faded(segment.share))
            rows[users] = n_rows + row_of[users]
            n_rows += pattern.n_rows
        narrow = Pairs.stack(blocks).take(rows)
        pattern, at = narrow.pattern.transpose(np.arange(len(narrow.totals)), Threads(1))
        return Pairs(pattern, narrow.weights[at], narrow.totals[at])

    def updated(self, users: IndexUpdate, items: IndexUpdate, block: Any, share: float) -> "Store":
        """`block` has the touched users' whole histories. Others keep `share` of their weight."""
        segments = [segment.after(items, share) for segment in self.segments] + [_Segment(block)]
        segment_of, row_of = map(users.grow, self._places())
        segment_of[users.touched] = len(segments) - 1
        row_of[users.touched] = np.arange(len(users.touched))
        store = Store(tuple(segments), len(items.ids), segment_of, row_of)

        sizes = [len(segment.block.totals) for segment in segments]
        first = len(segments) - 1
        while first > 0 and sizes[first - 1] <= 2 * sum(sizes[first:]):
            first -= 1
        if first == 0:
            return Store.of(store.whole())
        if first < len(segments) - 1:
            merged = np.flatnonzero(segment_of >= first)
            segments[first:] = [_Segment(store.take(merged))]
            segment_of[merged], row_of[merged] = first, np.arange(len(merged))
        return replace(store, segments=tuple(segments))

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        if self.segment_of is None or self.row_of is None:
            n_users = self.segments[0].block.pattern.n_rows
            return np.zeros(n_users, np.int8), np.arange(n_users, dtype=np.int32)
        return self.segment_of, self.row_of
