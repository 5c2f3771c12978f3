"""Scores of the form query·item + offsets: for given pairs, and each query's best n."""

from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import extmath

from .._kernels import scores as kernels
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix
from .filters import ItemFilter
from .top_n import BLOCK, NO_VECTORS, QUERIES, Lists, allowed_items, group_caps, hide, places_in

SIMILARITIES = ["dot", "cosine", "euclidean"]
# Up to this many queries are searched one by one: preparing a matrix product would cost more.
_FEW = 8
# Under a cap, this many of the most promising items are searched first, whatever their groups.
_HEAD = 4096


def pair_dots(left: Matrix, rows: np.ndarray, right: Matrix, columns: np.ndarray) -> np.ndarray:
    """left[rows[j]] · right[columns[j]] for each j."""
    out = np.empty(len(rows))
    if not sparse.issparse(left):
        kernels.pair_dots(left, rows, right, columns, out)
        return out
    sides: Any = left, right
    users, items = ((side.indptr, side.indices, side.data) for side in sides)
    order, spread = np.argsort(rows, kind="stable"), np.zeros(left.shape[1])
    for part in spans(len(rows), 100_000):
        kernels.sparse_pair_dots(users, rows, items, columns, order[part], spread, out)
    return out


def pair_similarities(
    left: Matrix,
    rows: np.ndarray,
    right: Matrix,
    columns: np.ndarray,
    similarity: str,
    norms: np.ndarray,
) -> np.ndarray:
    """For "euclidean", minus the distance. `norms` are those of `right`."""
    dots, own, other = pair_dots(left, rows, right, columns), row_norms(left)[rows], norms[columns]
    if similarity == "euclidean":
        return -np.sqrt((own**2 + other**2 - 2 * dots).clip(0))
    if similarity == "cosine":
        return np.divide(dots, own * other, out=dots, where=own * other > 0).clip(-1, 1)
    return dots


