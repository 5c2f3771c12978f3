"""For each pair of a user and an item, the user's own item that adds most to its score.

The pairs of row r are bounds[r] to bounds[r + 1], and its own items own[indptr[r]:indptr[r + 1]].
Of equal shares the first wins, and `because` is left as it is where no share is above 0.
"""

import numpy as np

from .compile import allocating_kernel
from .products import Arrays


@allocating_kernel
def strongest_dots(
    bounds: np.ndarray,
    reach: np.ndarray,
    indptr: np.ndarray,
    own: np.ndarray,
    scales: np.ndarray,
    design: np.ndarray,
    design_rows: np.ndarray,
    because: np.ndarray,
) -> None:
    """Entry j's share of pair p is scales[j] · design[design_rows[j]] · reach[p]."""
    best, four = np.zeros(len(because)), np.empty((4, design.shape[1]))
    for row in range(len(bounds) - 1):
        last = indptr[row + 1] - 1
        # Four entries at a time, which is twice as fast. The last one fills the places left over.
        for first in range(indptr[row], last + 1, 4):
            for at in range(4):
                j = min(first + at, last)
                scale, design_row = scales[j], design_rows[j]
                for lane in range(four.shape[1]):
                    four[at, lane] = scale * design[design_row, lane]
            for pair in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
                a = b = c = d = 0.0
                for lane in range(four.shape[1]):
                    a += four[0, lane] * reach[pair, lane]
                    b += four[1, lane] * reach[pair, lane]
                    c += four[2, lane] * reach[pair, lane]
                    d += four[3, lane] * reach[pair, lane]
                for at, share in enumerate((a, b, c, d)):
                    if share > best[pair]:
                        best[pair], because[pair] = share, own[min(first + at, last)]


@allocating_kernel
def strongest_entries(
    bounds: np.ndarray,
    items: np.ndarray,
    indptr: np.ndarray,
    own: np.ndarray,
    matrix: Arrays,
    because: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Own item i's share of a pair is matrix[i, its item]. `sums` gets the sum of the shares."""
    # For each item, one of this row's pairs that has it.
    pair_of, best = np.full(len(matrix[0]) - 1, -1, np.int32), np.zeros(len(items))
    for row in range(len(bounds) - 1):
        for pair in range(bounds[row], bounds[row + 1]):
            pair_of[items[pair]] = pair
        for item in own[indptr[row] : indptr[row + 1]]:
            for at in range(np.uint64(matrix[0][item]), np.uint64(matrix[0][item + 1])):
                pair = pair_of[np.uint32(matrix[1][at])]
                if pair >= bounds[row]:
                    sums[pair] += matrix[2][at]
                    if matrix[2][at] > best[pair]:
                        best[pair], because[pair] = matrix[2][at], item
        for pair in range(bounds[row], bounds[row + 1]):
            same = pair_of[items[pair]]
            because[pair], sums[pair] = because[same], sums[same]
