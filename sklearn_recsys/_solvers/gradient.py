"""Batch, mini-batch and stochastic gradient descent: one loop, with three batch sizes.

Each pair carries 1/n of its user's and its item's penalty and unobserved-pair term, so that an
epoch's gradients add up to the gradient of J.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._kernels import gradient as kernels
from .._kernels.vector import width_of, zero_rows
from .._lists.vectors import pair_dots
from .._utils.messages import warn
from .._utils.params import check_number
from .._utils.progress import Progress
from .._utils.threads import Threads, spans
from .basis import diagonalize, gram, rotate
from .objective import Objective, Side

Method: TypeAlias = Literal["gd", "sgd", "minibatch"]
METHODS = ["gd", "sgd", "minibatch"]
AUTO_MAX_ITER = 300
# One epoch of little change may be luck, or a step size that has just been cut.
_PATIENCE = 3
_RETRIES = 8


@dataclass(frozen=True)
class Schedule:
    method: str
    learning_rate: float | str
    batch_size: int
    # Average a constant step's gradient over each user's own pairs: the users are separate models.
    by_user: bool = False

    def __post_init__(self) -> None:
        check_number("learning_rate", self.learning_rate, strict=True, also=["auto"])
        check_number("batch_size", self.batch_size, minimum=1, integer=True)

    @property
    def constant(self) -> bool:
        """Whether this is the textbook's constant step, which is stated in the units of y."""
        return self.method in METHODS and not isinstance(self.learning_rate, str)


def random_start(out: np.ndarray, rng: np.random.Generator) -> None:
    np.multiply(rng.standard_normal(out.shape, np.float32), 0.1, out=out)
    # Ratings that are not centred need a lane with one sign throughout. From mixed signs,
    # descent can settle with two camps of opposite sign.
    out[:, 0] = np.abs(out[:, 0]) + 0.1


def descend(
    objective: Objective,
    schedule: Schedule,
    progress: Progress,
    rng: np.random.Generator,
    threads: Threads,
) -> None:
    """Minimise the objective in place."""
    descent = _Descent(objective, schedule, rng, threads)
    # A diverging run overflows, which is dealt with here.
    with np.errstate(over="ignore", invalid="ignore"):
        (_constant if schedule.constant else _adaptive)(descent, progress)
    if progress.tol and not progress.converged:
        remedy = "or learning_rate, or use 'auto'" if schedule.constant else "or tol"
        warn(
            f"solver={schedule.method!r} was still improving after max_iter={progress.max_iter} "
            f"epochs. Raise max_iter {remedy}.",
            ConvergenceWarning,
        )


def _constant(descent: "_Descent", progress: Progress) -> None:
    rate = float(descent.schedule.learning_rate)
    for side, steps in zip(descent.sides, descent.steps, strict=True):
        steps[:] = rate * side.free
    loss, largest = descent.loss(), 0.0
    ceiling = 10 * max(loss, descent.at_zero)
    while progress.running:
        descent.epoch(kernels.MEAN_BY_ROW if descent.schedule.by_user else kernels.MEAN)
        before, loss = loss, descent.loss()
        if not loss <= ceiling:
            raise ValueError(
                f"The loss diverged in epoch {len(progress.losses) + 1} with "
                f"learning_rate={rate:g}. Lower it, or use learning_rate='auto'."
            )
        progress.record(loss, _PATIENCE)
        # Too small a step changes little anywhere. Only near a minimum does the change die down.
        largest = max(largest, abs(before - loss))
        progress.converged &= abs(before - loss) < 0.1 * largest


def _adaptive(descent: "_Descent", progress: Progress) -> None:
    """Divide each step by its curvature. Undo an epoch that fails, and halve the rate."""
    rate, loss = 0.5, descent.loss()
    while progress.running:
        descent.align()
        before = [side.factors.copy() for side in descent.sides]
        for _ in range(_RETRIES):
            descent.set_steps(rate)
            descent.epoch(kernels.SUM)
            trial = descent.loss()
            if trial <= loss:
                rate, loss = min(1.15 * rate, 2.0), trial
                break
            for side, factors in zip(descent.sides, before, strict=True):
                side.factors[:] = factors
            rate = max(rate / 2, 1e-8)
        progress.record(loss, _PATIENCE)


