"""The loss of WALS and WeightedMF: its penalties, its objective, and exact solves for a row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from .._data.ids import IndexUpdate
from .._data.interactions import Interactions, TrainingLog
from .._data.pairs import Pairs
from .._kernels.vector import MAX_K, zero_rows
from .._solvers.als import gram
from .._solvers.exact import Regressions
from .._solvers.objective import Objective, Side, Terms
from .._utils.messages import warn
from .._utils.params import check_choice, check_number
from .._utils.state import INTEGERS, State
from .._utils.threads import Threads
from .explanation import Explanation
from .offsets import Offsets
from .warm_start import resume
from .weighting import CONFIDENCES, Weighting

# Far above any useful weight, and low enough for the solvers' float32 products.
MAX_W0 = 1e12


def check_loss_params(model: Any) -> None:
    check_number("k", model.k, minimum=1, maximum=MAX_K, integer=True)
    check_number("reg_lambda", model.reg_lambda, also=["auto"])
    check_number("w0", model.w0, maximum=MAX_W0)
    check_choice("confidence", model.confidence, CONFIDENCES)
    for name in ("item_frequency_power", "user_frequency_power"):
        check_number(name, getattr(model, name), minimum=-4, maximum=4)


def auto_penalty(user_counts: np.ndarray, item_counts: np.ndarray) -> float:
    """`reg_lambda="auto"`, for targets of size 1.

    When users have few pairs and some items stand out, most factors would only fit noise, so
    the penalty has a floor. A factor survives if its singular value is above the penalty, and
    the largest is at least the root of any count, so neither term can remove them all.
    """
    floor = min(6.0, 0.8 * np.sqrt(item_counts.max() - item_counts.mean()))
    return float(max(0.9 * np.sqrt(user_counts.mean()), floor))


@dataclass(frozen=True)
class WeightedLoss:
    """½ Σ_O w (s − t)²  +  ½ w0 Σ_not O s²  +  ½ Σ_rows λ_row ‖row‖²"""

    weighting: Weighting
    w0: float
    reg_lambda: float | Literal["auto"]
    reg_scaling: float = 0.0
    # Learned from the log: each item's number of observed pairs, and whether it has any rows.
    # An item that has only features is not in the loss.
    item_counts: np.ndarray = field(default_factory=lambda: np.empty(0))
    rated: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def n_rated(self) -> int:
        return int(np.count_nonzero(self.rated))

    def objective(
        self,
        data: Interactions,
        popularity: np.ndarray,
        k: int,
        start: Callable[[tuple[int, int]], np.ndarray],
        rescale: bool = True,
    ) -> tuple["WeightedLoss", Objective]:
        """This loss calibrated on a log, and its objective at the start, over the rated items.

        `popularity` is each item's number of pairs. With `rescale`,
        the solver works on targets of size 1.
        """
        threads, (loss, pairs) = data.threads, self.counted(data.pairs, popularity)
        counts, user_counts = loss.item_counts, pairs.by_row(lambda b: b.pattern.row_counts())
        sums = pairs.total(lambda block: self.weighting.sums(block, counts, threads))
        loss = replace(loss, weighting=self.weighting.calibrated(sums))
        scale, n_rated = loss.weighting.target_scale, loss.n_rated
        if isinstance(self.reg_lambda, str):
            penalty = auto_penalty(user_counts, counts[loss.rated]) * scale
            penalty /= loss.penalty_scales(user_counts, n_rated).mean()
            loss = replace(loss, reg_lambda=float(penalty))

        unit = scale if rescale else 1.0
        weighting = replace(loss.weighting, target_scale=unit)
        terms = pairs.map(lambda block, _: weighting.terms(block, counts, threads))
        if n_rated < len(counts):
            terms = replace(terms, pattern=terms.pattern.within(np.flatnonzero(loss.rated)))
        starts = {"user": start((len(user_counts), k)), "item": start((len(counts), k))}
        if data.previous is not None:
            resume(data, starts, unit, not loss.same_as(data.previous._factors.loss))
        sides = []
        for kind, own, kept, n_others in [
            ("user", user_counts, np.ones(len(user_counts), bool), n_rated),
            ("item", counts, loss.rated, len(user_counts)),
        ]:
            first = starts.pop(kind)
            first[own == 0] = 0
            factors = zero_rows(len(own[kept]), k)
            factors[:, :k] = first[kept]
            penalties = float(loss.reg_lambda) / unit * loss.penalty_scales(own[kept], n_others)
            sides.append(Side.of(factors, dict.fromkeys(range(k), 0.0), penalties))
        return loss, Objective(terms, sides[0], sides[1], k, self.w0, unit=unit)

    def same_as(self, other: "WeightedLoss") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def counted(self, pairs: Pairs, popularity: np.ndarray) -> tuple["WeightedLoss", Pairs]:
        """This loss with the items' counts, and the observed pairs."""
        counts = popularity
        if self.weighting.confidence and pairs.total(lambda block: not block.totals.all()):
            pairs = pairs.map(lambda block, _: self.weighting.observed(block))
            counts = pairs.total(lambda block: block.pattern.column_counts())
        return replace(self, item_counts=counts, rated=popularity > 0), pairs

    def penalty_scales(self, counts: np.ndarray, n_others: int) -> np.ndarray:
        """λ_row / λ"""
        return (counts + self.w0 * (n_others - counts)) ** self.reg_scaling

    def solution(self, objective: Objective, value: float) -> tuple[np.ndarray, np.ndarray]:
        """The users' and all the items' factors, in the unit of y, from a solved objective."""
        unit, k, users = objective.unit, objective.k, objective.users.factors
        sizes = np.abs(users).max(), np.abs(objective.items.factors).max()
        tiny = min(sizes) ** 2 * unit < 0.05 * self.weighting.target_scale
        if tiny and value >= objective.terms.loss_at_zero() * unit**2 * (1 - 1e-5):
            warn(f"The factors are all but zero: {self._too_strong(objective.terms)}")
        root, items = np.float32(np.sqrt(unit)), np.zeros((len(self.rated), k), np.float32)
        items[self.rated] = objective.items.factors[:, :k] * root
        return users[:, :k] * root, items

    def _too_strong(self, terms: Any) -> str:
        """Which setting leaves no factors. On a cluster, `terms` are blocks."""
        total = terms.total(_weight) if hasattr(terms, "total") else _weight(terms)
        weight = total / self.item_counts.sum()
        if self.w0 <= 10 * weight:
            return f"reg_lambda={self.reg_lambda:g} is too strong for this little data. Lower it."
        return (
            f"w0={self.w0:g} makes an unobserved pair outweigh an observed one, whose mean weight "
            f"is {weight:.3g}. Lower w0."
        )

    def terms(self, pairs: Pairs, threads: Threads) -> Terms:
        weighting = replace(self.weighting, target_scale=1.0)
        return weighting.terms(weighting.observed(pairs), self.item_counts, threads)

    def regressions(
        self, terms: Terms, design: np.ndarray, shared: np.ndarray, n_others: int, inside: Any = 1
    ) -> Regressions:
        """`inside` marks the terms whose row of `design` is counted in the Gram matrix `shared`."""
        scales = self.penalty_scales(terms.pattern.row_counts(), n_others)
        weights = terms.weights.astype(np.float64) - self.w0 * inside
        penalties = self.w0 * shared, float(self.reg_lambda) * scales
        return Regressions(terms.pattern, weights, terms.weighted_targets, design, *penalties)


