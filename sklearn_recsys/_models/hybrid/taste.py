"""What WALS would recommend, and what lies near the user's items among its vectors."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.utils.extmath import row_norms

from ..._data.pairs import Pattern
from ..._factors.weighted_loss import auto_penalty
from ..._kernels.als import conjugate_gradient
from ..._kernels.vector import as_rows, width_of, zero_rows
from ..._solvers.als import alternate
from ..._solvers.basis import eigenbasis, gram, rotate
from ..._solvers.objective import Objective, Observations, Side
from ..._utils.progress import Progress
from ..._utils.state import State
from ..._utils.threads import row_spans
from .history import History
from .signal import Settings, Signal
from .terms import Dots, Shares, Split, Term

N_ITER, N_ITER_WARM = 6, 2
# Passes of conjugate gradients that solve for a user. Each leaves a tenth of the squared residual.
N_PASSES = 4


def auto_size(likes: Pattern) -> tuple[int, float]:
    """`k` and `w0`. A wide, sparse catalogue needs many factors, and a light pull toward 0."""
    counts, n_pairs = likes.column_counts(), len(likes.indices)
    n_items, n_shared = np.count_nonzero(counts), np.count_nonzero(counts > 1)
    k = 64 if n_shared < 8_000 else 128 if n_shared < 25_000 else 192
    # The factors of a large log are held to about 400 MB.
    k = min(k, max(10**8 // (likes.n_rows + likes.n_columns) // 64 * 64, 64))
    return k, float(np.clip(np.sqrt(n_pairs / likes.n_rows / n_items), 0.03, 0.2))


@dataclass(frozen=True)
class Taste(Signal):
    """Only the items' vectors are kept. A user's is solved for from their history when needed."""

    # In the basis in which their Gram matrix is diagonal, with the solver's `lanes` for it.
    vectors: np.ndarray
    lanes: np.ndarray
    w0: float
    penalty: float
    mean_strength: float
    ordered: bool

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        pattern, rng = history.pairs.pattern, np.random.default_rng(settings.seed)
        users = zero_rows(pattern.n_rows, settings.k)
        rng.random(dtype=np.float32, out=users)
        users[:, settings.k :] = 0
        users *= 0.01
        return cls._solve(
            history, settings, users, zero_rows(pattern.n_columns, settings.k), N_ITER
        )

    def refit(self, history: History, settings: Settings) -> Self:
        """Go on from these vectors, with a few more rows."""
        users = self._users(history, n_passes=2)
        return self._solve(history, settings, users, as_rows(self.vectors), N_ITER_WARM)

    @classmethod
    def _solve(
        cls, history: History, settings: Settings, U: np.ndarray, V: np.ndarray, n_iter: int
    ) -> Self:
        pattern, threads, k, w0 = history.pairs.pattern, history.threads, settings.k, settings.w0
        counts = pattern.row_counts(), pattern.column_counts()
        penalty = auto_penalty(*(count[count > 0] for count in counts))
        mean = max(float(history.strengths("all").data.mean(dtype=np.float64)), 1e-30)
        weights = history.strengths("all").data / np.float32(mean)
        users, items = (Side.of(side, dict.fromkeys(range(k), 0.0), penalty) for side in (U, V))
        objective = Objective(Observations(pattern, weights, weights), users, items, k, w0)
        alternate(objective, Progress("", n_iter, 0, False), threads)
        basis = eigenbasis(gram(V, threads), users, len(V), k, w0)
        assert basis.other_rotation is not None
        rotate(V, basis.other_rotation, threads)
        return cls(V, basis.diagonals, w0, penalty, mean, settings.ordered)

    @cached_property
    def _filters(self) -> list[np.ndarray]:
        """The factors as they are, with more of the broad tastes, and with more of the niches.

        So the hold-out corrects the penalty, which shrinks the weak factors most.
        """
        sizes = self.lanes[0] / max(self.lanes[0].sum() / self.lanes[3].sum(), 1e-30)
        return [np.ones_like(sizes), sizes**0.5, (sizes + 0.1) ** -0.5]

    @cached_property
    def _inverse_norms(self) -> np.ndarray:
        return 1 / row_norms(self.vectors).clip(1e-6)

    def terms(self, history: History) -> list[Term]:
        queries = list(map(history.query, ["last", "short"] if self.ordered else ["all"]))
        users, ones = self._users(history), np.ones(len(self.vectors), np.float32)
        splits: list[Split] = [partial(self._shares, history, factors) for factors in self._filters]
        return [
            Dots([users * factors for factors in self._filters], self.vectors, ones, splits),
            Dots.of(queries, self.vectors, self._inverse_norms),
        ]

    def _weights(self, history: History) -> np.ndarray:
        return history.strengths("all").data / np.float32(self.mean_strength)

    def _users(self, history: History, n_passes: int = N_PASSES) -> np.ndarray:
        """The kernel works row by row, so a user's vector does not depend on who else is asked."""
        pattern, weights = history.pairs.pattern, self._weights(history)
        users, width = zero_rows(pattern.n_rows, self.vectors.shape[1]), width_of(self.vectors)
        penalties = np.full(len(users), self.penalty, np.float32)

        def solve(rows: slice) -> None:
            indptr = pattern.indptr[rows.start : rows.stop + 1]
            factors = users[rows], self.vectors, np.float32(1), users[:0], users[:0]
            options = penalties[rows], self.lanes, np.float32(self.w0), 1.0, 0.0, width
            arguments: tuple[Any, ...] = *factors, *options
            for _ in range(n_passes):
                conjugate_gradient(indptr, pattern.indices, weights, weights, *arguments)

        history.threads.map(solve, row_spans(pattern.indptr))
        return users

    def _shares(self, history: History, factors: np.ndarray, vector: np.ndarray) -> Shares:
        items, weights = history.pairs.pattern.indices, self._weights(history).astype(float)
        own = self.vectors[items].astype(float)
        system = np.diag(self.lanes[0] + self.penalty) + own.T * (weights - self.w0) @ own
        return items, weights * (own @ np.linalg.solve(system, factors * vector))

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        vectors = as_rows(state.array("vectors", n_items, None))
        lanes = np.ascontiguousarray(state.array("lanes", 4, vectors.shape[1]), np.float32)
        w0, penalty, mean = map(state.number, ["w0", "penalty", "mean_strength"])
        return cls(vectors, lanes, w0, penalty, mean, bool(state["ordered"]))
