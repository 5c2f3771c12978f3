"""Scores of the form left·right + offset: for given pairs, and each query's best n."""

from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from .._data.pairs import Pattern
from .._kernels import scores as kernels
from .._utils.params import check_memory, check_number
from .._utils.threads import Threads, spans

# A dense array or a CSR array, with one vector a row.
Matrix: TypeAlias = Any

SIMILARITIES = ["dot", "cosine", "euclidean"]
_QUERIES = 512
# Scores held at once by a thread: about the size of a core's cache.
_BLOCK = 2**18


@dataclass(frozen=True)
class Seen:
    """Query q must not be given the items indices[starts[q]:stops[q]]."""

    starts: np.ndarray
    stops: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, pattern: Pattern, rows: np.ndarray) -> "Seen":
        """The entries of these rows. Row −1 has none."""
        starts = pattern.indptr[rows]
        return cls(starts, np.where(rows >= 0, pattern.indptr[rows + 1], starts), pattern.indices)

    def __getitem__(self, queries: np.ndarray | slice) -> "Seen":
        return Seen(self.starts[queries], self.stops[queries], self.indices)


@dataclass(frozen=True)
class Lists:
    """One list a row, best first. A short list ends in items of −1."""

    items: np.ndarray
    scores: np.ndarray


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


def top_n(
    left: Matrix,
    right: Matrix,
    offsets: np.ndarray,
    n: int,
    allowed: np.ndarray | None,
    seen: Seen | None,
    threads: Threads,
) -> Lists:
    """For each row of `left`, the n rows i of `right` with the highest left·right[i] + offsets[i].

    The result is exact, and ties go to the lower i. Items are visited from the most promising
    down, and a query is finished once ‖query‖ ‖item‖ + offset cannot beat its n-th best.
    """
    check_number("n", n, minimum=1, integer=True)
    n_queries, is_sparse = left.shape[0], sparse.issparse(right)
    n = min(n, right.shape[0] if allowed is None else len(allowed))
    check_memory(
        64.0 * n_queries * n,
        f"{n_queries:,} lists of {n:,}",
        "Lower n, or ask for fewer at a time.",
    )
    lists = Lists(np.full((n_queries, n), -1, np.int32), np.full((n_queries, n), -np.inf))
    if not lists.items.size:
        return lists

    if not is_sparse:
        left = np.ascontiguousarray(left, right.dtype)
    query_norms, norms = _norms(left), _norms(right)
    order = np.arange(len(norms)) if allowed is None else allowed
    if n_queries >= 32:
        order = order[np.argsort(-(query_norms.mean() * norms + offsets)[order])]
    ordered = right if allowed is None and n_queries < 32 else right[order]
    places = np.full(len(norms), -1, np.int32)
    places[order] = np.arange(len(order))

    ordered_offsets = offsets[order].astype(right.dtype) if offsets.any() else None
    rounding, longest = 2 * np.finfo(right.dtype).eps, norms[order].max()
    slack = rounding * ((right.shape[1] + 4) * query_norms * longest + 2 * abs(offsets).max())
    exact: tuple[Matrix, Matrix] = (
        (np.empty((0, 0)), np.empty((0, 0))) if is_sparse else (left, right)
    )

    # On demand, since a few queries get through all the items in one block.
    @cache
    def largest_left() -> list[np.ndarray]:
        return [np.maximum.accumulate(values[order][::-1])[::-1] for values in (norms, offsets)]

    def rank(part: slice) -> None:
        active, first = np.arange(part.start, part.stop), 0
        while len(active):
            columns = slice(first, min(first + _BLOCK // len(active), len(order)))
            block = left[active] @ ordered[columns].T
            block = block.toarray(order="C") if is_sparse else block
            if ordered_offsets is not None:
                block += ordered_offsets[columns]
            if seen is not None:
                hidden = seen[active]
                kernels.hide(block, first, places, hidden.starts, hidden.stops, hidden.indices)
            kernels.select(
                block, active, order[columns], *exact, offsets, slack, lists.scores, lists.items
            )
            first = columns.stop
            if first == len(order):
                break
            norm_left, offset_left = largest_left()
            reach = query_norms[active] * norm_left[first] + offset_left[first] + slack[active]
            active = active[reach >= lists.scores[active, 0]]
        best_first = np.lexsort((lists.items[part], -lists.scores[part]))
        for array in (lists.items, lists.scores):
            array[part] = np.take_along_axis(array[part], best_first, axis=1)

    threads.map(rank, spans(n_queries, _QUERIES))
    return lists


def most_similar(
    left: Matrix,
    right: Matrix,
    similarity: str,
    n: int,
    allowed: np.ndarray | None,
    seen: Seen | None,
    threads: Threads,
) -> Lists:
    """`top_n` by a similarity. For "euclidean" the scores are distances, nearest first."""
    offsets = np.zeros(right.shape[0])
    if similarity == "dot":
        return top_n(left, right, offsets, n, allowed, seen, threads)
    left, right = left.astype(np.float64), right.astype(np.float64)
    if similarity == "cosine":
        lists = top_n(_unit(left), _unit(right), offsets, n, allowed, seen, threads)
        return Lists(lists.items, lists.scores.clip(-1, 1))
    # −‖q − x‖² = 2 q·x − ‖x‖² − ‖q‖²
    lists = top_n(2 * left, right, -(_norms(right) ** 2), n, allowed, seen, threads)
    return Lists(lists.items, np.sqrt((_norms(left)[:, None] ** 2 - lists.scores).clip(0)))


def _norms(matrix: Matrix) -> np.ndarray:
    if sparse.issparse(matrix):
        return row_norms(matrix).astype(np.float64)
    norms = np.empty(len(matrix))
    kernels.row_norms(matrix, norms)
    return norms


def _unit(matrix: Matrix) -> Matrix:
    """Scale the rows of a matrix of our own to length 1, in place. A zero row stays zero."""
    norms = _norms(matrix)
    norms[norms == 0] = 1
    if sparse.issparse(matrix):
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    else:
        matrix /= norms[:, None]
    return matrix
