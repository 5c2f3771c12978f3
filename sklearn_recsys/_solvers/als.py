"""Alternating least squares: solve the items given the users, then the users given the items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.als import conjugate_gradient, round_rows
from .._kernels.vector import width_of, zero_rows
from .._utils.arrays import largest, parts_of
from .._utils.progress import Progress
from .._utils.threads import Threads, row_spans
from .basis import Basis, gram, rotate, rotate_block
from .exact import Regressions
from .objective import Objective, Observations, Side
from .shortcuts import Effort, Shortcuts

# The most that the tasks' own Gram matrices may take. Past it, the whole one is made afterwards.
_TASK_GRAMS_BYTES = 2**24
# More than usual, since each task also starts two matrix products.
_LEAST_TASK_ENTRIES = 50_000


def random_start(out: np.ndarray, rng: np.random.Generator, threads: Threads) -> None:
    """Small positive values reach a lower loss in few iterations than a normal start."""

    def fill(task: tuple[slice, int]) -> None:
        rows, own_rng = out[task[0]], np.random.default_rng(task[1])
        np.multiply(own_rng.random(rows.shape, np.float32), 0.01, out=rows)

    parts = parts_of(out)
    threads.map(fill, zip(parts, rng.integers(2**63, size=len(parts)), strict=True))


class Outcome(NamedTuple):
    """What a half-step leaves."""

    # J, less its value at zero and the other side's penalty.
    loss: float
    # The part of `loss` that is penalty.
    penalty: float
    # Of the new factors, if the solver came by it.
    gram: np.ndarray | None = None


@dataclass
class _Half:
    """The users or the items, with what the solver keeps of them between half-steps."""

    observations: Observations
    side: Side
    tasks: list[slice]
    gram: np.ndarray | None = None
    # The memory for the factors' int16 copy. New pages would cost as much as the rounding.
    rounded: np.ndarray | None = None

    def read(self, rounds: bool, threads: Threads) -> tuple[np.ndarray, float]:
        """The factors as `cg_step` is to read them, and their unit.

        Rounded ones are int16 multiples of it: half the bytes, to within 2⁻¹⁶ of the largest.
        """
        factors = self.side.factors
        if not rounds:
            return factors, 1.0
        if self.rounded is None:
            self.rounded = zero_rows(len(factors), factors.shape[1], np.int16)
        rounded, unit = self.rounded, max(largest(factors, threads), 1e-12) / 32767
        scale = np.float32(1 / unit)
        threads.map(lambda at: round_rows(factors[at], scale, rounded[at]), parts_of(factors))
        return rounded, unit


def alternate(
    objective: Objective,
    progress: Progress,
    threads: Threads,
    *,
    exact: bool = False,
    item_priors: Callable[[np.ndarray, np.ndarray, Threads], None] | None = None,
) -> None:
    """Minimise the objective in place. item_priors(factors, out, threads) writes prior means."""
    shortcuts = Shortcuts.of(objective, threads, exact=exact, has_priors=item_priors is not None)
    users, items = (
        _Half(observations, side, tasks_of(observations, side))
        for observations, side in [
            (objective.observations, objective.users),
            (objective.observations.transpose(threads), objective.items),
        ]
    )

    def half_step(own: _Half, other: _Half, effort: Effort) -> Outcome:
        if exact:
            return exact_step(
                own.observations,
                own.side,
                *design_of(other.side, shortcuts.k),
                shortcuts.w0,
                threads,
            )
        if other.gram is None:
            other.gram = gram(other.side.factors, threads)
        own_gram = own.gram if effort.may_balance and own is items else None
        basis = shortcuts.basis(other.gram, own_gram, own.side, len(other.side.factors))
        if basis.other_rotation is not None:
            rotate(other.side.factors, basis.other_rotation, threads)
            other.gram = basis.other_rotation.T @ other.gram @ basis.other_rotation
        precise = effort.is_last and own is users
        rows, unit = other.read(shortcuts.rounds(other.side.factors) and not precise, threads)
        step = cg_step(
            own.observations, own.side, own.tasks, rows, unit, basis, shortcuts.w0, effort, threads
        )
        own.gram = step.gram
        return step

    while progress.running:
        if item_priors is not None and progress.losses:
            side = items.side
            if side.priors is None:
                side.priors = zero_rows(len(side.factors), shortcuts.k)
            item_priors(side.factors[:, : shortcuts.k], side.priors[:, : shortcuts.k], threads)
        effort = shortcuts.effort(len(progress.losses), progress.max_iter)
        item_penalty = half_step(items, users, effort).penalty
        progress.record(
            max(shortcuts.at_zero + half_step(users, items, effort).loss + item_penalty, 0.0)
        )


def tasks_of(observations: Observations, own: Side) -> list[slice]:
    """The slices of rows for `cg_step`. A row's matrix products grow with k."""
    width = own.factors.shape[1]
    return row_spans(observations.pattern.indptr, 16 + width // 4, width / 256, _LEAST_TASK_ENTRIES)


def cg_step(
    observations: Observations,
    own: Side,
    tasks: list[slice],
    other: np.ndarray,
    unit: float,
    basis: Basis,
    w0: float,
    effort: Effort,
    threads: Threads,
) -> Outcome:
    """Rotate `own` into the basis that `unit` · `other` is already in, and improve it."""
    indptr, indices, width = (
        observations.pattern.indptr,
        observations.pattern.indices,
        other.shape[1],
    )
    settings = np.float32(w0), effort.relaxation, effort.one_step_weight, width_of(other)
    # A task's rows are in its cache, and a second round of tasks would be one more wait.
    n_grams = len(tasks) if len(tasks) * 4 * width**2 <= _TASK_GRAMS_BYTES else 0
    task_grams = np.empty((n_grams, width, width), np.float32)

    def run(task: int) -> tuple[float, float]:
        rows = tasks[task]
        factors = own.factors[rows]
        priors = factors[:0] if own.priors is None else own.priors[rows]
        if basis.own_rotation is not None:
            rotate_block(factors, basis.own_rotation)
            priors = priors @ basis.own_rotation
        sums = conjugate_gradient(
            indptr[rows.start : rows.stop + 1],
            indices,
            observations.weights,
            observations.weighted_targets,
            factors,
            other,
            np.float32(unit),
            priors,
            factors[:0] if basis.coupling is None else factors @ basis.coupling,
            own.row_penalties[rows],
            basis.diagonals,
            *settings,
        )
        if n_grams:
            np.matmul(factors.T, factors, out=task_grams[task])
        return sums

    losses, penalties = zip(*threads.map(run, range(len(tasks))), strict=True)
    if n_grams:
        summed = np.ones(n_grams, np.float32) @ task_grams.reshape(n_grams, -1)
        own_gram = summed.reshape(width, width)
    else:
        own_gram = gram(own.factors, threads)
    coupled = 0.0 if basis.coupling is None else 0.5 * float(np.vdot(basis.coupling, own_gram))
    return Outcome(sum(losses) + coupled, sum(penalties), own_gram)


def improve_rows(
    observations: Observations,
    own: np.ndarray,
    other: np.ndarray,
    penalties: np.ndarray,
    diagonals: np.ndarray,
    w0: float,
    n_passes: int,
    threads: Threads,
) -> None:
    """Move each row of `own` toward its minimum, where `other` has a diagonal Gram matrix."""
    pattern, none = observations.pattern, own[:0]
    unit, relaxation, one_step_weight = np.float32(1), 1.0, 0.0

    def improve(rows: slice) -> None:
        for _ in range(n_passes):
            conjugate_gradient(
                pattern.indptr[rows.start : rows.stop + 1],
                pattern.indices,
                observations.weights,
                observations.weighted_targets,
                own[rows],
                other,
                unit,
                none,
                none,
                penalties[rows],
                diagonals,
                np.float32(w0),
                relaxation,
                one_step_weight,
                width_of(other),
            )

    threads.map(improve, row_spans(pattern.indptr))


def design_of(other: Side, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The other side's factors as `exact_step` reads them, and their Gram matrix."""
    design = other.factors[:, :k].astype(np.float64)
    return design, design.T @ design


def exact_step(
    observations: Observations,
    own: Side,
    design: np.ndarray,
    other_gram: np.ndarray,
    w0: float,
    threads: Threads,
) -> Outcome:
    """For an objective whose lanes are all interchangeable and whose penalties are by row."""
    k = design.shape[1]
    penalties = own.row_penalties.astype(np.float64)
    priors = np.zeros((1, k)) if own.priors is None else own.priors[:, :k]
    extra = penalties[:, None] * priors
    weights = observations.weights.astype(np.float64) - float(np.float32(w0))
    shared = float(np.float32(w0)) * other_gram
    solved = Regressions(
        observations.pattern,
        weights,
        observations.weighted_targets,
        design,
        shared,
        penalties,
        extra,
    ).solve(threads)
    own.factors[:, :k] = solved
    # At the minimum of ½ xᵀAx − bᵀx the value is −½ bᵀx.
    right_sides = observations.pattern.matrix(observations.weighted_targets) @ design + extra
    loss = 0.5 * (np.sum(extra * priors) - np.sum(right_sides * solved))
    penalty = 0.5 * penalties @ np.sum((solved - priors) ** 2, axis=1)
    return Outcome(loss, penalty)
