"""Items' nearest others. If all are asked for, each product serves both of its items."""

import numpy as np

from .._kernels.scores import select_mutual
from .._utils.arrays import spaced
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix
from .filters import ItemFilter
from .placing import lists_under_rules
from .top_n import QUERIES, Lists
from .vectors import most_similar, row_norms, unit_rows

# Items are put in order of their nearest among so many.
_N_PIVOTS = 256


def neighbors(
    vectors: Matrix,
    rows: np.ndarray,
    similarity: str,
    n: int,
    keep: ItemFilter,
    threads: Threads,
    norms: np.ndarray | None = None,
) -> Lists:
    """`most_similar` for these rows, under all the rules. `keep` hides each from its own list."""
    # By "dot", a search skips most items for being too short.
    if isinstance(vectors, np.ndarray) and len(rows) == len(vectors) and similarity != "dot":
        is_free = keep.allowed is None and keep.policy is None
        if is_free and (rows == np.arange(len(rows))).all():
            return mutual_neighbors(vectors, similarity, n, threads)

    def search(at: np.ndarray, depth: int, keep: ItemFilter) -> Lists:
        return most_similar(vectors[rows[at]], vectors, similarity, depth, keep, threads, norms)

    return lists_under_rules(search, (len(rows), vectors.shape[0]), n, keep)


def mutual_neighbors(vectors: np.ndarray, similarity: str, n: int, threads: Threads) -> Lists:
    """The lists of `most_similar` for all the rows, each without itself, in half the products."""
    lists = Lists.empty(len(vectors), n, len(vectors) - 1, ItemFilter())
    if not lists.items.size:
        return lists
    parts, norms = spans(len(vectors), QUERIES), row_norms(vectors)
    rounding = 2 * float(np.finfo(np.float32).eps) * (vectors.shape[1] + 4)
    bars = np.full(len(vectors), -np.inf, np.float32)
    # An item that meets its like first has a high bar for all the rest.
    if similarity == "cosine":
        left = right = unit_rows(vectors)
        rough = left.astype(np.float32)
        pivots = rough[spaced(len(rough), _N_PIVOTS)]
        nearest = threads.map(lambda part: (rough[part] @ pivots.T).argmax(axis=1), parts)
        order = np.argsort(np.concatenate(nearest), kind="stable")
        rough_left = rough_right = rough[order]
        # A zero vector ties with every item, so its list is the first others, and is closed.
        is_zero, places = norms == 0, np.arange(lists.items.shape[1])
        lists.items[is_zero] = places + (places >= np.flatnonzero(is_zero)[:, None])
        lists.scores[is_zero], bars[is_zero[order]] = 0, np.inf
    else:
        # −‖q − x‖² = (2q, −‖q‖², 1) · (x, 1, −‖x‖²)
        order, ends = np.argsort(norms), np.column_stack([-(norms**2), np.ones(len(norms))])
        left, right = np.hstack([2 * vectors, ends]), np.hstack([vectors, ends[:, ::-1]])
        rough_left, rough_right = (side[order].astype(np.float32) for side in (left, right))
        # Each pair is raised by its own rounding error. The largest one would let every two
        # short vectors pass. The constants here and below cover what underflows in float32.
        rough_left[:, -2] = rough_right[:, -1] = ends[order, 0] * (1 - rounding) + 1e-35

    def meet(pair: tuple[slice, slice]) -> None:
        rows, columns = pair
        block, heaps = rough_left[rows] @ rough_right[columns].T, (lists.scores, lists.items)
        slack = rounding
        if similarity != "cosine":
            # The products are already raised. Only a first bar, which comes from the items of
            # one's own part, needs room below them.
            slack *= (2 * norms[order[rows.stop - 1]] ** 2 + 1e-28) * (rows == columns)
        select_mutual(block, rows.start, columns.start, order, left, right, slack, bars, *heaps)

    threads.map(meet, zip(parts, parts, strict=True))
    # A round-robin tournament. No part plays twice in a round, so no two threads share a list.
    for turn in range(len(parts)):
        rivals = enumerate((turn - np.arange(len(parts))) % len(parts))
        threads.map(meet, [(parts[own], parts[rival]) for own, rival in rivals if own < rival])
    threads.map(lists.sort, parts)
    if similarity == "cosine":
        return Lists(lists.items, lists.scores.clip(-1, 1))
    return Lists(lists.items, -np.sqrt(abs(lists.scores.clip(max=0))))
