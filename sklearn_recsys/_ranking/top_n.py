"""Each query's best n items: from blocks of scores, or by a pruned search over vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._kernels import scores as kernels
from .._utils.params import check_memory, check_number
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix
from .filters import ItemFilter

SIMILARITIES = ["dot", "cosine", "euclidean"]
_QUERIES = 512
# Scores held at once by a thread: about the size of a core's cache.
BLOCK = 2**18
_NO_VECTORS = np.empty((0, 0))


@dataclass(frozen=True)
class Lists:
    """One list a row, best first. A short list ends in items of −1."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, n_queries: int, n: int, n_items: int, keep: ItemFilter) -> "Lists":
        check_number("n", n, minimum=1, integer=True)
        n = min(n, n_items if keep.allowed is None else len(keep.allowed))
        remedy = "Lower n, or ask for fewer at a time."
        check_memory(64.0 * n_queries * n, f"{n_queries:,} lists of {n:,}", remedy)
        return cls(np.full((n_queries, n), -1, np.int32), np.full((n_queries, n), -np.inf))

    def sort(self, rows: slice) -> None:
        best_first = np.lexsort((self.items[rows], -self.scores[rows]))
        for array in (self.items, self.scores):
            array[rows] = np.take_along_axis(array[rows], best_first, axis=1)

    def frame(
        self, queries: np.ndarray, ids: np.ndarray, names: tuple[str, str] = ("user", "item")
    ) -> pd.DataFrame:
        filled = self.items >= 0
        rows, places = np.nonzero(filled)
        columns = {names[0]: queries[rows], names[1]: ids[self.items[filled]]}
        columns |= {"score": self.scores[filled], "rank": places + 1}
        return pd.DataFrame(columns, copy=False)


def pair_dots(left: Matrix, rows: np.ndarray, right: Matrix, columns: np.ndarray) -> np.ndarray:
    """left[rows[j]] · right[columns[j]] for each j."""
    out = np.empty(len(rows))
    if not sparse.issparse(left):
        kernels.pair_dots(left, rows, right, columns, out)
        return out
    # A user's row is long and an item's is short, so look up only what the item has.
    for part in spans(len(rows), 100_000):
        items = right[columns[part]]
        if items.nnz:
            items.data *= left[np.repeat(rows[part], np.diff(items.indptr)), items.indices]
        out[part] = items.sum(axis=1)
    return out


def select_top_n(
    score: Callable[[slice], np.ndarray],
    shape: tuple[int, int],
    n: int,
    keep: ItemFilter,
    threads: Threads,
) -> Lists:
    """The n best of each row of a matrix, of which `score` gives some rows as a new array."""
    lists, zeros = Lists.empty(shape[0], n, shape[1], keep), np.zeros(shape[0])
    order = np.arange(shape[1]) if keep.allowed is None else keep.allowed
    places = _places(order, shape[1])

    def rank(part: slice) -> None:
        block = score(part) if keep.allowed is None else score(part)[:, order]
        block, queries = np.ascontiguousarray(block), np.arange(part.start, part.stop)
        _hide(block, 0, places, keep[part])
        exact = _NO_VECTORS, _NO_VECTORS, zeros, zeros, zeros
        kernels.select(block, queries, order, *exact, lists.scores, lists.items)
        lists.sort(part)

    if lists.items.size:
        threads.map(rank, score_blocks(*shape))
    return lists


