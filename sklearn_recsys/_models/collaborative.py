"""Collaborative filtering: factors fitted to the observed ratings."""

from functools import partial
from typing import Literal

import numpy as np

from .._backend import Interactions
from .._data.erasure import Erasure
from .._data.interactions import Batch
from .._data.pairs import Pairs
from .._factors.contributions import Contributions, Explained
from .._factors.offsets import Offsets
from .._factors.ratings import (
    BIAS_PENALTY,
    NORMALIZATIONS,
    Normalization,
    RatingMixin,
    RatingScale,
    fixed_offsets,
    fixed_user_offsets,
    residuals,
    updated_offsets,
)
from .._factors.recommender import FactorRecommender
from .._factors.warm_start import resume
from .._kernels.vector import MAX_K, padded, zero_rows
from .._solvers import gradient
from .._solvers.exact import Regressions
from .._solvers.objective import Objective, Observations, Side
from .._utils.params import check_choice, check_number, make_rng
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, Seed

AUTO_MAX_ITER = 15
# reg_lambda="auto", as a share of the largest singular value of noise. Chosen on held-out ratings.
AUTO_PENALTY = 0.55


class CollaborativeFilter(RatingMixin, FactorRecommender):
    """Predict ratings from user and item vectors, learned from the observed ratings only.

    With O the training rows, it minimises::

        ½ Σ_O (U_u·V_i + offset_ui − y_ui)²  +  ½ λ (‖U‖² + ‖V‖²)

    Under `normalization="bias"` the biases are learned too, and add 2 (Σ b_u² + Σ b_i²).

    Parameters
    ----------
    k : int, default=32
        The length of the vectors, at most 2,000.
    reg_lambda : float or "auto", default="auto"
        λ. "auto" is 0.55 σ (√n_u + √n_i), times a pair's mean weight. σ is the standard
        deviation of `y`, and n_u and n_i are the mean numbers of pairs of a pair's user and item.
    normalization : {"bias", "item", "user", None}, default="bias"
        The offset: μ + b_u + b_i, the item's mean, the user's mean, or 0.
    clip : bool, default=True
        Clip predictions to the range of `y` in training. Lists are ranked by the unclipped score.
    solver : {"als", "gd", "sgd", "minibatch"}, default="als"
        Alternate between items and users, or move both at once along the gradient.
    learning_rate : float or "auto", default="auto"
        For the gradient solvers. "auto" adapts, and suits `y` of any scale. A number is a
        constant step on the gradient averaged over the pairs used.
    batch_size : int, default=256
        The pairs in a batch of `solver="minibatch"`.
    max_iter : int or "auto", default="auto"
        The most iterations. "auto" is 15 for "als" and 300 for the others.
    tol : float, default=1e-4
        Stop once iterations change the loss by less than this share. 0 runs them all.
    warm_start : bool, default=False
        Start from the previous fit's vectors, matched by id.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.
    random_state : int, NumPy generator or None, default=None
        Seeds the start and the shuffles.
    verbose : bool, default=False
        Show a progress bar with the loss.
    n_jobs : int, default=-1
        The number of threads. -1 is all cores, or this worker's share in a parallel search.

    Attributes
    ----------
    user_ids_, item_ids_ : ndarray of shape (n_users,) and (n_items,)
        The ids, sorted.
    user_factors_, item_factors_ : ndarray of shape (n_users, k) and (n_items, k)
    item_means_ : ndarray of shape (n_items,)
        Only under `normalization="item"`.
    reg_lambda_ : float
        The λ that was used.
    loss_curve_ : ndarray of shape (n_iter_,)
        The objective after each iteration.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn_recsys import CollaborativeFilter
    >>> X, y = [("u1", "tea"), ("u1", "jam"), ("u2", "tea")], [5, 1, 4]
    >>> model = CollaborativeFilter(normalization="item").fit(X, y)
    >>> model.predict([("someone new", "tea")])
    array([4.5])
    """

    _STRUCTURAL = ("k", "normalization")
    _FITS_ON_BLOCKS = True

    def __init__(
        self,
        *,
        k: int = 32,
        reg_lambda: float | Literal["auto"] = "auto",
        normalization: Normalization = "bias",
        clip: bool = True,
        solver: Literal["als"] | gradient.Method = "als",
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int = 256,
        max_iter: int | Literal["auto"] = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        user_col: Column = None,
        item_col: Column = None,
        random_state: Seed = None,
        verbose: bool | int = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.k = k
        self.reg_lambda = reg_lambda
        self.normalization = normalization
        self.clip = clip
        self.solver = solver
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.user_col = user_col
        self.item_col = item_col
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("normalization", self.normalization, NORMALIZATIONS)
        check_number("k", self.k, minimum=1, maximum=MAX_K, integer=True)
        check_number("reg_lambda", self.reg_lambda, also=["auto"])
        check_choice("solver", self.solver, ["als", *gradient.METHODS])
        self._schedule()

    def _check_fits_on_blocks(self) -> None:
        super()._check_fits_on_blocks()
        if self.solver != "als":
            raise ValueError(
                f"solver={self.solver!r} is not supported on a cluster. Use solver='als'."
            )

    def _schedule(self) -> gradient.Schedule:
        return gradient.Schedule(self.solver, self.learning_rate, self.batch_size)

    def _fit_bytes(self) -> float:
        n_ids = len(self.user_ids_) + len(self.item_ids_)
        return (8 if self.solver == "als" else 24) * padded(self.k + 2) * n_ids

    def _fit(self, data: Interactions) -> None:
        self._scale = scale = RatingScale.of(data.pairs)
        if isinstance(self.reg_lambda, str):
            self.reg_lambda_ = _auto_penalty(data.pairs, self._training.popularity, scale)
        else:
            self.reg_lambda_ = float(self.reg_lambda)
        schedule, rng = self._schedule(), make_rng(self.random_state)
        k, unit = self.k, 1.0 if schedule.constant else scale.std

        offsets = fixed_offsets(data.pairs, self.normalization, scale.mean)
        observations = data.pairs.map(partial(_observations, offsets=offsets, unit=unit))
        users, items = self._sides(data, unit, rng)
        constant = 0.5 * data.pairs.total(lambda block: block.scatter) / unit**2
        objective = Objective(observations, users, items, k, constant=constant, unit=unit)
        is_als = self.solver == "als"
        with self._progress(AUTO_MAX_ITER if is_als else gradient.AUTO_MAX_ITER, unit) as progress:
            if is_als:
                data.backend.alternate(objective, progress)
            else:
                gradient.descend(objective, schedule, progress, rng, data.threads)

        self.user_factors_ = users.factors[:, :k] * np.float32(np.sqrt(unit))
        self.item_factors_ = items.factors[:, :k] * np.float32(np.sqrt(unit))
        if self.normalization == "bias":
            lanes = users.factors[:, k], items.factors[:, k + 1]
            offsets = Offsets.of_biases(scale.mean, *(unit * b.astype(np.float64) for b in lanes))
        self._store(offsets)

    def _sides(self, data: Interactions, unit: float, rng: np.random.Generator) -> list[Side]:
        """The start, in the solver's unit. A user is (U, b, 1) and an item (V, 1, b)."""
        k, biased, previous, sides = self.k, self.normalization == "bias", data.previous, []
        for kind, own, partner in [("user", k, k + 1), ("item", k + 1, k)]:
            factors = zero_rows(len(getattr(self, f"{kind}_ids_")), k + 2 * biased)
            gradient.random_start(factors[:, :k], rng)
            learned = dict.fromkeys(range(k), self.reg_lambda_ / unit)
            if biased:
                factors[:, partner], learned[own] = 1, BIAS_PENALTY
            if biased and previous is not None:
                offsets = getattr(previous._offsets, kind)[:, None]
                biases = offsets - previous._scale.mean * (kind == "user")
                data.carry_over(kind, biases / unit, factors[:, own : own + 1])
            sides.append(Side.of(factors, learned))
        if previous is not None:
            starts = {"user": sides[0].factors[:, :k], "item": sides[1].factors[:, :k]}
            resume(data, starts, unit, self._setting() != previous._setting())
        return sides

    def _setting(self) -> tuple[object, ...]:
        """What tells one fit's objective from another's."""
        return self.reg_lambda_, self._scale, self._structure

    def _store(self, offsets: Offsets) -> None:
        self._offsets, self._similarity_error = offsets, None
        if self.normalization == "item":
            self.item_means_ = offsets.item
        if np.abs(self.item_factors_).max() ** 2 < 0.003 * self._scale.std:
            self._similarity_error = (
                "The factors are all but zero, so their similarities mean nothing: "
                f"reg_lambda={self.reg_lambda_:g} is too strong for this little data. Lower it."
            )

    def _regressions(
        self, pairs: Pairs, own: np.ndarray, other: np.ndarray, vectors: np.ndarray, biased: bool
    ) -> Regressions:
        """Each row's vector, and its bias if `biased`, given the columns' vectors and offsets."""
        weighted_targets = pairs.weights * residuals(pairs, own, other)
        used = np.unique(pairs.pattern.indices)
        design = np.hstack([vectors[used], np.ones((len(used), int(biased)))])
        penalties = np.diag([self.reg_lambda_] * self.k + [BIAS_PENALTY] * biased)
        return Regressions(
            pairs.pattern.within(used), pairs.weights, weighted_targets, design, penalties
        )

    def _solve_rows(
        self,
        pairs: Pairs,
        own: np.ndarray,
        other: np.ndarray,
        vectors: np.ndarray,
        threads: Threads,
    ) -> tuple[np.ndarray, np.ndarray]:
        biased = self.normalization == "bias"
        solved = self._regressions(pairs, own, other, vectors, biased).solve(threads)
        return solved[:, : self.k].astype(np.float32), own + solved[:, -1] * biased

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        own = fixed_user_offsets(pairs, self.normalization, self._scale.mean)
        return self._solve_rows(pairs, own, self._offsets.item, self.item_factors_, threads)

    def _explain(self, users: Explained, threads: Threads) -> Contributions:
        history, vectors = users.history, self.item_factors_
        regressions = self._regressions(history, users.offsets, self._offsets.item, vectors, False)
        return Contributions.of(history.pattern, regressions, vectors, threads)

    def _solve_batch(self, batch: Batch) -> None:
        users, items, threads = batch.users, batch.items, batch.threads
        old, biased = self._offsets, self.normalization == "bias"
        self.user_factors_ = users.grow(self.user_factors_)
        self.item_factors_ = items.grow(self.item_factors_)
        by_user, by_item = batch.after, self._training.store.columns(items.touched, batch.threads)
        offsets = updated_offsets(old, batch, by_item, self.normalization, self._scale.mean)
        user_offsets, item_offsets = offsets.user.copy(), offsets.item.copy()
        own_users, own_items = offsets.user[users.touched], offsets.item[items.touched]
        if biased:
            user_offsets[users.old], item_offsets[items.old] = old.user, old.item

        def solve_users() -> None:
            self.user_factors_[users.touched], user_offsets[users.touched] = self._solve_rows(
                by_user, own_users, item_offsets, self.item_factors_, threads
            )

        solve_users()
        self.item_factors_[items.touched], item_offsets[items.touched] = self._solve_rows(
            by_item, own_items, user_offsets, self.user_factors_, threads
        )
        solve_users()
        if biased:
            mean = self._scale.mean
            offsets = Offsets.of_biases(mean, user_offsets - mean, item_offsets)
        self._store(offsets)

    def _erase_rest(self, erasure: Erasure) -> None:
        self._store(self._offsets)

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        state.number("reg_lambda_")
        self._store(self._offsets)


def _auto_penalty(pairs: Pairs, item_counts: np.ndarray, scale: RatingScale) -> float:
    """A factor survives if its singular value is above the penalty, so follow that of noise.

    Noise with n_u entries a row and n_i a column has singular values up to σ (√n_u + √n_i).
    The counts are averaged over pairs, since the busy users and items are where it is largest.
    """
    user_counts = pairs.by_row(lambda block: block.pattern.row_counts())
    roots = [np.sqrt(np.average(counts, weights=counts)) for counts in (user_counts, item_counts)]
    return float(AUTO_PENALTY * scale.std * scale.weight * sum(roots))


def _observations(pairs: Pairs, rows: slice, offsets: Offsets, unit: float) -> Observations:
    """The observations of what the offsets leave."""
    weights = pairs.weights.astype(np.float32)
    targets = residuals(pairs, offsets.user[rows], offsets.item)
    targets /= unit
    return Observations(pairs.pattern, weights, weights * targets.astype(np.float32))
