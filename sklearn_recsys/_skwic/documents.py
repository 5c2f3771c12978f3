"""A document-term matrix: its scaling, and the two products that SKWIC needs."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._utils.threads import Threads, row_spans, spans
from .._utils.typing import Matrix


def unit_rows(X: Matrix) -> tuple[Matrix, np.ndarray]:
    """A float64 copy of X with rows of unit length, and a mask of the rows that are not all 0."""
    # Each row is first divided by its largest value, so that no square overflows or vanishes.
    if isinstance(X, np.ndarray):
        largest = np.abs(X).max(axis=1)
        nonzero = largest > 0
        X = np.divide(X, np.where(nonzero, largest, 1)[:, None], dtype=float, order="C")
        X /= np.where(nonzero, np.linalg.norm(X, axis=1), 1)[:, None]
        return X, nonzero
    X = sparse.csr_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    counts = np.diff(X.indptr)
    nonzero = counts > 0
    starts, counts = X.indptr[:-1][nonzero], counts[nonzero]
    X.data /= np.repeat(np.maximum.reduceat(np.abs(X.data), starts), counts)
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, starts)), counts)
    return X, nonzero


def term_scales(rows: Matrix, balance: float | None) -> np.ndarray:
    """(b + mean b)^−balance, where b is a term's mean magnitude over rows of unit length.

    The mean of b is over the terms that occur, so that empty columns change nothing. None
    chooses `balance`. Full columns with negative values are coordinates, which have no frequency.
    Mostly empty ones are terms, to which hashing may have given a sign.
    """
    if balance is None:
        is_full = (rows != 0).sum() > 0.5 * rows.shape[0] * rows.shape[1]
        balance = 0 if is_full and rows.min() < 0 else 0.5
    if not balance:
        return np.ones(rows.shape[1])
    means = abs(rows).sum(axis=0) / rows.shape[0]
    return (means + means[means > 0].mean()) ** -balance


def scale_terms(rows: Matrix, scales: np.ndarray) -> Matrix:
    """Multiply the columns of rows of unit length by `scales`, and restore that length."""
    if (scales == 1).all():
        return rows
    return unit_rows(scale_columns(rows, scales))[0]


def scale_columns(X: Matrix, scales: np.ndarray) -> Matrix:
    if isinstance(X, np.ndarray):
        return X * scales
    return sparse.csr_array((X.data * scales[X.indices], X.indices, X.indptr), shape=X.shape)


class Documents:
    """Multiplies by X or its transpose, a block of rows to a thread.

    Each row of a product comes from one block, so the threads do not change the answer.
    """

    def __init__(self, X: Matrix, threads: Threads) -> None:
        self.X = X
        self.threads = threads

    def dot(self, vectors: np.ndarray) -> np.ndarray:
        """X·vectorsᵀ: a row for each document, a column for each vector over the terms."""
        return self._multiply(self._by_document, vectors.T)

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """weightsᵀ·X: a weighted sum of the documents for each column of `weights`."""
        return self._multiply(self._by_term, weights).T

    def cluster_sums(self, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
        """The sum and the number of each cluster's documents."""
        members = (labels[:, None] == np.arange(n_clusters)).astype(float)
        return self.sums(members), members.sum(axis=0)

    def rows(self, positions: np.ndarray) -> np.ndarray:
        rows = self.X[positions]
        return rows if isinstance(rows, np.ndarray) else rows.toarray()

    @cached_property
    def _by_document(self) -> list[tuple[slice, Matrix]]:
        return _blocks(self.X)

    @cached_property
    def _by_term(self) -> list[tuple[slice, Matrix]]:
        return _blocks(self.X.T)

    def _multiply(self, blocks: list[tuple[slice, Matrix]], factor: np.ndarray) -> np.ndarray:
        factor = np.ascontiguousarray(factor)
        product = np.empty((blocks[-1][0].stop, factor.shape[1]), self.X.dtype)

        def fill(task: tuple[slice, Matrix]) -> None:
            span, block = task
            product[span] = block @ factor

        self.threads.map(fill, blocks)
        return product


class Corpus:
    """The same documents as they were `given`, and with their terms `scaled`."""

    def __init__(self, rows: Matrix, scales: np.ndarray, threads: Threads) -> None:
        self.scales = scales
        self.given = Documents(rows, threads)
        self.is_scaled = bool((scales != 1).any())
        self.scaled = (
            Documents(scale_terms(rows, scales), threads) if self.is_scaled else self.given
        )

    def subset(self, mask: np.ndarray) -> "Corpus":
        return Corpus(self.given.X[mask], self.scales, self.given.threads)


def _blocks(X: Matrix) -> list[tuple[slice, Matrix]]:
    if isinstance(X, np.ndarray):
        return [(span, X[span]) for span in spans(len(X), max(64, 2**20 // X.shape[1]))]
    X = X.tocsr()
    return [(span, X[span]) for span in row_spans(X.indptr)]