def top_n(
    left: Matrix,
    right: Matrix,
    offsets: np.ndarray,
    n: int,
    keep: ItemFilter,
    threads: Threads,
    query_offsets: np.ndarray | None = None,
    norms: np.ndarray | None = None,
    precision: type | None = None,
) -> Lists:
    """For each row q of `left`, the n best i by left[q]·right[i] + offsets[i] + query_offsets[q].

    The result is exact, and ties go to the lower i. Items are visited from the most promising
    down, and a query is finished once ‖query‖ ‖item‖ + offset cannot beat its n-th best. `norms`
    are the lengths of the rows of `right`, if they are at hand. `precision` is that of the
    products that pick out what is worth an exact score, by default that of `right`.
    """
    n_queries, is_sparse = left.shape[0], sparse.issparse(right)
    lists = Lists.empty(n_queries, n, right.shape[0], keep)
    if not lists.items.size:
        return lists

    own = np.zeros(n_queries) if query_offsets is None else query_offsets
    lengths = row_norms(right) if norms is None else norms
    if not is_sparse:
        if n_queries <= _FEW:
            left = np.ascontiguousarray(left, np.float64)
            return _scan(left, own, (right, lengths, offsets, False), keep, lists, threads)
        left = np.ascontiguousarray(left, right.dtype)
    query_norms, order = row_norms(left), allowed_items(keep, len(lengths))
    runs = [(slice(0, len(order)), -1)]
    if n_queries >= 32:
        order = order[np.argsort(-(query_norms.mean() * lengths + offsets)[order])]
        if keep.cap and len(order) > _HEAD:
            order, runs = _set_large_groups_apart(order, keep.groups)
    ordered = right if keep.allowed is None and n_queries < 32 else right[order]
    places = places_in(order, len(lengths))

    rough = left
    if precision and not is_sparse:
        rough, ordered = left.astype(precision), ordered.astype(precision)
    ordered_offsets = offsets[order].astype(ordered.dtype) if offsets.any() else None
    rounding, longest = 2 * np.finfo(ordered.dtype).eps, lengths[order].max()
    slack = rounding * ((right.shape[1] + 4) * query_norms * longest + 2 * abs(offsets).max())
    slack += 4 * np.finfo(float).eps * abs(own)
    queries, items = (NO_VECTORS, NO_VECTORS) if is_sparse else (left, right)
    exact = queries, items, own, offsets, slack

    # On demand, since a few queries get through all the items in one block.
    @cache
    def largest_left(stop: int) -> list[np.ndarray]:
        start = next(run.start for run, _ in runs if run.stop == stop)
        return [np.maximum.accumulate(v[order[start:stop][::-1]]) for v in (lengths, offsets)]

    def unfinished(active: np.ndarray, first: int, stop: int, group: int) -> np.ndarray:
        """The queries whose lists one of the items order[first:stop] might enter."""
        norm, offset = (values[stop - first - 1] for values in largest_left(stop))
        reach = query_norms[active] * norm + offset + slack[active] + own[active]
        hopeful = reach >= lists.scores[active, 0]
        if group >= 0:
            beyond = lists.scores[active] > reach[:, None]
            hopeful &= (beyond & (keep.groups[lists.items[active]] == group)).sum(axis=1) < keep.cap
        return active[hopeful]

    def rank(part: slice) -> None:
        caps, heaps = group_caps(keep), (lists.scores, lists.items)
        for run, group in runs:
            active, first = np.arange(part.start, part.stop), run.start
            while first < run.stop:
                active = unfinished(active, first, run.stop, group) if first else active
                if not len(active):
                    break
                columns = slice(first, min(first + BLOCK // len(active), run.stop))
                block = rough[active] @ ordered[columns].T
                block = block if isinstance(block, np.ndarray) else block.toarray(order="C")
                if ordered_offsets is not None:
                    block += ordered_offsets[columns]
                hide(block, first, places, keep[active])
                kernels.select(block, active, order[columns], *exact, *caps, *heaps)
                first = columns.stop
        lists.sort(part)

    threads.map(rank, spans(n_queries, QUERIES))
    return lists


def _set_large_groups_apart(
    order: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, list[tuple[slice, int]]]:
    """The items in runs, each with its group or −1, and within a run in the order given.

    A query that has its fill of a large group can then skip the rest of it, however low its n-th
    best is.
    """
    labels = groups[order] + 1
    is_large = np.bincount(labels) > len(order) / 8
    labels[~is_large[labels]] = 0
    labels[:_HEAD] = 0
    found, sizes = np.unique(labels, return_counts=True)
    stops = np.cumsum(sizes)
    runs = [(slice(b - n, b), label - 1) for label, n, b in zip(found, sizes, stops, strict=True)]
    return order[np.argsort(labels, kind="stable")], runs


def _scan(
    left: np.ndarray,
    own: np.ndarray,
    right: tuple[np.ndarray, np.ndarray, np.ndarray, bool],
    keep: ItemFilter,
    lists: Lists,
    threads: Threads,
) -> Lists:
    """Fill the lists of a few queries. `right` is as `kernels.scan` takes it."""
    allowed = np.empty(0, np.int64) if keep.allowed is None else keep.allowed

    def search(q: int) -> None:
        each = [sets.indices[sets.starts[q] : sets.stops[q]] for sets in keep.hidden]
        hidden = np.sort(np.concatenate([np.empty(0, np.int32), *each]))
        rules = allowed, hidden, keep.groups, keep.cap
        kernels.scan(left, q, float(own[q]), *right, *rules, lists.scores, lists.items)

    threads.map(search, range(len(left) if lists.items.size else 0))
    lists.sort(slice(None))
    return lists


def most_similar(
    left: Matrix,
    right: Matrix,
    similarity: str,
    n: int,
    keep: ItemFilter,
    threads: Threads,
    norms: np.ndarray | None = None,
) -> Lists:
    """`top_n` by a similarity. For "euclidean" the scores are minus the distances."""
    zeros, norms = np.zeros(right.shape[0]), row_norms(right) if norms is None else norms
    if similarity == "dot":
        return top_n(left, right, zeros, n, keep, threads, norms=norms)
    if similarity == "euclidean":
        # −‖q − x‖² = 2 q·x − ‖x‖² − ‖q‖²
        lists = top_n(2 * left, right, -(norms**2), n, keep, threads, norms=norms)
        squares = (row_norms(left)[:, None] ** 2 - lists.scores).clip(0)
        return Lists(lists.items, -np.sqrt(squares))
    if left.shape[0] <= _FEW and not sparse.issparse(right):
        lists, own = Lists.empty(len(left), n, len(right), keep), np.zeros(len(left))
        _scan(unit_rows(left), own, (right, norms, zeros, True), keep, lists, threads)
    else:
        lists = top_n(
            unit_rows(left), unit_rows(right), zeros, n, keep, threads, precision=np.float32
        )
    return Lists(lists.items, lists.scores.clip(-1, 1))


def row_norms(matrix: Matrix) -> np.ndarray:
    if sparse.issparse(matrix):
        return extmath.row_norms(matrix).astype(np.float64)
    norms = np.empty(len(matrix))
    kernels.row_norms(matrix, norms)
    return norms


def unit_rows(matrix: Matrix) -> Matrix:
    """The rows scaled to length 1, in float64. A zero row stays zero."""
    matrix = matrix.astype(np.float64)
    norms = row_norms(matrix)
    norms[norms == 0] = 1
    if not isinstance(matrix, np.ndarray):
        matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    else:
        matrix /= norms[:, None]
    return matrix
