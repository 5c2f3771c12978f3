"""Alternating least squares: solve the items given the users, then the users given the items."""

from collections.abc import Callable

import numpy as np

from .._kernels.als import conjugate_gradient
from .._kernels.vector import as_rows, width_of, zero_rows
from .._utils.progress import Progress
from .._utils.threads import Threads, row_spans, spans
from .exact import Regressions
from .objective import Objective, Side, Terms

# Going past each half-step's minimum (successive over-relaxation) about halves the iterations
# needed. Any factor below 2 still lowers the loss.
RELAXATION = 1.4
# Factors beyond this size come from main memory, and fetching them is most of a half-step.
CACHE_BYTES = 2**24
_ROWS = 1024


def random_start(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Small positive values reach a lower loss in few iterations than a normal start."""
    start = rng.random(shape, np.float32)
    start *= 0.01
    return start


def alternate(
    objective: Objective,
    progress: Progress,
    threads: Threads,
    *,
    exact: bool = False,
    item_priors: Callable[[np.ndarray], np.ndarray] | None = None,
) -> None:
    """Minimise the objective in place. `item_priors` maps item factors to their prior means."""
    users, items = objective.users, objective.items
    by_user, by_item = objective.terms, objective.terms.transpose(threads)
    constant = objective.constant + by_user.loss_at_zero()

    def half_step(terms: Terms, own: Side, other: Side, relaxation: float) -> tuple[float, float]:
        """Returns J less the other side's penalty and the constant, and own's penalty."""
        if exact:
            return exact_step(terms, own, *design_of(other, objective.k), objective.w0, threads)
        rotation, lanes = eigenbasis(
            gram(other.factors, threads), own, other, objective.k, objective.w0
        )
        rotate(other.factors, rotation, threads)
        rows, unit = compact(other.factors, is_last(progress), threads)
        return cg_step(terms, own, rows, rotation, lanes, objective.w0, relaxation, threads, unit)

    while progress.running:
        if item_priors is not None and progress.losses:
            items.priors = as_rows(item_priors(items.factors[:, : objective.k]))
        _, item_penalty = half_step(by_item, items, users, relaxation_now(progress))
        loss, _ = half_step(by_user, users, items, relaxation_now(progress))
        progress.record(max(constant + loss + item_penalty, 0.0))


def is_last(progress: Progress) -> bool:
    return len(progress.losses) >= progress.max_iter - 1


def relaxation_now(progress: Progress) -> float:
    """No over-relaxation in the first and last iterations."""
    return RELAXATION if 0 < len(progress.losses) < progress.max_iter - 1 else 1.0


def gram(factors: np.ndarray, threads: Threads) -> np.ndarray:
    """factorsᵀ factors, summed over blocks in float64."""

    def add_up(part: slice) -> np.ndarray:
        blocks = (factors[part][rows] for rows in spans(part.stop - part.start, _ROWS))
        return sum((block.T @ block for block in blocks), np.zeros((factors.shape[1],) * 2))

    return np.sum(threads.map(add_up, spans(len(factors), max(2 * _ROWS, len(factors) // 16))), 0)


def eigenbasis(
    other_gram: np.ndarray, own: Side, other: Side, k: int, w0: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rotation that makes the Gram matrix diagonal, and the kernel's `lanes` after it.

    Rotating both sides changes no score. It makes the unobserved pairs' k × k product k
    multiplications, and the diagonal a good preconditioner.
    """
    rotation = np.eye(len(other_gram), dtype=np.float32)
    squares = other_gram.diagonal().copy()
    squares[:k], vectors = np.linalg.eigh(other_gram[:k, :k])
    # An eigenvector's sign is arbitrary, so fix it: rounding must not flip a column.
    rotation[:k, :k] = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(k)])
    squares = squares.clip(0)
    lanes = [w0 * squares, own.lane_penalties, squares / len(other.factors), own.free]
    return rotation, np.array(lanes, np.float32)


