"""Item-to-item counts over blocks.

Each worker sums its users' part of a range of items. The parts are added, and only then cut to
each item's strongest neighbours. So no process holds more than a few ranges uncut.
"""

from collections import deque
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from distributed import Future
from scipy import sparse

from ..._solvers.cooccurrence import Baskets, Neighbors
from ..._solvers.neighbors import scale_rows, top_product
from ..._utils.threads import Threads
from .blocks import DaskBlocks
from .tasks import measured

# The most entries that the parts of one range may have between them. Each takes 8 bytes.
RANGE_ENTRIES = 4_000_000


@measured
@dataclass(frozen=True)
class _Share:
    """The baskets of one worker."""

    # Items × baskets and baskets × items. Under a `min_count`, then the same with entries of 1.
    factors: list[tuple[sparse.csr_array, sparse.csr_array]]
    window: tuple[np.ndarray, np.ndarray]
    # By item, a bound on the entries in its row of the product.
    sizes: np.ndarray


def count(neighbors: Neighbors, baskets: DaskBlocks, n_users: np.ndarray) -> sparse.csr_array:
    """As `Neighbors.count`, for blocks of `Baskets`, which are then freed."""
    cluster, n_blocks = baskets.cluster, len(baskets.futures)
    # By position and not by where the blocks are, so that a lost worker changes no sum's order.
    groups = np.array_split(np.arange(n_blocks), min(cluster.n_workers, n_blocks))
    blocks = [[baskets.futures[b] for b in group] for group in groups]
    shares = cluster.each(_share, blocks, neighbors.min_count > 1)
    del blocks, baskets.futures[:]
    ends = cluster.reduce(sum, cluster.map(_sizes, shares)).result().cumsum()
    # Ranges of items whose rows of the product have about `RANGE_ENTRIES` entries.
    cuts = np.unique([0, *ends.searchsorted(np.arange(0, ends[-1], RANGE_ENTRIES)[1:]), len(ends)])

    row_scales, column_scales = neighbors.scales(n_users)
    scales, done, waiting = cluster.put(column_scales), [], deque[Future]()
    home_of = {s: home for home, numbers in cluster.homes(shares).items() for s in numbers}
    for start, stop in pairwise(cuts.tolist()):
        parts = [
            cluster.each(_partial_sums, [share], start, stop, near=home_of[s])[0]
            for s, share in enumerate(shares)
        ]
        waiting += cluster.each(_cut, [parts], start, neighbors, scales)
        # Dask would otherwise sum the parts of every range before it cut the first.
        if len(waiting) > 2 * cluster.n_threads:
            done.append(waiting.popleft().result())
    return scale_rows(sparse.vstack(done + cluster.gather(list(waiting)), "csr"), row_scales)


def _share(blocks: list[Baskets], with_ones: bool) -> _Share:
    baskets = Baskets.stack(blocks)
    left, right, owners = baskets.factors(Threads(1))
    pattern, reach = baskets.pattern, len(baskets.band) // 2
    numbers = np.arange(pattern.n_rows)
    near = pattern.indptr.take([numbers - reach, numbers + reach + 1], mode="clip")
    # By item, the entries of all the baskets within the band of one that has it.
    terms = pattern.column_sums(pattern.repeat_by_row(near[1] - near[0]))
    factors = [(left, right)]
    if with_ones:
        factors.append((left.sign(), right.sign()))
    return _Share(factors, (baskets.band, owners), terms.clip(max=len(terms)).astype(np.int64))


def _sizes(share: _Share) -> np.ndarray:
    return share.sizes


def _partial_sums(share: _Share, start: int, stop: int) -> list[sparse.csr_array]:
    longest = max(share.sizes[start:stop].max(), 1)
    return [
        top_product(left[start:stop], right, longest, Threads(1), window=share.window)
        for left, right in share.factors
    ]


def _cut(
    parts: list[list[sparse.csr_array]], start: int, neighbors: Neighbors, scales: np.ndarray
) -> sparse.csr_array:
    """Add the workers' parts of a range, and keep each item's strongest neighbours."""
    sums, *counts = zip(*parts, strict=True)
    if counts:
        sums = (sum(sums) * (sum(counts[0]) >= neighbors.min_count),)
    n_rows = sums[0].shape[0]
    # A product with [I I ... I] adds the stacked parts, so that their sum is never held uncut.
    adding = sparse.hstack([sparse.eye_array(n_rows, dtype=np.float32)] * len(sums), "csr")
    return top_product(
        adding,
        sparse.vstack(sums, "csr"),
        neighbors.k,
        Threads(1),
        scales=scales,
        keep_diagonal=False,
        first_row=start,
    )
