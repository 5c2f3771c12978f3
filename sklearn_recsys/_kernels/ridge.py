"""The products of a regression on sparse features, for a block of targets at once."""

import numpy as np

from .compile import kernel
from .products import Arrays
from .vector import Width, load, prefetch, store, zeros

# How many entries ahead the rows that they name are fetched.
AHEAD = 16


@kernel
def add_transposed(
    matrix: Arrays, block: np.ndarray, by_column: bool, out: np.ndarray, width: Width
) -> None:
    """out += matrixᵀ block, or matrixᵀ matrix block if that has a row for each column."""
    indptr, indices, data = matrix
    last = np.uint64(len(indices) - 1)
    for row in range(len(indptr) - 1):
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        values = zeros(width) if by_column else load(block, row, width)
        for j in range(start, stop if by_column else start):
            prefetch(block, indices[min(j + np.uint64(AHEAD), last)], width)
            values += data[j] * load(block, indices[j], width)
        for j in range(start, stop):
            prefetch(out, indices[min(j + np.uint64(AHEAD), last)], width)
            store(out, indices[j], load(out, indices[j], width) + data[j] * values)