def score_blocks(n_queries: int, n_items: int) -> list[slice]:
    """Runs of queries whose scores for every item may be held at once."""
    return spans(n_queries, int(np.clip(4 * BLOCK // n_items, 1, _QUERIES)))


def top_n(
    left: Matrix,
    right: Matrix,
    offsets: np.ndarray,
    n: int,
    keep: ItemFilter,
    threads: Threads,
    query_offsets: np.ndarray | None = None,
) -> Lists:
    """For each row q of `left`, the n best i by left[q]·right[i] + offsets[i] + query_offsets[q].

    The result is exact, and ties go to the lower i. Items are visited from the most promising
    down, and a query is finished once ‖query‖ ‖item‖ + offset cannot beat its n-th best.
    """
    n_queries, is_sparse = left.shape[0], sparse.issparse(right)
    lists = Lists.empty(n_queries, n, right.shape[0], keep)
    if not lists.items.size:
        return lists

    if not is_sparse:
        left = np.ascontiguousarray(left, right.dtype)
    own = np.zeros(n_queries) if query_offsets is None else query_offsets
    query_norms, norms = _norms(left), _norms(right)
    order = np.arange(len(norms)) if keep.allowed is None else keep.allowed
    if n_queries >= 32:
        order = order[np.argsort(-(query_norms.mean() * norms + offsets)[order])]
    ordered = right if keep.allowed is None and n_queries < 32 else right[order]
    places = _places(order, len(norms))

    ordered_offsets = offsets[order].astype(right.dtype) if offsets.any() else None
    rounding, longest = 2 * np.finfo(right.dtype).eps, norms[order].max()
    slack = rounding * ((right.shape[1] + 4) * query_norms * longest + 2 * abs(offsets).max())
    slack += 4 * np.finfo(float).eps * abs(own)
    queries, items = (_NO_VECTORS, _NO_VECTORS) if is_sparse else (left, right)
    exact = queries, items, own, offsets, slack

    # On demand, since a few queries get through all the items in one block.
    @cache
    def largest_left() -> list[np.ndarray]:
        return [np.maximum.accumulate(values[order][::-1])[::-1] for values in (norms, offsets)]

    def rank(part: slice) -> None:
        active, first = np.arange(part.start, part.stop), 0
        while len(active):
            columns = slice(first, min(first + BLOCK // len(active), len(order)))
            block = left[active] @ ordered[columns].T
            block = block if isinstance(block, np.ndarray) else block.toarray(order="C")
            if ordered_offsets is not None:
                block += ordered_offsets[columns]
            _hide(block, first, places, keep[active])
            kernels.select(block, active, order[columns], *exact, lists.scores, lists.items)
            first = columns.stop
            if first == len(order):
                break
            norm_left, offset_left = largest_left()
            reach = query_norms[active] * norm_left[first] + offset_left[first] + slack[active]
            active = active[reach + own[active] >= lists.scores[active, 0]]
        lists.sort(part)

    threads.map(rank, spans(n_queries, _QUERIES))
    return lists


def most_similar(
    left: Matrix, right: Matrix, similarity: str, n: int, keep: ItemFilter, threads: Threads
) -> Lists:
    """`top_n` by a similarity. For "euclidean" the scores are distances, nearest first."""
    offsets = np.zeros(right.shape[0])
    if similarity == "dot":
        return top_n(left, right, offsets, n, keep, threads)
    left, right = left.astype(np.float64), right.astype(np.float64)
    if similarity == "cosine":
        lists = top_n(_unit(left), _unit(right), offsets, n, keep, threads)
        return Lists(lists.items, lists.scores.clip(-1, 1))
    # −‖q − x‖² = 2 q·x − ‖x‖² − ‖q‖²
    lists = top_n(2 * left, right, -(_norms(right) ** 2), n, keep, threads)
    return Lists(lists.items, np.sqrt((_norms(left)[:, None] ** 2 - lists.scores).clip(0)))


def _places(order: np.ndarray, n_items: int) -> np.ndarray:
    places = np.full(n_items, -1, np.int32)
    places[order] = np.arange(len(order))
    return places


def _hide(block: np.ndarray, first: int, places: np.ndarray, keep: ItemFilter) -> None:
    for sets in keep.hidden:
        kernels.hide(block, first, places, sets.starts, sets.stops, sets.indices)


def _norms(matrix: Matrix) -> np.ndarray:
    if sparse.issparse(matrix):
        return row_norms(matrix).astype(np.float64)
    norms = np.empty(len(matrix))
    kernels.row_norms(matrix, norms)
    return norms


def _unit(matrix: Any) -> Matrix:
    """Scale the rows of a matrix of our own to length 1, in place. A zero row stays zero."""
    norms = _norms(matrix)
    norms[norms == 0] = 1
    if sparse.issparse(matrix):
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    else:
        matrix /= norms[:, None]
    return matrix
