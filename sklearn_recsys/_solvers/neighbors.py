"""Sparse products cut to each row's largest entries."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._data.pairs import Pattern
from .._kernels import products as kernels
from .._utils.threads import Threads, spans


@dataclass(frozen=True)
class Cells:
    """Chosen entries of a matrix, row by row. Rows may share their stretch of `columns`."""

    indptr: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    whole_rows: bool = False

    @classmethod
    def everywhere(cls, n_rows: int, n_columns: int) -> "Cells":
        columns = np.arange(n_columns, dtype=np.int32)
        indptr = np.arange(n_rows + 1, dtype=np.int64) * n_columns
        return cls(indptr, np.zeros(n_rows, np.int64), columns, True)

    @classmethod
    def of(cls, counts: np.ndarray, columns: np.ndarray) -> "Cells":
        """Each row has the next `counts` of the columns."""
        indptr = np.concatenate([[0], np.cumsum(counts)])
        return cls(indptr, indptr[:-1], columns.astype(np.int32).ravel())


def arrays(matrix: sparse.csr_array) -> kernels.Arrays:
    return matrix.indptr, matrix.indices, matrix.data


def product_at(cells: Cells, left: sparse.csr_array, right: sparse.csr_array) -> np.ndarray:
    """These entries of left · right."""
    out, chosen = np.zeros(cells.indptr[-1]), (cells.indptr, cells.starts, cells.columns)
    operands = arrays(left), arrays(right)
    kernels.add_sparse_products(*operands, chosen, cells.whole_rows, right.shape[1], out)
    return out


def top_product(
    left: sparse.csr_array,
    right: sparse.csr_array,
    k: int,
    threads: Threads,
    *,
    scales: np.ndarray | None = None,
    keep_diagonal: bool = True,
    first_row: int = 0,
    window: tuple[np.ndarray, np.ndarray] | None = None,
    start: sparse.csr_array | None = None,
    fewest: int = 1,
) -> sparse.csr_array:
    """The k largest positive entries in each row of (start + left · right) · diag(scales).

    They are not sorted. A `window` is (band, groups): each row of `right` then stands for a sum of
    the rows of its group, where the one d rows later has the weight band[len(band) // 2 + d].
    Entries that are a sum of under `fewest` terms are left out. If `left` is a part of a larger
    matrix, `first_row` says where its diagonal is.
    """
    n_rows, n_columns = left.shape[0], right.shape[1]
    k = int(min(k, n_columns))
    band, groups = window or (np.ones(1), np.zeros(0, np.int32))
    scales = np.ones(n_columns, np.float32) if scales is None else scales.astype(np.float32)
    options = band.astype(np.float32), groups, scales
    skipped = np.full(n_rows, -1) if keep_diagonal else first_row + np.arange(n_rows)
    if start is None:
        start = sparse.csr_array((n_rows, n_columns), dtype=np.float32)

    def rows_of(matrix: sparse.csr_array, rows: slice) -> kernels.Arrays:
        return matrix.indptr[rows.start : rows.stop + 1], matrix.indices, matrix.data

    def multiply(rows: slice) -> kernels.Arrays:
        size = rows.stop - rows.start
        ends = np.empty(size, np.int64)
        out = ends, np.empty(size * k, np.int32), np.empty(size * k, np.float32)
        operands = rows_of(left, rows), arrays(right), rows_of(start, rows)
        work = kernels.work_for_products(n_columns, fewest)
        kernels.top_products(*operands, *options, skipped[rows], k, int(fewest), work, out)
        return np.diff(ends, prepend=0), out[1][: ends[-1]].copy(), out[2][: ends[-1]].copy()

    parts = threads.map(multiply, spans(n_rows, max(256, n_rows // 256)))
    counts, indices, data = map(np.concatenate, zip(*parts, strict=True))
    return Pattern(np.concatenate([[0], np.cumsum(counts)]), indices, n_columns).matrix(data)


def transposed(matrix: sparse.csr_array, threads: Threads) -> sparse.csr_array:
    pattern = Pattern(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1])
    pattern, data = pattern.transpose(matrix.data, threads)
    return pattern.matrix(data)


def diagonal(values: np.ndarray) -> sparse.csr_array:
    return sparse.diags_array(values.astype(np.float32), format="csr")


def scale_rows(matrix: sparse.csr_array, scales: np.ndarray) -> sparse.csr_array:
    """In place."""
    matrix.data *= np.repeat(scales.astype(np.float32), np.diff(matrix.indptr))
    return matrix
