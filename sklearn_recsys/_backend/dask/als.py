"""Alternating least squares over blocks.

The factors stay on the workers, each block of them beside its pairs. In a half-step every worker
fetches the other side's blocks from its peers, joins them once, and improves its own blocks. The
client hears only the loss, once an iteration.

The solver may rotate the factors into a new basis at any half-step. Each block notes the basis that
it is in, so blocks still fit together if two workers' processors choose different eigenvectors.
"""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
from distributed import Future
from sklearn.utils.extmath import row_norms

from ..._kernels.als import round_rows
from ..._kernels.vector import as_rows, zero_rows
from ..._solvers import als
from ..._solvers.basis import Basis, gram
from ..._solvers.objective import Observations, Side
from ..._solvers.shortcuts import Effort, Shortcuts
from ..._utils.progress import Progress
from ..._utils.threads import Threads, spans
from .blocks import DaskBlocks, item_blocks
from .tasks import Cluster, measured


@measured
@dataclass(frozen=True)
class _Gram:
    """The Gram matrix of some of a side's factors."""

    matrix: np.ndarray
    # What the factors would have been multiplied by to get here from the basis of the start.
    basis: np.ndarray

    def rotation_to(self, basis: np.ndarray) -> np.ndarray | None:
        """None if the rotation is too slight to move a float32, as to the dual of a dual."""
        if np.array_equal(basis, self.basis):
            return None
        rotation = np.linalg.solve(self.basis, basis)
        return (
            None
            if np.abs(rotation - np.eye(len(rotation))).max() < 1e-9
            else rotation.astype(np.float32)
        )

    def matrix_in(self, basis: np.ndarray) -> np.ndarray:
        rotation = self.rotation_to(basis)
        return self.matrix if rotation is None else rotation.T @ self.matrix @ rotation


def _dual(basis: np.ndarray) -> np.ndarray:
    """The basis of the other side that keeps every score."""
    return np.linalg.inv(basis).T


@measured
@dataclass(frozen=True)
class _State:
    """A block of a side."""

    side: Side
    gram: _Gram
    # The length of the longest row, and each lane's greatest absolute value.
    longest: float
    largest: np.ndarray
    loss: float = 0.0
    penalty: float = 0.0

    @classmethod
    def of(cls, side: Side, basis: np.ndarray, outcome: als.Outcome | None = None) -> "_State":
        """From what a half-step returned, if there has been one."""
        loss, penalty, matrix = outcome or (0.0, 0.0, None)
        matrix = gram(side.factors, Threads(1)) if matrix is None else matrix
        sizes = float(row_norms(side.factors).max()), np.abs(side.factors).max(axis=0)
        return cls(side, _Gram(matrix, basis), *sizes, loss, penalty)

    def bound(self, rotation: np.ndarray | None) -> float:
        """No entry of factors @ rotation is larger, so one pass can both rotate and round them."""
        if rotation is None:
            return float(self.largest.max())
        by_length, by_lane = self.longest * row_norms(rotation.T), self.largest @ np.abs(rotation)
        return float(np.minimum(by_length, by_lane).max())

    def write(self, rotation: np.ndarray | None, out: np.ndarray, unit: float = 1.0) -> None:
        """out = factors @ rotation. An int16 `out` gets the nearest multiples of `unit`."""
        buffer = np.empty_like(self.side.factors[:1024])
        for part in spans(len(out), len(buffer)):
            rows = self.side.factors[part]
            if rotation is not None:
                rows = np.matmul(rows, rotation, out=buffer[: len(rows)])
            if out.dtype == np.int16:
                round_rows(rows, np.float32(1 / unit), out[part])
            else:
                out[part] = rows


@measured
@dataclass(frozen=True)
class _Joined:
    """The whole of the other side, as the solver reads it."""

    rows: np.ndarray
    # The basis for the side that is solved for.
    own_basis: np.ndarray
    # The Gram matrix for the exact solver, and a `Basis` for the other.
    shared: Any
    unit: float = 1.0


def _gram_of(states: list[_State]) -> _Gram:
    basis = states[0].gram.basis
    return _Gram(np.sum([state.gram.matrix_in(basis) for state in states], axis=0), basis)


def _join(
    states: list[_State], own_grams: list[_Gram], own: Side, shortcuts: Shortcuts, quantized: bool
) -> _Joined:
    """Put the blocks together in the basis for improving `own`, as int16 if `quantized`.

    `own_grams` are empty unless the two sides may be balanced.
    """
    ends, width = np.cumsum([len(state.side.factors) for state in states]), own.factors.shape[1]
    rows = zero_rows(ends[-1], width, np.int16 if quantized else np.float32)
    with Threads(1):
        other = _gram_of(states)
        if shortcuts.exact:
            np.concatenate([state.side.factors for state in states], out=rows)
            design, matrix = als.design_of(replace(own, factors=rows), shortcuts.k)
            return _Joined(design, other.basis, matrix)
        parts = [part.matrix_in(_dual(other.basis)) for part in own_grams]
        chosen = shortcuts.basis(
            other.matrix, np.sum(parts, axis=0) if parts else None, own, len(rows)
        )
        basis = (
            other.basis if chosen.other_rotation is None else other.basis @ chosen.other_rotation
        )
        rotations = [state.gram.rotation_to(basis) for state in states]
        unit = max(1e-12, *map(_State.bound, states, rotations)) / 32760 if quantized else 1.0
        for state, rotation, block in zip(
            states, rotations, np.split(rows, ends[:-1]), strict=True
        ):
            state.write(rotation, block, unit)
        return _Joined(rows, _dual(basis), chosen, unit)


