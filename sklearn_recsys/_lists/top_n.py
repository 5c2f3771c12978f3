"""Each query's best n items, from scores in blocks or for given pairs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from .._data.catalogue import Catalogue
from .._kernels import scores as kernels
from .._kernels.sparse import find
from .._utils.memory import check_memory
from .._utils.params import check_number
from .._utils.threads import Threads, spans
from .filters import ItemFilter

QUERIES = 512
# Scores held at once by a thread: about the size of a core's cache.
BLOCK = 2**18
NO_VECTORS = np.empty((0, 0))


@dataclass(frozen=True)
class Lists:
    """One list a row, best first. A short list ends in items of −1."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(
        cls, n_queries: int, n: int, n_items: int, keep: ItemFilter, longest: int | None = None
    ) -> "Lists":
        check_number("n", n, minimum=1, integer=True)
        n = min(n, keep.longest_list(n_items), n_items if longest is None else longest)
        remedy = "Lower n, or ask for fewer at a time."
        check_memory(64.0 * n_queries * n, f"{n_queries:,} lists of {n:,}", remedy)
        return cls(np.full((n_queries, n), -1, np.int32), np.full((n_queries, n), -np.inf))

    def put(self, rows: np.ndarray, lists: "Lists") -> None:
        """Copy other lists into these rows. Those beyond this width must be empty."""
        width = min(self.items.shape[1], lists.items.shape[1])
        self.items[rows, :width] = lists.items[:, :width]
        self.scores[rows, :width] = lists.scores[:, :width]

    def sort(self, rows: slice) -> None:
        kernels.sort_lists(self.scores[rows], self.items[rows])

    def frame(
        self,
        queries: np.ndarray,
        ids: np.ndarray | Catalogue,
        names: tuple[str, str] = ("user", "item"),
    ) -> pd.DataFrame:
        filled = self.items >= 0
        rows, places = filled.nonzero()
        columns = queries[rows], ids[self.items[filled]], self.scores[filled], places + 1
        frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
        # A copy, since some versions of pandas let a user write to the names.
        frame.columns = _header(names).copy(deep=True)
        return frame


@cache
def _header(names: tuple[str, str]) -> pd.Index:
    """pandas takes about as long over four names as the search does over a short list."""
    return pd.Index([*names, "score", "rank"])


def select_top_n(
    score: Callable[[slice], np.ndarray],
    shape: tuple[int, int],
    n: int,
    keep: ItemFilter,
    threads: Threads,
) -> Lists:
    """The n best of each row of a matrix, of which `score` gives some rows as a new array."""
    lists, order = Lists.empty(shape[0], n, shape[1], keep), allowed_items(keep, shape[1])
    places = places_in(order, shape[1])

    def rank(part: slice) -> None:
        block = score(part) if keep.allowed is None else score(part)[:, order]
        _offer(block, part, order, slice(0, None), places, keep, lists)
        lists.sort(part)

    if lists.items.size:
        threads.map(rank, spans(shape[0], block_size(shape[1])))
    return lists


def block_size(n_items: int) -> int:
    """The number of queries whose scores for every item may be held at once."""
    return int(np.clip(4 * BLOCK // n_items, 1, QUERIES))


def select_by_columns(
    score: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int], n: int, keep: ItemFilter
) -> Lists:
    """As `select_top_n`, where `score` gives some columns."""
    lists, order = Lists.empty(shape[0], n, shape[1], keep), allowed_items(keep, shape[1])
    places = places_in(order, shape[1])
    for part in spans(len(order) * bool(shape[0]), max(4 * BLOCK // max(shape[0], 1), 1)):
        _offer(score(order[part]), slice(0, shape[0]), order, part, places, keep, lists)
    lists.sort(slice(None))
    return lists


def select_candidates(
    score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    shape: tuple[int, int],
    n: int,
    keep: ItemFilter,
) -> Lists:
    """The n best of each query's own candidates, where `score` takes pairs of query and item."""
    assert keep.candidates is not None
    lists, is_allowed = Lists.empty(shape[0], n, shape[1], keep), keep.mask(shape[1])
    # A part at a time, since each pair takes several numbers.
    for part in spans(shape[0] * bool(lists.items.size), 16 * QUERIES):
        rows, items = keep.candidates[part].pairs()
        rows += part.start
        kept = is_allowed[items]
        for sets in keep.hidden:
            kept &= find(sets.starts, sets.stops, sets.indices, rows, items) < 0
        rows, items = rows[kept], items[kept]
        if len(rows):
            caps = keep.groups, keep.cap
            kernels.select_pairs(rows, items, score(rows, items), *caps, lists.scores, lists.items)
            lists.sort(part)
    return lists


def _offer(
    block: np.ndarray,
    rows: slice,
    order: np.ndarray,
    columns: slice,
    places: np.ndarray,
    keep: ItemFilter,
    lists: Lists,
) -> None:
    """Offer exact scores, of the items order[columns], to these rows of the lists."""
    block, queries = np.ascontiguousarray(block), np.arange(rows.stop - rows.start)
    hide(block, columns.start, places, keep[rows])
    zeros, heaps = np.zeros(len(block)), (lists.scores[rows], lists.items[rows])
    exact = NO_VECTORS, NO_VECTORS, zeros, zeros, zeros
    kernels.select(block, queries, order[columns], *exact, *group_caps(keep), *heaps)


def allowed_items(keep: ItemFilter, n_items: int) -> np.ndarray:
    return np.arange(n_items) if keep.allowed is None else keep.allowed


def group_caps(keep: ItemFilter) -> tuple[np.ndarray, int, np.ndarray]:
    """The arguments of `kernels.select` on groups, for one thread."""
    return keep.groups, keep.cap, np.full((keep.n_groups + 1, 2), -1.0)


def places_in(order: np.ndarray, n_items: int) -> np.ndarray:
    places = np.full(n_items, -1, np.int32)
    places[order] = np.arange(len(order))
    return places


def hide(block: np.ndarray, first: int, places: np.ndarray, keep: ItemFilter) -> None:
    for sets in keep.hidden:
        kernels.hide(block, first, places, sets.starts, sets.stops, sets.indices)
