"""Factors fitted under a `WeightedLoss`, and exact solves for single users and items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.erasure import Erasure
from .._data.interactions import Batch, TrainingLog
from .._data.pairs import Pairs
from .._lists.vectors import pair_dots
from .._solvers.basis import gram
from .._solvers.exact import Regressions
from .._utils.arrays import parts_of
from .._utils.state import INTEGERS, State
from .._utils.threads import Threads
from .contributions import Contributions
from .offsets import Offsets
from .weighted_loss import WeightedLoss
from .weighting import Weighting


class Priors(NamedTuple):
    """What the penalty draws some rows toward, and whether each was without pairs in fit."""

    means: np.ndarray
    is_new: np.ndarray


# From "user" or "item", and positions, to their priors. None is zero.
PriorsOf: TypeAlias = Callable[[str, np.ndarray], Priors | None]


@dataclass(frozen=True)
class WeightedFactors:
    loss: WeightedLoss
    users: np.ndarray
    items: np.ndarray
    # VᵀV over the rated items, kept so that a fold-in need not read them all.
    item_gram: np.ndarray

    @classmethod
    def of(
        cls, loss: WeightedLoss, users: np.ndarray, items: np.ndarray, threads: Threads
    ) -> "WeightedFactors":
        return cls(loss, users, items, gram(_only(items, loss.rated).astype(np.float64), threads))

    def offsets(self, threads: Threads) -> Offsets:
        """An unknown user is the mean user."""
        active = _only(self.users, self.loss.active)
        sums = threads.map(
            lambda part: active[part].sum(axis=0, dtype=np.float64), parts_of(active)
        )
        mean = np.sum(sums, axis=0) / len(active)
        # A matrix product would first copy all the items to float64.
        every = np.arange(len(self.items), dtype=np.int32)
        scores = pair_dots(mean[None], np.zeros_like(every), self.items, every)
        users, items = np.zeros(len(self.users)), np.zeros(len(self.items))
        return Offsets(users, items, scores, users, 0.0, False, mean)

    def fold_in(
        self, pairs: Pairs, threads: Threads, priors: Priors | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._user_regressions(pairs, priors, threads).solve(threads)
        return vectors.astype(np.float32), np.zeros(len(vectors))

    def contributions(
        self, history: Pairs, threads: Threads, priors: Priors | None = None
    ) -> Contributions:
        regressions = self._user_regressions(history, priors, threads)
        return Contributions.of(regressions.pattern, regressions, self.items, threads)

    def updated(
        self,
        training: TrainingLog,
        batch: Batch,
        priors_of: PriorsOf = lambda kind, rows: None,
    ) -> "WeightedFactors":
        """Solve for the touched users, then the touched items, then those users again."""
        users, items, threads, store = batch.users, batch.items, batch.threads, training.store
        observed, user_counts = self.loss.weighting.observed, store.row_counts()
        history, earlier = observed(batch.after), observed(batch.before)
        gained = history.pattern.column_counts() - earlier.pattern.column_counts()
        loss = replace(
            self.loss,
            item_counts=items.grow(self.loss.item_counts) + gained,
            rated=training.popularity > 0,
            active=user_counts > 0,
        )
        if loss.weighting.user_power and loss.weighting.confidence:
            user_counts = store.by_user(lambda block: block.pattern.row_sums(block.totals != 0))
        U, V, touched = users.grow(self.users), items.grow(self.items), items.touched
        user_priors, item_priors = priors_of("user", users.touched), priors_of("item", touched)
        was_rated = items.grow(self.loss.rated)[touched]
        untouched = self.item_gram - _squares(V[touched[was_rated]])
        if item_priors:
            V[touched[~was_rated]] = item_priors.means[~was_rated]

        def solve_users() -> WeightedFactors:
            item_gram = untouched + _squares(V[touched[loss.rated[touched]]])
            factors = WeightedFactors(loss, U, V, item_gram)
            U[users.touched] = factors.fold_in(history, threads, user_priors)[0]
            return factors

        solve_users()
        weighting = loss.weighting
        by_item = replace(
            weighting, item_power=weighting.user_power, user_power=weighting.item_power
        )
        user_gram = gram(_only(U, loss.active), threads)
        V[touched] = _regressions(
            replace(loss, weighting=by_item),
            observed(store.columns(touched, threads)),
            _FixedSide(U, user_gram, user_counts, loss.active),
            item_priors,
            threads,
        ).solve(threads)
        return solve_users()

    def erased(self, training: TrainingLog, erasure: Erasure) -> "WeightedFactors":
        """With the loss of the log that is left. The factors already lack the forgotten."""
        counts, active = self.loss.item_counts, self.loss.active[erasure.users]
        if erasure.before is not None:
            before, after = map(self.loss.weighting.observed, [erasure.before, erasure.after])
            counts = counts - before.pattern.column_counts() + after.pattern.column_counts()
            active = training.store.row_counts() > 0
        rated = training.popularity > 0
        loss = replace(self.loss, item_counts=counts[erasure.items], rated=rated, active=active)
        return self.of(loss, self.users, self.items, erasure.threads)

    def _user_regressions(
        self, pairs: Pairs, priors: Priors | None, threads: Threads
    ) -> Regressions:
        items = _FixedSide(self.items, self.item_gram, self.loss.item_counts, self.loss.rated)
        return _regressions(self.loss, self.loss.weighting.observed(pairs), items, priors, threads)

    def state(self) -> dict[str, Any]:
        return {
            "weighting": self.loss.weighting.state(),
            "w0": self.loss.w0,
            "reg_scaling": self.loss.reg_scaling,
            "item_counts": self.loss.item_counts,
            "item_gram": self.item_gram,
        }

    @classmethod
    def from_state(cls, state: State, training: TrainingLog) -> "WeightedFactors":
        users, items, history = state["user_factors_"], state["item_factors_"], training.history
        loss = WeightedLoss(
            Weighting.from_state(state.part("weighting")),
            state.number("w0"),
            state.number("reg_lambda_"),
            state.number("reg_scaling"),
            state.array("item_counts", len(items), dtypes=INTEGERS),
            training.popularity > 0,
            history.row_counts() > 0 if history else np.ones(len(users), bool),
        )
        k = items.shape[1]
        return cls(loss, users, items, state.array("item_gram", k, k, dtypes=[np.float64]))


class _FixedSide(NamedTuple):
    """The items while users are solved for, or the reverse."""

    factors: np.ndarray
    gram: np.ndarray
    # Each one's number of observed pairs, and whether it is in the loss and so in `gram`.
    counts: np.ndarray
    in_loss: np.ndarray


def _regressions(
    loss: WeightedLoss, observed: Pairs, other: _FixedSide, priors: Priors | None, threads: Threads
) -> Regressions:
    observations = replace(loss.weighting, target_scale=1.0).observations(
        observed, other.counts, threads
    )
    pattern, shared, n_others = (
        observations.pattern,
        loss.w0 * other.gram,
        np.count_nonzero(other.in_loss),
    )
    penalties = float(loss.reg_lambda) * loss.penalty_scales(pattern.row_counts(), int(n_others))
    weights = observations.weights.astype(np.float64) - loss.w0 * other.in_loss[pattern.indices]
    extra: np.ndarray | float = 0.0
    if priors:
        # Nobody has had the chance to pass over a new item, nor a new user over any. So their
        # unobserved pairs draw them toward the prior and not zero, or a first row would bury them.
        extra = penalties[:, None] * priors.means + priors.is_new[:, None] * (priors.means @ shared)
    targets = observations.weighted_targets
    return Regressions(pattern, weights, targets, other.factors, shared, penalties, extra)


def _only(rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return rows if kept.all() else rows[kept]


def _squares(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return rows.T @ rows