def _improve(
    state: _State, observations: Observations, other: _Joined, shortcuts: Shortcuts, effort: Effort
) -> _State:
    # The solvers write in place, and a task must leave its input as it is.
    factors, penalties = as_rows(state.side.factors), state.side.row_penalties.copy()
    own = replace(state.side, factors=factors, row_penalties=penalties)
    with Threads(1) as threads:
        if shortcuts.exact:
            outcome = als.exact_step(
                observations, own, other.rows, other.shared, shortcuts.w0, threads
            )
        else:
            rotated: Basis = replace(
                other.shared, own_rotation=state.gram.rotation_to(other.own_basis)
            )
            tasks = als.tasks_of(observations, own)
            outcome = als.cg_step(
                observations,
                own,
                tasks,
                other.rows,
                other.unit,
                rotated,
                shortcuts.w0,
                effort,
                threads,
            )
        return _State.of(own, other.own_basis, outcome)


def _loss(users: list[_State], items: list[_State]) -> float:
    return sum(state.loss for state in users) + sum(state.penalty for state in items)


class _Half:
    """The users or the items, with their pairs and factors on the workers. Only `collect` waits."""

    def __init__(
        self, cluster: Cluster, observations: DaskBlocks, start: Side, shortcuts: Shortcuts
    ) -> None:
        self.cluster, self.observations, self.start, self.shortcuts = (
            cluster,
            observations,
            start,
            shortcuts,
        )
        self.homes = cluster.homes(observations.futures)
        home_of = {b: home for home, blocks in self.homes.items() for b in blocks}
        basis = np.eye(start.factors.shape[1])
        self.states = [
            cluster.put(_State.of(self._rows(rows), basis), home_of[b])
            for b, rows in enumerate(observations.rows())
        ]

    def fetch(self, other: "_Half", *, precise: bool = False, balance: bool = False) -> None:
        """Join the other side on each worker, for the next `improve`."""
        quantized = self.shortcuts.rounds(other.start.factors) and not precise
        # By block and not by worker, so that the order of the sum does not depend on the homes.
        own_grams = self.cluster.map(attrgetter("gram"), self.states) if balance else []
        shared = own_grams, self._rows(slice(0)), self.shortcuts, quantized
        self.joined = {
            home: self.cluster.each(_join, [other.states], *shared, near=home)[0]
            for home in self.homes
        }

    def improve(self, effort: Effort) -> None:
        for home, blocks in self.homes.items():
            held = (
                [column[b] for b in blocks] for column in (self.states, self.observations.futures)
            )
            shared = self.joined.pop(home), self.shortcuts, effort
            states = self.cluster.map(
                _improve, *held, *([value] * len(blocks) for value in shared), near=home
            )
            for b, state in zip(blocks, states, strict=True):
                self.states[b] = state

    def at(self, home: str | None) -> list[Future]:
        return [self.states[b] for b in self.homes.get(home, [])]

    def collect(self, basis: np.ndarray) -> None:
        """Bring the factors back, a block at a time, into the side that they started from."""
        for rows, future in zip(self.observations.rows(), self.states, strict=True):
            state = future.result()
            state.write(state.gram.rotation_to(basis), self.start.factors[rows])

    def _rows(self, rows: slice) -> Side:
        start = self.start
        return replace(start, factors=start.factors[rows], row_penalties=start.row_penalties[rows])


def alternate(
    objective: Any,
    progress: Progress,
    *,
    exact: bool = False,
    item_priors: None = None,
) -> None:
    """As `_solvers.als.alternate`, for an objective whose observations are `DaskBlocks`."""
    cluster, shortcuts = (
        objective.observations.cluster,
        Shortcuts.of(objective, Threads(1), exact=exact),
    )
    observations = objective.observations, item_blocks(objective.observations)
    sides = objective.users, objective.items
    users, items = (
        _Half(cluster, *half, shortcuts) for half in zip(observations, sides, strict=True)
    )
    items.fetch(users)
    while progress.running:
        effort, following = (
            shortcuts.effort(len(progress.losses) + n, progress.max_iter) for n in (0, 1)
        )
        items.improve(effort)
        users.fetch(items, precise=effort.is_last)
        users.improve(effort)
        losses = [
            cluster.map(_loss, [users.at(home)], [items.at(home)], near=home)[0]
            for home in users.homes | items.homes
        ]
        if not effort.is_last:
            # Asked each time, because workers come and go.
            users.homes, items.homes = (cluster.homes(blocks.futures) for blocks in observations)
            # Queued ahead, so that the workers are busy while the client waits for the loss.
            items.fetch(users, balance=following.may_balance)
        progress.record(max(shortcuts.at_zero + sum(cluster.gather(losses)), 0.0))
    basis = users.states[0].result().gram.basis
    users.collect(basis)
    items.collect(_dual(basis))
