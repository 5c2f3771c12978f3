"""What WALS would recommend, and what lies near the user's items among its vectors."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from ...._data.pairs import Pattern
from ...._factors.weighted_loss import auto_penalty
from ...._kernels.scores import pair_dots
from ...._kernels.vector import as_rows, zero_rows
from ...._solvers.als import improve_rows
from ...._solvers.basis import eigenbasis, gram, rotate
from ...._solvers.objective import Objective, Observations, Side
from ...._utils.lazy import lazy
from ...._utils.progress import Progress
from ...._utils.state import State
from ...._utils.threads import Threads
from ..history import History
from ..score.terms import ALL, LAST, SHORT, Cosine, Factors, Space, Term
from ..training import Change, Removal, Saved, Survey, Training
from .base import Params, Signal

N_ITER, N_ITER_WARM = 6, 2
# Passes of conjugate gradients that solve for a user. Each leaves a tenth of the squared residual.
N_PASSES = 4
# Two rows of the solver's diagonals: the Gram matrix's eigenvalues, and 1 for each lane in use. A
# lane is a column of the vectors, which are padded with zeros for the kernels.
EIGENVALUES, IN_USE = 0, 3
_ONE_THREAD = Threads(1)


@dataclass(frozen=True)
class Taste(Signal):
    """Only the items' vectors are kept. A user's is solved for from their history when needed."""

    words = "suits their taste"
    # In the basis in which their Gram matrix is diagonal, with the solver's `diagonals` for it.
    vectors: np.ndarray
    diagonals: np.ndarray
    penalty: float
    mean_strength: float

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        """A wide, sparse catalogue needs many factors, and a light pull toward 0."""
        counts, n_users = survey.popularity, survey.n_users
        n_shared = np.count_nonzero(counts > 1)
        k = 64 if n_shared < 8_000 else 128 if n_shared < 25_000 else 192
        # The factors of a large log are held to about 400 MB.
        k = min(k, max(10**8 // (n_users + len(counts)) // 64 * 64, 64))
        w0 = float(np.clip(np.sqrt(counts.sum() / n_users / np.count_nonzero(counts)), 0.03, 0.2))
        return {"k": survey.k or k, "w0": w0, "seed": survey.seed}

    def item_vectors(self) -> np.ndarray:
        return self.vectors

    def warm_start(self) -> Self:
        return self

    def terms(self) -> dict[str, Term]:
        def space() -> Space:
            return self.space

        # The penalty shrinks weak factors most. Two more terms, which stress the strong and the
        # weak factors, let the hold-out correct that.
        sizes = self.diagonals[EIGENVALUES]
        sizes = sizes / max(sizes.sum() / self.diagonals[IN_USE].sum(), 1e-30)
        factors = partial(Factors, space=space, solver=self)
        terms: dict[str, Term] = {
            "wals": factors(lambda: np.ones_like(sizes), prior=0.2, is_simple_rule=True),
            "broad": factors(lambda: sizes**0.5, prior=-0.1),
            "niche": factors(lambda: (sizes + 0.1) ** -0.5, prior=0.1),
        }
        if self.facts.uses_order:
            return terms | {"last": Cosine(LAST, space), "short": Cosine(SHORT, space, prior=0.3)}
        return terms | {"all": Cosine(ALL, space, prior=0.2)}

    @lazy
    def space(self) -> Space:
        return Space.of(self.vectors, follows_paths=True)

    def confidences(self, history: History) -> np.ndarray:
        return _confidences(history.strengths, self.mean_strength)

    def user_vectors(self, history: History) -> np.ndarray:
        # Another signal may build on them.
        if (key := f"taste {id(self)}") not in history.shared:
            history.shared[key] = self.users(history, _ONE_THREAD)
        return history.shared[key]

    def users(self, history: History, threads: Threads, n_passes: int = N_PASSES) -> np.ndarray:
        """Row by row, so a user's vector does not depend on who else is asked."""
        weights, n_users = self.confidences(history), history.pairs.n_rows
        penalties = np.full(n_users, self.penalty, np.float32)
        observations = Observations(history.pairs, weights, weights)
        return self._solve(observations, self.vectors, penalties, n_passes, threads)

    def _solve(
        self,
        observations: Observations,
        other: np.ndarray,
        penalties: np.ndarray,
        n_passes: int,
        threads: Threads,
    ) -> np.ndarray:
        rows = zero_rows(len(penalties), other.shape[1])
        terms = penalties, self.diagonals, self.params["w0"]
        improve_rows(observations, rows, other, *terms, n_passes, threads)
        return rows

    def contributions(self, history: History, pairs: slice, targets: np.ndarray) -> np.ndarray:
        items = history.pairs.indices[pairs]
        weights = _confidences(history.strengths[pairs], self.mean_strength)
        own, excess = self.vectors[items], weights - self.params["w0"]
        diagonal = self.diagonals[EIGENVALUES] + np.float32(self.penalty)
        if len(items) < len(diagonal):
            # By the Woodbury identity, a system of the items' size does as well.
            scaled = own / diagonal
            system = np.eye(len(items), dtype=own.dtype) + scaled @ own.T * excess
            return weights[:, None] * np.linalg.solve(system, scaled @ targets.T)
        system = np.diag(diagonal) + own.T * excess @ own
        return weights[:, None] * (own @ np.linalg.solve(system, targets.T))

    @classmethod
    def fit(cls, log: Training, params: Params, warm_start: Self | None = None) -> Self:
        facts, _, sums, matrices = cls.summed(log, params)
        k, w0, threads = int(params["k"]), params["w0"], log.threads
        items_per_user, users_per_item = log.sizes(), sums["users"]
        # An item that no one likes has the vector 0, and need not be solved for.
        liked = np.flatnonzero(users_per_item)
        if warm_start is None:
            U, V = zero_rows(len(items_per_user), k), zero_rows(len(liked), k)
            np.random.default_rng(int(params["seed"])).random(dtype=np.float32, out=U)
            U[:, k:] = 0
            U *= 0.01
        else:
            U = as_rows(log.by_user(lambda history: warm_start.users(history, threads, 2).T).T)
            V = zero_rows(len(liked), k)
            warm_start.vectors.take(liked, axis=0, out=V, mode="clip")
        penalty = auto_penalty(*(count[count > 0] for count in (items_per_user, users_per_item)))
        total = log.total(lambda history: {"strengths": history.strengths.sum()})["strengths"]
        mean = max(float(total / items_per_user.sum()), 1e-30)
        observations = log.map(partial(_observations, liked, mean))
        users, items = (Side.of(side, dict.fromkeys(range(k), 0.0), penalty) for side in (U, V))
        progress = Progress("", N_ITER if warm_start is None else N_ITER_WARM, 0, False)
        log.backend.alternate(Objective(observations, users, items, k, w0), progress)
        basis = eigenbasis(gram(V, threads), users, len(V), k, w0)
        assert basis.other_rotation is not None
        rotate(V, basis.other_rotation, threads)
        vectors = V
        if len(liked) < len(users_per_item):
            vectors = zero_rows(len(users_per_item), k)
            vectors[liked] = V
        return cls(facts, params, sums, matrices, vectors, basis.diagonals, penalty, mean)

    def updated(self, change: Change) -> Self:
        """Each item with new users takes a ridge step toward them, shorter the more it has."""
        vectors = zero_rows(len(change.items.ids), self.vectors.shape[1])
        vectors[change.items.old] = self.vectors
        grown, after = replace(super().updated(change), vectors=vectors), change.after
        is_new_pair = after.by_pair(~change.is_new) == 0
        items = np.unique(after.pairs.indices[is_new_pair])
        if not len(items):
            return grown
        users = grown.users(after, change.threads)
        new: Pattern = after.pairs.only(is_new_pair).within(items)
        by_item, weights = new.transpose(grown.confidences(after)[is_new_pair], change.threads)
        scores = np.empty(len(weights))
        pair_dots(vectors, items[by_item.rows()], users, by_item.indices, scores)
        errors = (weights - (weights - self.params["w0"]) * scores).astype(np.float32)
        # Each earlier user holds the item in place, as a user of the mean length would.
        n_earlier = grown.sums["users"][items] - by_item.row_counts()
        stiffness = n_earlier * np.square(users).sum(axis=1).mean() / self.diagonals[IN_USE].sum()
        penalties = (self.penalty + stiffness).astype(np.float32)
        # Both sides pay one penalty, so the users' Gram matrix is about that of the items.
        observations = Observations(by_item, weights, errors)
        vectors[items] += grown._solve(observations, users, penalties, N_PASSES, change.threads)
        return grown

    def erased(self, removal: Removal) -> Self:
        return replace(super().erased(removal), vectors=as_rows(self.vectors[removal.items]))

    def state(self, holds_history: bool) -> dict[str, Any]:
        names = "vectors", "diagonals", "penalty", "mean_strength"
        return super().state(holds_history) | {name: getattr(self, name) for name in names}

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        vectors = as_rows(state.array("vectors", saved.facts.n_items, None))
        diagonals = np.array(state.array("diagonals", 4, vectors.shape[1]), np.float32, order="C")
        numbers = state.number("penalty"), state.number("mean_strength")
        return cls(*cls.restored(state, saved), vectors, diagonals, *numbers)


def _confidences(strengths: np.ndarray, mean_strength: float) -> np.ndarray:
    return (strengths / mean_strength).astype(np.float32)


def _observations(items: np.ndarray, mean_strength: float, history: History) -> Observations:
    weights = _confidences(history.strengths, mean_strength)
    return Observations(history.pairs.within(items), weights, weights)
