"""How often items occur together or near each other, cut to each item's strongest neighbours."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from .._data.erasure import only_most, with_columns
from .._data.ids import IndexUpdate
from .._data.pairs import Pattern
from .._utils.threads import Threads
from .neighbors import Cells, product_at, scale_rows, top_product, transposed

# A user with more items than this counts as several users, so that no one costs their square.
MAX_ITEMS = 2000
# An update always counts the whole log afresh if that has fewer entries than this.
SMALL_LOG = 20_000
# The share of a count that may be owed to float32.
ROUNDING = 1e-4


@dataclass(frozen=True)
class Baskets:
    """Sets of items. Entries a and b add first[a] · second[b] · band[d] to their items' count.

    d is how many baskets b comes after a, and the middle of `band` is d = 0.
    """

    # Baskets × items.
    pattern: Pattern
    first: np.ndarray
    second: np.ndarray
    # In an update, the entries that the batch brought.
    is_new: np.ndarray | None = None
    band: np.ndarray = field(default_factory=lambda: np.ones(1))
    # For a band that is wider than 1, each basket's user: it does not reach another's baskets.
    owners: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    @classmethod
    def of_users(
        cls,
        likes: Pattern,
        activity_power: float,
        weights: np.ndarray | None = None,
        is_new: np.ndarray | None = None,
    ) -> "Baskets":
        """A user with n items is one basket, in which each pair counts n^−activity_power."""
        sizes = likes.row_counts()
        first = np.ones(len(likes.indices)) if weights is None else weights
        second = first * likes.repeat_by_row(sizes.clip(1) ** -float(activity_power))
        # Further row pointers cut a very long row into several baskets.
        cuts = [
            np.arange(likes.indptr[user], likes.indptr[user + 1], MAX_ITEMS)[1:]
            for user in np.flatnonzero(sizes > MAX_ITEMS)
        ]
        indptr = np.sort(np.concatenate([likes.indptr, *cuts]))
        pattern = Pattern(indptr, likes.indices, likes.n_columns)
        return cls(pattern, first.astype(np.float32), second.astype(np.float32), is_new)

    @classmethod
    def stack(cls, blocks: list["Baskets"]) -> "Baskets":
        """The baskets of several blocks of users, each of which numbers its users from 0."""
        starts = np.cumsum([0, *(block.owners.max(initial=0) + 1 for block in blocks[:-1])])
        owners = [block.owners + start for block, start in zip(blocks, starts, strict=True)]
        return cls(
            Pattern.stack([block.pattern for block in blocks]),
            np.concatenate([block.first for block in blocks]),
            np.concatenate([block.second for block in blocks]),
            band=blocks[0].band,
            owners=np.concatenate(owners, dtype=np.int32),
        )

    def factors(self, threads: Threads) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
        """Items × baskets, baskets × items and the owners: `top_product` makes the counts of them.

        In an update these count only what involves a new entry: the new with all, and then the old
        with the new.
        """
        if self.is_new is None:
            left, right = self.pattern.matrix(self.first), self.pattern.matrix(self.second)
            return transposed(left, threads), right, self.owners

        def stacked(values: np.ndarray, *masks: np.ndarray) -> sparse.csr_array:
            """One copy of the baskets for each mask, with only its entries."""
            return sparse.vstack([self.pattern.only(m).matrix(values[m]) for m in masks], "csr")

        left = stacked(self.first, self.is_new, ~self.is_new)
        right = stacked(self.second, np.ones_like(self.is_new), self.is_new)
        # The second copy of the baskets has other owners, so that no band reaches across to it.
        owners = np.concatenate([self.owners, -1 - self.owners])
        return transposed(left, threads), right, owners

    def counts_at(self, cells: Pattern, threads: Threads) -> np.ndarray:
        """The counts of these pairs of items."""
        left, right, owners = self.factors(threads)
        if reach := len(self.band) // 2:
            first, step = np.indices((len(owners), len(self.band))).reshape(2, -1)
            second = first + step - reach
            at = (second >= 0) & (second < len(owners))
            at &= owners[first] == owners.take(second, mode="clip")
            joins = self.band[step[at]].astype(np.float32), (first[at], second[at])
            right = sparse.csr_array(joins, (len(owners),) * 2) @ right
        return product_at(Cells.of(cells.row_counts(), cells.indices), left, right)


@dataclass(frozen=True)
class Neighbors:
    """Counts C, as the k largest in each row of C_ij / (p_i^row_power · p_j^column_power).

    p is an item's number of users plus `smoothing`. An item is not its own neighbour.
    """

    k: int
    row_power: float
    column_power: float
    smoothing: float = 1.0
    # The fewest baskets that two neighbours share. Above 1, `count` cannot add to a `start`.
    min_count: int = 1

    def count(
        self,
        baskets: Baskets,
        n_users: np.ndarray,
        threads: Threads,
        start: sparse.csr_array | None = None,
    ) -> sparse.csr_array:
        """`n_users` is by item. `start` has counts to add to."""
        left, right, owners = baskets.factors(threads)
        row_scales, column_scales = self.scales(n_users)
        top = top_product(
            left,
            right,
            self.k,
            threads,
            scales=column_scales,
            keep_diagonal=False,
            window=(baskets.band, owners),
            start=start,
            fewest=self.min_count,
        )
        return scale_rows(top, row_scales)

    def counts_in(
        self, matrix: sparse.csr_array, n_users: np.ndarray, items: IndexUpdate
    ) -> sparse.csr_array:
        """The counts behind a result of `count`, under the items' new positions.

        An update starts from these. It takes the counts that were cut away for 0, so that its cost
        does not follow the length of the history.
        """
        row_scales, column_scales = (scales.astype(np.float32) for scales in self.scales(n_users))
        sizes = np.diff(matrix.indptr)
        counts = matrix.data / (row_scales.repeat(sizes) * column_scales[matrix.indices])
        columns = items.old[matrix.indices] if items.has_new else matrix.indices
        indptr = np.concatenate([[0], np.cumsum(items.grow(sizes))])
        return Pattern(indptr, columns, len(items.ids)).matrix(counts)

    def replaced(
        self,
        matrix: sparse.csr_array,
        baskets: list[Baskets],
        n_users: list[np.ndarray],
        threads: Threads,
    ) -> sparse.csr_array:
        """A result of `count`, once some baskets have lost entries.

        The lists hold what was before, and then after. A pair that nobody else has becomes 0.
        """
        (old_rows, old_columns), (new_rows, new_columns) = map(self.scales, n_users)
        pattern = Pattern(matrix.indptr, matrix.indices, matrix.shape[1])
        data = (new_columns / old_columns).astype(np.float32)[pattern.indices]
        data *= matrix.data
        rows = np.arange(pattern.n_rows)
        cells, at = pattern.take(np.where(baskets[0].pattern.column_counts() > 0, rows, -1))
        before, after = (side.counts_at(cells, threads) for side in baskets)
        lost = (before - after) * cells.repeat_by_row(old_rows) * new_columns[cells.indices]
        data[at] = np.where(lost < (1 - ROUNDING) * data[at], data[at] - lost, 0)
        return scale_rows(pattern.matrix(data), new_rows / old_rows)

    def scales(self, n_users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        smoothed = n_users + float(self.smoothing)
        return smoothed**-self.row_power, smoothed**-self.column_power


def of_items(matrix: sparse.csr_array, stays: np.ndarray) -> sparse.csr_array:
    """The rows and the columns of this mask, without the entries that are 0."""
    pattern = Pattern(matrix.indptr, matrix.indices, len(stays))
    kept = (matrix.data > 0) & pattern.repeat_by_row(stays) & stays[pattern.indices]
    pattern = only_most(pattern, kept).without_empty(~stays)
    return with_columns(pattern, stays).matrix(matrix.data[kept])


def is_worth_recounting(n_entries: int, n_changed: int, share: float) -> bool:
    """Whether exact counts of the whole log cost little, or over that share of it has changed."""
    return bool(n_entries < SMALL_LOG or n_changed > share * n_entries)