class _Descent:
    def __init__(
        self, objective: Objective, schedule: Schedule, rng: np.random.Generator, threads: Threads
    ) -> None:
        self.objective, self.schedule, self.rng, self.threads = objective, schedule, rng, threads
        observations, pattern = objective.observations, objective.observations.pattern
        self.sides = objective.users, objective.items
        self.rows = pattern.rows()
        self.excess = observations.weights - np.float32(objective.w0)
        self.at_zero = objective.constant + observations.loss_at_zero()
        self.masses = pattern.row_sums(self.excess), pattern.column_sums(self.excess)
        # One 16-byte record a pair, so that a shuffle moves it whole and an epoch reads in order.
        self.records = np.column_stack(
            [
                self.rows,
                pattern.indices,
                self.excess.view(np.int32),
                observations.weighted_targets.view(np.int32),
            ]
        )
        self.steps = [zero_rows(*side.factors.shape) for side in self.sides]
        self.states = [
            (
                side.factors,
                steps,
                zero_rows(*side.factors.shape),
                np.zeros(len(counts), np.int64),
                side.row_penalties,
                (1 / counts.clip(1)).astype(np.float32),
                side.lane_penalties[None],
                zero_rows(objective.k if objective.w0 else 0, side.factors.shape[1]),
            )
            for side, steps, counts in zip(
                self.sides, self.steps, [pattern.row_counts(), pattern.column_counts()], strict=True
            )
        ]

    def grams(self) -> list[np.ndarray]:
        return [gram(side.factors, self.threads) for side in self.sides]

    def loss(self) -> float:
        (users, items), observations = self.sides, self.objective.observations

        def observed(part: slice) -> float:
            columns = observations.pattern.indices[part]
            scores = pair_dots(users.factors, self.rows[part], items.factors, columns)
            return scores @ (0.5 * self.excess[part] * scores - observations.weighted_targets[part])

        loss = self.at_zero + sum(self.threads.map(observed, spans(len(self.rows), 2**15)))
        if self.objective.w0:
            loss += 0.5 * self.objective.w0 * np.vdot(*self.grams())
        return max(loss + _penalty(users) + _penalty(items), 0.0)

    def align(self) -> None:
        """Rotate the factors so that their lanes are uncorrelated, and per-lane steps fit well."""
        if self.objective.k:
            users, items = self.grams()
            _, rotation = diagonalize(users + items, self.objective.k)
            for side in self.sides:
                rotate(side.factors, rotation, self.threads)

    def set_steps(self, rate: float) -> None:
        for own, other, masses, steps in zip(
            self.sides, self.sides[::-1], self.masses, self.steps, strict=True
        ):
            squares = np.einsum("ij,ij->j", other.factors, other.factors)
            np.multiply(masses.clip(0)[:, None], squares / len(other.factors), out=steps)
            steps += own.row_penalties[:, None]
            steps += self.objective.w0 * squares + own.lane_penalties + 1e-12
            np.divide(rate * own.free, steps, out=steps)

    def epoch(self, scaling: int) -> None:
        n_pairs, w0 = len(self.records), self.objective.w0
        sizes = {"gd": n_pairs, "sgd": 1, "minibatch": int(self.schedule.batch_size)}
        size = sizes[self.schedule.method]
        if size < n_pairs:
            self.rng.shuffle(self.records.view(np.complex128).ravel())
        # The Gram matrices go stale as the factors move. Renewing them after as many pairs as
        # there are rows costs about as much as those pairs' steps.
        n_rows = sum(len(side.factors) for side in self.sides)
        for part in spans(n_pairs, size * -(-n_rows // size) if w0 else n_pairs):
            if w0:
                for state, other in zip(self.states, self.grams()[::-1], strict=True):
                    state[-1][:] = w0 * other[: self.objective.k]
            records, (users, items) = self.records[part], self.states
            move_items, width = bool(self.sides[1].free.any()), width_of(users[0])
            kernels.descend(
                records, records.view(np.float32), size, scaling, users, items, move_items, width
            )


def _penalty(side: Side) -> float:
    squares = np.square(side.factors)
    by_lane = np.sum(squares @ side.lane_penalties, dtype=np.float64)
    return 0.5 * float(by_lane + np.sum(side.row_penalties * squares.sum(axis=1), dtype=np.float64))
