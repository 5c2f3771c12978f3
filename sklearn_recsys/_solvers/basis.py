"""The basis in which the factors are solved for. Changing it on both sides changes no score."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from .._utils.threads import Threads, spans
from .objective import Side

_ROWS = 1024


@dataclass(frozen=True)
class Basis:
    """What a half-step needs to know of the other side, beside its rows.

    Where the other side's Gram matrix is diagonal, the unobserved pairs' k × k product is k
    multiplications, and the diagonal is a good preconditioner.
    """

    # For the conjugate-gradient kernel.
    diagonals: np.ndarray
    # What each side's factors are to be multiplied by, or None if they stay as they are.
    own_rotation: np.ndarray | None = None
    other_rotation: np.ndarray | None = None
    # w0 times the rest of the Gram matrix, if it is only nearly diagonal.
    coupling: np.ndarray | None = None

    def after(self, own_rotation: np.ndarray, other_rotation: np.ndarray) -> "Basis":
        """This basis for factors that have yet to be multiplied by these."""
        own, other = (
            (first if then is None else first @ then).astype(np.float32)
            for first, then in [
                (own_rotation, self.own_rotation),
                (other_rotation, self.other_rotation),
            ]
        )
        return replace(self, own_rotation=own, other_rotation=other)


def current_basis(
    other_gram: np.ndarray,
    own: Side,
    n_other: int,
    w0: float,
    least_penalty: float,
    max_coupling: float,
) -> Basis | None:
    """The basis that the factors are in, if w0 · Gram + penalty is nearly diagonal there.

    That is, if for any x the rest adds or takes at most the share `max_coupling` of x·(diagonal x).
    """
    diagonals, coupling = _diagonals(other_gram.diagonal(), own, n_other, w0), w0 * other_gram
    if not w0:
        return Basis(diagonals)
    coupling.flat[:: len(coupling) + 1] = 0
    scales = (diagonals[0] + (least_penalty + 1e-20)) ** -0.5
    scaled = coupling * scales * scales[:, None]
    # The Frobenius norm bounds the largest eigenvalue. That of the square does so more closely.
    is_near = (
        _squared_norm(scaled) < max_coupling**2 or _squared_norm(scaled @ scaled) < max_coupling**4
    )
    return Basis(diagonals, coupling=coupling.astype(np.float32, copy=False)) if is_near else None


def _squared_norm(matrix: np.ndarray) -> float:
    return np.vdot(matrix, matrix)


def diagonalize(matrix: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The diagonal of a Gram matrix whose first k lanes are made orthogonal, and that rotation."""
    squares = matrix.diagonal().copy()
    squares[:k], vectors = np.linalg.eigh(matrix[:k, :k].astype(np.float64))
    return squares, _padded(vectors * _signs(vectors), len(squares)).astype(np.float32)


def eigenbasis(other_gram: np.ndarray, own: Side, n_other: int, k: int, w0: float) -> Basis:
    """Rotate both sides so that the other's Gram matrix is diagonal."""
    squares, rotation = diagonalize(other_gram, k)
    return Basis(_diagonals(squares, own, n_other, w0), rotation, rotation)


def balance(
    own_gram: np.ndarray, other_gram: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """What to multiply each side by to make both Gram matrices diagonal and equal.

    If both sides pay the same penalty, that gives these scores their least. Alternation alone moves
    size from one side to the other very slowly when the penalty is weak. None if rounding has left
    `other_gram` indefinite.
    """
    # The ridges keep the matrices invertible, and leave directions of mere rounding noise alone.
    own_part, other_part = (
        matrix[:k, :k] + (1e-5 * matrix[:k, :k].trace() + 1e-30) * np.eye(k)
        for matrix in (own_gram, other_gram)
    )
    root, failed = lapack.dpotrf(other_part, lower=True)
    if failed:
        return None
    products, vectors = np.linalg.eigh(root.T @ own_part @ root)
    sizes = products.clip(1e-10 * products[-1]) ** 0.25
    own_rotation = root @ vectors / sizes
    other_rotation = lapack.dtrtri(root, lower=True)[0].T @ vectors * sizes
    signs, width = _signs(own_rotation), len(own_gram)
    return _padded(own_rotation * signs, width), _padded(other_rotation * signs, width)


def _signs(vectors: np.ndarray) -> np.ndarray:
    """An eigenvector's sign is arbitrary, so fix it: rounding must not flip a column."""
    return np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])


def _padded(matrix: np.ndarray, width: int) -> np.ndarray:
    whole = np.eye(width)
    whole[: len(matrix), : len(matrix)] = matrix
    return whole


def _diagonals(squares: np.ndarray, own: Side, n_other: int, w0: float) -> np.ndarray:
    squares = np.maximum(squares, 0)
    diagonals = np.array([squares, own.lane_penalties, squares, own.free], np.float32)
    diagonals[0] *= w0
    diagonals[2] /= n_other
    return diagonals


def gram(factors: np.ndarray, threads: Threads) -> np.ndarray:
    """factorsᵀ factors, summed over blocks in float64."""

    zero = np.zeros((factors.shape[1],) * 2)

    def add_up(part: slice) -> np.ndarray:
        blocks = (factors[part][rows] for rows in spans(part.stop - part.start, _ROWS))
        return sum((block.T @ block for block in blocks), zero)

    return reduce(np.add, threads.map(add_up, _parts(factors)), zero)


def rotate(factors: np.ndarray, matrix: np.ndarray, threads: Threads) -> None:
    """Multiply the factors by `matrix`, in place."""
    threads.map(lambda part: rotate_block(factors[part], matrix), _parts(factors))


def rotate_block(factors: np.ndarray, matrix: np.ndarray) -> None:
    buffer = np.empty_like(factors[:_ROWS])
    for rows in spans(len(factors), _ROWS):
        factors[rows] = np.matmul(factors[rows], matrix, out=buffer[: rows.stop - rows.start])


def _parts(factors: np.ndarray) -> list[slice]:
    """Fewer than `parts_of` makes, since a part of a Gram matrix takes k² numbers."""
    return spans(len(factors), max(_ROWS // 2, -(-len(factors) // 16)))
