"""Every item's nearest others by cosine, where each product serves both of its items."""

import numpy as np

from .._kernels.scores import select_mutual
from .._utils.arrays import spaced
from .._utils.threads import Threads, spans
from .filters import ItemFilter
from .top_n import QUERIES, Lists
from .vectors import row_norms, unit_rows

# Items are put in order of their nearest among so many.
_N_PIVOTS = 256


def mutual_neighbors(vectors: np.ndarray, n: int, threads: Threads) -> Lists:
    """The lists of `most_similar` for all the rows, each without itself, in half the products."""
    lists = Lists.empty(len(vectors), n, len(vectors) - 1, ItemFilter())
    if not lists.items.size:
        return lists
    exact = unit_rows(vectors)
    rough, pivots = (
        exact.astype(np.float32),
        exact[spaced(len(exact), _N_PIVOTS)].astype(np.float32),
    )
    parts = spans(len(exact), QUERIES)
    # An item that meets its like first has a high bar for all the rest.
    nearest = threads.map(lambda part: (rough[part] @ pivots.T).argmax(axis=1), parts)
    order = np.argsort(np.concatenate(nearest), kind="stable")
    rough, slack = rough[order], 2 * float(np.finfo(np.float32).eps) * (exact.shape[1] + 4)

    # A zero vector ties with every item, so its list is the first others, and is closed.
    is_zero, places = row_norms(exact) == 0, np.arange(lists.items.shape[1])
    lists.items[is_zero] = places + (places >= np.flatnonzero(is_zero)[:, None])
    lists.scores[is_zero] = 0
    bars = np.where(is_zero[order], np.inf, -np.inf).astype(np.float32)

    def meet(pair: tuple[slice, slice]) -> None:
        rows, columns = pair
        block, heaps = rough[rows] @ rough[columns].T, (lists.scores, lists.items)
        select_mutual(block, rows.start, columns.start, order, exact, slack, bars, *heaps)

    threads.map(meet, zip(parts, parts, strict=True))
    # A round-robin tournament. No part plays twice in a round, so no two threads share a list.
    for turn in range(len(parts)):
        rivals = enumerate((turn - np.arange(len(parts))) % len(parts))
        threads.map(meet, [(parts[own], parts[rival]) for own, rival in rivals if own < rival])
    threads.map(lists.sort, parts)
    return Lists(lists.items, lists.scores.clip(-1, 1))