def _weight(terms: Terms) -> float:
    return float(terms.weights.sum(dtype=np.float64))


@dataclass(frozen=True)
class WeightedFactors:
    """Factors fitted under a `WeightedLoss`."""

    loss: WeightedLoss
    users: np.ndarray
    items: np.ndarray
    # VᵀV over the rated items, kept so that a fold-in need not read them all.
    item_gram: np.ndarray

    @classmethod
    def of(
        cls, loss: WeightedLoss, users: np.ndarray, items: np.ndarray, threads: Threads
    ) -> "WeightedFactors":
        return cls(loss, users, items, gram(items[loss.rated].astype(np.float64), threads))

    def offsets(self) -> Offsets:
        """An unknown user is the mean user."""
        mean = self.users.mean(axis=0, dtype=np.float64)
        users, items = np.zeros(len(self.users)), np.zeros(len(self.items))
        return Offsets(users, items, self.items @ mean, users, 0.0, False, mean)

    def fold_in(self, pairs: Pairs, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        vectors = self._regressions(pairs, threads).solve(threads)
        return vectors.astype(np.float32), np.zeros(len(vectors))

    def explain(self, history: Pairs, item: int, ids: np.ndarray, threads: Threads) -> Explanation:
        regressions = self._regressions(history, threads)
        shares = regressions.shares(self.items[item], threads)
        return Explanation("item", ids[regressions.pattern.indices], shares)

    def _regressions(self, pairs: Pairs, threads: Threads) -> Regressions:
        terms, rated = self.loss.terms(pairs, threads), self.loss.rated
        shared = self.item_gram, self.loss.n_rated, rated[terms.pattern.indices]
        return self.loss.regressions(terms, self.items, *shared)

    def updated(
        self,
        training: TrainingLog,
        users: IndexUpdate,
        items: IndexUpdate,
        threads: Threads,
        priors: np.ndarray | None = None,
        new_items: Any = None,
    ) -> "WeightedFactors":
        """Solve for the touched users, then the touched items, then those users again."""
        pairs = training.pairs
        loss, history = self.loss.counted(pairs, training.popularity)[0], pairs.take(users.touched)
        U, V = users.grow(self.users), items.grow(self.items)
        if priors is not None:
            unrated = items.grow(self.loss.item_counts) == 0
            V[unrated] = priors[unrated]
        U[users.touched] = self.of(loss, U, V, threads).fold_in(history, threads)[0]

        terms = loss.terms(pairs, threads).transpose(threads).take(items.touched)
        regressions = loss.regressions(terms, U, gram(U.astype(np.float64), threads), len(U))
        if priors is not None:
            own = priors[items.touched]
            # Nobody has had the chance to pass over a new item. So its unobserved pairs draw it
            # toward its prior and not toward zero, or its first row would bury it.
            extra = np.asarray(regressions.row_penalties)[:, None] * own
            extra += new_items[items.touched, None] * (own @ regressions.shared)
            regressions = replace(regressions, extra=extra)
        V[items.touched] = regressions.solve(threads)
        if priors is not None:
            V[~loss.rated] = priors[~loss.rated]
        factors = self.of(loss, U, V, threads)
        U[users.touched] = factors.fold_in(history, threads)[0]
        return factors

    def state(self) -> dict[str, Any]:
        loss = self.loss
        return {
            "weighting": loss.weighting.state(),
            "w0": loss.w0,
            "reg_scaling": loss.reg_scaling,
            "item_counts": loss.item_counts,
            "item_gram": self.item_gram,
        }

    @classmethod
    def from_state(cls, state: State, training: TrainingLog) -> "WeightedFactors":
        users, items = state["user_factors_"], state["item_factors_"]
        loss = WeightedLoss(
            Weighting.from_state(state.part("weighting")),
            state.number("w0"),
            state.number("reg_lambda_"),
            state.number("reg_scaling"),
            state.array("item_counts", len(items), dtypes=INTEGERS),
            training.popularity > 0,
        )
        k = items.shape[1]
        return cls(loss, users, items, state.array("item_gram", k, k, dtypes=[np.float64]))
