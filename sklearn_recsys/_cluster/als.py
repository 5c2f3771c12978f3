"""Alternating least squares over blocks.

The factors stay on the workers, each block of them beside its pairs. In a half-step every worker
fetches the other side's blocks from its peers, joins them once, and improves its own blocks. The
client hears only the loss, once an iteration.

The solver rotates the factors into a new basis at each half-step. Each block records the basis that
it is in, so blocks still fit together if two workers' processors choose different eigenvectors.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from distributed import Future
from sklearn.utils.extmath import row_norms

from .._kernels.vector import as_rows, zero_rows
from .._solvers import als
from .._solvers.objective import Side, Terms
from .._utils.progress import Progress
from .._utils.threads import Threads, spans
from .blocks import Blocks, item_blocks
from .tasks import Cluster, measured


@dataclass(frozen=True)
class HalfStep:
    k: int
    w0: float = 0.0
    exact: bool = False


@measured
@dataclass(frozen=True)
class _State:
    """A block of a side."""

    side: Side
    # The rotation from the basis of the start to that of `side` and `gram`.
    basis: np.ndarray
    gram: np.ndarray
    # The length of the longest row.
    longest: float
    loss: float = 0.0
    penalty: float = 0.0

    @classmethod
    def of(cls, side: Side, basis: np.ndarray, *sums: float) -> "_State":
        longest = float(row_norms(side.factors).max())
        return cls(side, basis, als.gram(side.factors, Threads(1)), longest, *sums)

    def is_in(self, basis: np.ndarray) -> bool:
        return np.array_equal(basis, self.basis)

    def rotation_to(self, basis: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.basis, basis).astype(np.float32)

    def gram_in(self, basis: np.ndarray) -> np.ndarray:
        if self.is_in(basis):
            return self.gram
        rotation = self.rotation_to(basis)
        return rotation.T @ self.gram @ rotation


@measured
@dataclass(frozen=True)
class _Joined:
    """The whole of the other side, as the solver reads it."""

    rows: np.ndarray
    basis: np.ndarray
    # The Gram matrix for the exact solver, and the kernel's `lanes` for the other.
    shared: np.ndarray
    unit: float = 1.0


def _join(states: list[_State], own: Side, step: HalfStep, quantized: bool) -> _Joined:
    """Put the blocks together in the basis for improving `own`, as int16 if `quantized`."""
    first, ends = states[0], np.cumsum([len(state.side.factors) for state in states])
    rows = zero_rows(ends[-1], len(first.basis), np.int16 if quantized else np.float32)
    other = replace(first.side, factors=rows)
    with Threads(1):
        if step.exact:
            np.concatenate([state.side.factors for state in states], out=rows)
            design, gram = als.design_of(other, step.k)
            return _Joined(design, first.basis, gram)
        gram = np.sum([state.gram_in(first.basis) for state in states], axis=0)
        rotation, lanes = als.eigenbasis(gram, own, other, step.k, step.w0)
        basis = first.basis @ rotation
        # No rotation takes an entry beyond its row's length, so one pass can rotate and round.
        unit = max(1e-12, *(state.longest for state in states)) / 32760 if quantized else 1.0
        buffer = np.empty((1024, len(basis)), np.float32)
        for state, block in zip(states, np.split(rows, ends[:-1]), strict=True):
            turn = rotation if state.is_in(first.basis) else state.rotation_to(basis)
            scaled = turn / np.float32(unit)
            for part in spans(len(block), len(buffer)):
                rotated = np.matmul(
                    state.side.factors[part], scaled, out=buffer[: len(block[part])]
                )
                block[part] = np.rint(rotated, out=rotated) if quantized else rotated
    return _Joined(rows, basis, lanes, unit)


def _improve(
    state: _State, terms: Terms, other: _Joined, step: HalfStep, relaxation: float
) -> _State:
    # The solvers write in place, and a task must leave its input as it is.
    factors, penalties = as_rows(state.side.factors), state.side.row_penalties.copy()
    own, w0 = replace(state.side, factors=factors, row_penalties=penalties), step.w0
    with Threads(1) as threads:
        if step.exact:
            sums = als.exact_step(terms, own, other.rows, other.shared, w0, threads)
        else:
            rotation = state.rotation_to(other.basis)
            sums = als.cg_step(
                terms, own, other.rows, rotation, other.shared, w0, relaxation, threads, other.unit
            )
        return _State.of(own, other.basis, *sums)


def _loss(users: list[_State], items: list[_State]) -> float:
    return sum(state.loss for state in users) + sum(state.penalty for state in items)


class _Half:
    """The users or the items: their terms and factors on the workers. Only `collect` waits."""

    def __init__(self, cluster: Cluster, terms: Blocks, start: Side, step: HalfStep) -> None:
        self.cluster, self.terms, self.start, self.step = cluster, terms, start, step
        self.homes = cluster.homes(terms.futures)
        home_of = {b: home for home, blocks in self.homes.items() for b in blocks}
        basis = np.eye(start.factors.shape[1])
        self.states = [
            cluster.put(_State.of(self._rows(rows), basis), home_of[b])
            for b, rows in enumerate(terms.rows())
        ]

    def fetch(self, other: "_Half", last: bool) -> None:
        """Join the other side on each worker, for the next `improve`."""
        large = other.start.factors.nbytes > als.CACHE_BYTES
        quantized = large and not last and not self.step.exact
        shared = self._rows(slice(0)), self.step, quantized
        self.joined = {
            home: self.cluster.each(_join, [other.states], *shared, near=home)[0]
            for home in self.homes
        }

    def improve(self, relaxation: float) -> None:
        for home, blocks in self.homes.items():
            held = ([column[b] for b in blocks] for column in (self.states, self.terms.futures))
            shared = self.joined.pop(home), self.step, relaxation
            states = self.cluster.map(
                _improve, *held, *([value] * len(blocks) for value in shared), near=home
            )
            for b, state in zip(blocks, states, strict=True):
                self.states[b] = state

    def at(self, home: str | None) -> list[Future]:
        return [self.states[b] for b in self.homes.get(home, [])]

    def collect(self, basis: np.ndarray) -> None:
        """Bring the factors back, a block at a time, into the side that they started from."""
        for rows, future in zip(self.terms.rows(), self.states, strict=True):
            state = future.result()
            np.matmul(state.side.factors, state.rotation_to(basis), out=self.start.factors[rows])

    def _rows(self, rows: slice) -> Side:
        start = self.start
        return replace(start, factors=start.factors[rows], row_penalties=start.row_penalties[rows])


def alternate(
    pairs: Blocks,
    objective: Any,
    progress: Progress,
    threads: Threads,
    *,
    exact: bool = False,
    item_priors: None = None,
) -> None:
    """As `_solvers.als.alternate`, for terms that were made from `pairs`, which are then freed."""
    cluster, step = pairs.cluster, HalfStep(objective.k, objective.w0, exact)
    constant = objective.constant + objective.terms.loss_at_zero()
    pairs.futures.clear()
    terms = objective.terms, item_blocks(objective.terms)
    sides = objective.users, objective.items
    users, items = (_Half(cluster, *half, step) for half in zip(terms, sides, strict=True))
    items.fetch(users, als.is_last(progress))
    while progress.running:
        relaxation, last = als.relaxation_now(progress), als.is_last(progress)
        items.improve(relaxation)
        users.fetch(items, last)
        users.improve(relaxation)
        losses = [
            cluster.map(_loss, [users.at(home)], [items.at(home)], near=home)[0]
            for home in users.homes | items.homes
        ]
        if not last:
            # Asked each time, because workers come and go.
            users.homes, items.homes = (cluster.homes(blocks.futures) for blocks in terms)
            # Queued ahead, so that the workers are busy while the client waits for the loss.
            items.fetch(users, last=len(progress.losses) + 2 == progress.max_iter)
        progress.record(max(constant + sum(cluster.gather(losses)), 0.0))
    basis = users.states[0].result().basis
    users.collect(basis)
    items.collect(basis)