def rotate(factors: np.ndarray, rotation: np.ndarray, threads: Threads) -> None:
    threads.map(lambda part: _rotate_block(factors[part], rotation), spans(len(factors), 2 * _ROWS))


def _rotate_block(factors: np.ndarray, rotation: np.ndarray) -> None:
    buffer = np.empty_like(factors[:_ROWS])
    for rows in spans(len(factors), _ROWS):
        factors[rows] = np.matmul(factors[rows], rotation, out=buffer[: rows.stop - rows.start])


def compact(factors: np.ndarray, last: bool, threads: Threads) -> tuple[np.ndarray, float]:
    """The other side's factors as `cg_step` is to read them, and their unit."""
    return (
        (factors, 1.0)
        if last or factors.nbytes <= CACHE_BYTES
        else _quantize_int16(factors, threads)
    )


def _quantize_int16(factors: np.ndarray, threads: Threads) -> tuple[np.ndarray, float]:
    """The factors as int16 multiples of a unit: half the bytes, to within 2⁻¹⁶ of the largest."""
    parts = spans(len(factors), 2 * _ROWS)
    rows = zero_rows(len(factors), factors.shape[1], np.int16)
    largest = max(threads.map(lambda part: max(factors[part].max(), -factors[part].min()), parts))
    unit = max(float(largest), 1e-12) / 32767
    threads.map(lambda part: np.rint(factors[part] / unit, out=rows[part], casting="unsafe"), parts)
    return rows, unit


def cg_step(
    terms: Terms,
    own: Side,
    other: np.ndarray,
    rotation: np.ndarray,
    lanes: np.ndarray,
    w0: float,
    relaxation: float,
    threads: Threads,
    unit: float = 1.0,
) -> tuple[float, float]:
    """Rotate `own` into the basis that `unit` · `other` is already in, and improve it."""
    indptr, indices = terms.pattern.indptr, terms.pattern.indices

    def run(rows: slice) -> tuple[float, float]:
        factors = own.factors[rows]
        _rotate_block(factors, rotation)
        return conjugate_gradient(
            indptr[rows.start : rows.stop + 1],
            indices,
            terms.weights,
            terms.weighted_targets,
            factors,
            other,
            np.float32(unit),
            factors[:0] if own.priors is None else own.priors[rows] @ rotation,
            own.row_penalties[rows],
            lanes,
            np.float32(w0),
            relaxation,
            width_of(other),
        )

    parts = row_spans(indptr, slowness=other.shape[1] / 256)
    loss, penalty = np.sum(threads.map(run, parts), axis=0)
    return loss, penalty


def design_of(other: Side, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The other side's factors as `exact_step` reads them, and their Gram matrix."""
    design = other.factors[:, :k].astype(np.float64)
    return design, design.T @ design


def exact_step(
    terms: Terms, own: Side, design: np.ndarray, other_gram: np.ndarray, w0: float, threads: Threads
) -> tuple[float, float]:
    """For an objective whose lanes are all interchangeable and whose penalties are by row."""
    k = design.shape[1]
    penalties = own.row_penalties.astype(np.float64)
    priors = np.zeros((1, k)) if own.priors is None else own.priors[:, :k]
    extra = penalties[:, None] * priors
    weights = terms.weights.astype(np.float64) - float(np.float32(w0))
    shared = float(np.float32(w0)) * other_gram
    solved = Regressions(
        terms.pattern, weights, terms.weighted_targets, design, shared, penalties, extra
    ).solve(threads)
    own.factors[:, :k] = solved
    # At the minimum of ½ xᵀAx − bᵀx the value is −½ bᵀx.
    right_sides = terms.pattern.matrix(terms.weighted_targets) @ design + extra
    loss = 0.5 * (np.sum(extra * priors) - np.sum(right_sides * solved))
    return loss, 0.5 * penalties @ np.sum((solved - priors) ** 2, axis=1)
