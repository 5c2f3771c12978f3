"""What WALS and WeightedMF share: the weighted loss, its penalties, and exact solves for a row."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._data.pairs import Pairs
from .._kernels.vector import MAX_K, padded, zero_rows
from .._ranking.evaluation import RankingMixin
from .._ranking.top_n import Matrix
from .._solvers.als import gram
from .._solvers.exact import Regressions
from .._solvers.objective import Objective, Side, Terms
from .._utils.messages import warn
from .._utils.params import check_choice, check_number, make_rng
from .._utils.threads import Threads
from .factor import IndexUpdate, VectorRecommender
from .offsets import Baseline
from .weighting import CONFIDENCES, Weighting


def auto_penalty(user_counts: np.ndarray, item_counts: np.ndarray) -> float:
    """`reg_lambda="auto"`, for targets of size 1.

    When users have few pairs and some items stand out, most factors would only fit noise, so
    the penalty has a floor. A factor survives if its singular value is above the penalty, and
    the largest is at least the root of any count, so neither term can remove them all.
    """
    floor = min(6.0, 0.8 * np.sqrt(item_counts.max() - item_counts.mean()))
    return float(max(0.9 * np.sqrt(user_counts.mean()), floor))


class WeightedRecommender(RankingMixin, VectorRecommender):
    k: int
    reg_lambda: float | str
    w0: float
    confidence: str | None
    item_frequency_power: float
    user_frequency_power: float
    random_state: Any

    _weighting: Weighting
    # The number of observed pairs of each item.
    _item_counts: np.ndarray
    # VᵀV over the items that have interactions, kept so that a fold-in need not read them all.
    _item_gram: np.ndarray
    _mean_user: np.ndarray

    # What a model provides.

    @abstractmethod
    def _solve(self, objective: Objective, rated: np.ndarray, threads: Threads) -> list[float]:
        """Minimise the objective, over the `rated` items, in place. Returns the loss curve."""

    @abstractmethod
    def _start(self, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        """Random starting factors."""

    def _unobserved_weight(self) -> float:
        return float(self.w0)

    def _penalty_power(self) -> float:
        return 0.0

    def _item_priors(self) -> np.ndarray | None:
        """What each item's vector is pulled toward. None is zero."""
        return None

    def _new_weighting(self) -> Weighting:
        powers = float(self.item_frequency_power), float(self.user_frequency_power)
        return Weighting(self.confidence, *powers)

    def _solver_unit(self) -> float:
        """The solver works on targets divided by this."""
        return self._weighting.target_scale

    # Fitting.

    def _check_params(self) -> None:
        super()._check_params()
        check_number("k", self.k, minimum=1, maximum=MAX_K, integer=True)
        check_number("reg_lambda", self.reg_lambda, also=["auto"])
        check_number("w0", self.w0)
        check_choice("confidence", self.confidence, CONFIDENCES)
        for name in ("item_frequency_power", "user_frequency_power"):
            check_number(name, getattr(self, name), minimum=-4, maximum=4)

    def _bytes_per_id(self) -> float:
        return 8 * padded(self.k)

    def _fit(self, pairs: Pairs, previous: Self | None, threads: Threads) -> None:
        weighting = self._new_weighting()
        pairs = self._count_items(weighting)
        sums = weighting.sums(pairs, self._item_counts, threads)
        self._weighting = weighting.calibrated(sums)
        unit = self._solver_unit()
        terms = replace(self._weighting, target_scale=unit).terms(pairs, self._item_counts, threads)
        rated = np.flatnonzero(self._popularity)
        if len(rated) < len(self.item_ids_):
            terms = replace(terms, pattern=pairs.pattern.within(rated))
        users, items = self._sides(pairs.pattern.row_counts(), previous)
        objective = Objective(terms, users, items, self.k, self._unobserved_weight())
        losses = self._solve(objective, rated, threads)
        self._settle(users, items, losses, terms.loss_at_zero(), threads)

    def _count_items(self, weighting: Weighting) -> Pairs:
        """Count, and return, the observed pairs of the history."""
        pairs = weighting.observed(self._pairs())
        same = pairs is self._history
        self._item_counts = self._popularity if same else pairs.pattern.column_counts()
        return pairs

    def _choose_penalty(self, user_counts: np.ndarray) -> float:
        if not isinstance(self.reg_lambda, str):
            return float(self.reg_lambda)
        penalty = (
            auto_penalty(user_counts, self._item_counts[self._popularity > 0])
            * self._weighting.target_scale
        )
        return float(penalty / self._spread(user_counts, self._n_rated()).mean())

    def _n_rated(self) -> int:
        return int(np.count_nonzero(self._popularity))

    def _spread(self, counts: np.ndarray, n_others: int) -> np.ndarray:
        """λ_row / λ"""
        return (counts + self._unobserved_weight() * (n_others - counts)) ** self._penalty_power()

    def _sides(self, user_counts: np.ndarray, previous: Self | None) -> tuple[Side, Side]:
        """The starting users and rated items, in the solver's unit."""
        self.reg_lambda_ = self._choose_penalty(user_counts)
        rng, unit, sides = make_rng(self.random_state), self._solver_unit(), []
        rated = self._popularity > 0
        for kind, counts, kept, n_others in [
            ("user", user_counts, np.ones(len(user_counts), bool), self._n_rated()),
            ("item", self._item_counts, rated, len(user_counts)),
        ]:
            start = self._start((len(counts), self.k), rng)
            if previous is not None:
                old = getattr(previous, f"{kind}_factors_") / np.sqrt(unit)
                # Factors that an earlier penalty drove to zero could never leave it.
                if np.abs(old).max() > 1e-3:
                    self._carry_over(previous, kind, old, start)
            start[counts == 0] = 0
            factors = zero_rows(len(counts[kept]), self.k)
            factors[:, : self.k] = start[kept]
            penalties = self.reg_lambda_ / unit * self._spread(counts[kept], n_others)
            sides.append(Side.of(factors, dict.fromkeys(range(self.k), 0.0), penalties))
        return sides[0], sides[1]

    def _settle(
        self, users: Side, items: Side, losses: list[float], at_zero: float, threads: Threads
    ) -> None:
        """Store a solver's result, in the user's unit."""
        unit = self._solver_unit()
        self._keep(losses)
        useless = losses[-1] >= at_zero * unit**2 * (1 - 1e-5)
        if (
            useless
            and np.abs(users.factors).max() ** 2 * unit < 0.05 * self._weighting.target_scale
        ):
            warn(
                f"The factors are all but zero: reg_lambda={self.reg_lambda_:g} is too strong for "
                "this little data. Lower it."
            )
        root = np.float32(np.sqrt(unit))
        self.user_factors_ = users.factors[:, : self.k] * root
        self.item_factors_ = np.zeros((len(self.item_ids_), self.k), np.float32)
        self.item_factors_[self._popularity > 0] = items.factors[:, : self.k] * root
        self._finish(threads)

    def _finish(self, threads: Threads) -> None:
        """Derive what queries need from the factors."""
        rated, priors = self._popularity > 0, self._item_priors()
        if priors is not None:
            self.item_factors_[~rated] = priors[~rated]
        self._item_gram = gram(self.item_factors_[rated].astype(np.float64), threads)
        self._mean_user = self.user_factors_.mean(axis=0, dtype=np.float64)
        users, items = np.zeros(len(self.user_ids_)), np.zeros(len(self.item_ids_))
        self._baseline = Baseline(users, items, self.item_factors_ @ self._mean_user, users, 0.0)

    # Solving for single rows.

    def _informed(self, vectors: Matrix) -> np.ndarray:
        return vectors.any(axis=1)

    def _fallback_vectors(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        return self._mean_user, None

    def _terms(self, pairs: Pairs, threads: Threads) -> Terms:
        weighting = replace(self._weighting, target_scale=1.0)
        return weighting.terms(weighting.observed(pairs), self._item_counts, threads)

    def _regressions(
        self, terms: Terms, design: np.ndarray, shared: np.ndarray, n_others: int, inside: Any = 1
    ) -> Regressions:
        """`inside` marks the terms whose row of `design` is counted in `shared`."""
        w0 = self._unobserved_weight()
        penalties = self.reg_lambda_ * self._spread(terms.pattern.row_counts(), n_others)
        weights = terms.weights.astype(np.float64) - w0 * inside
        return Regressions(
            terms.pattern, weights, terms.weighted_targets, design, w0 * shared, penalties
        )

    def _user_regressions(self, pairs: Pairs, threads: Threads) -> Regressions:
        terms, n_rated = self._terms(pairs, threads), self._n_rated()
        rated = self._popularity[terms.pattern.indices] > 0
        return self._regressions(terms, self.item_factors_, self._item_gram, n_rated, rated)

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray]:
        vectors = self._user_regressions(pairs, threads).solve(threads)
        return vectors.astype(np.float32), np.zeros(len(vectors))

    def _reasons(
        self, user: int, item: int, threads: Threads
    ) -> tuple[str, np.ndarray, np.ndarray, float]:
        regressions = self._user_regressions(self._pairs().take(np.array([user])), threads)
        shares = regressions.shares(self.item_factors_[item], threads)
        return "item", self.item_ids_[regressions.pattern.indices], shares, 0.0

    def _update(self, users: IndexUpdate, items: IndexUpdate, threads: Threads) -> None:
        was_rated = items.grow(self._item_counts) > 0
        self._count_items(self._weighting)
        self.user_factors_ = users.grow(self.user_factors_)
        self.item_factors_ = items.grow(self.item_factors_)
        priors = self._item_priors()
        if priors is not None:
            self.item_factors_[~was_rated] = priors[~was_rated]

        def solve_users() -> None:
            self._finish(threads)
            history = self._pairs().take(users.touched)
            self.user_factors_[users.touched] = self._fold_in(history, threads)[0]

        solve_users()
        terms = self._terms(self._pairs(), threads).transpose(threads).take(items.touched)
        shared = gram(self.user_factors_.astype(np.float64), threads)
        regressions = self._regressions(terms, self.user_factors_, shared, users.size)
        if priors is not None:
            own, new = priors[items.touched], np.asarray(self._newcomers)[items.touched, None]
            # Nobody has had the chance to pass over a new item. So its unobserved pairs pull it
            # toward its prior and not toward zero, or its first row would bury it.
            extra = np.asarray(regressions.row_penalties)[:, None] * own
            extra += new * (own @ regressions.shared)
            regressions = replace(regressions, extra=extra)
        self.item_factors_[items.touched] = regressions.solve(threads)
        solve_users()
        self._finish(threads)
