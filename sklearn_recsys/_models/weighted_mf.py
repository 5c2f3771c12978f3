"""Weighted matrix factorization by gradient methods, or by an exact SVD."""

from functools import partial
from typing import Any, Literal

import numpy as np

from .._backend import Interactions
from .._data.erasure import Erasure
from .._data.feedback import are_ratings
from .._data.interactions import Batch
from .._data.pairs import Pairs
from .._evaluation.mixin import RankingMixin
from .._factors.contributions import Contributions, Explained
from .._factors.recommender import FactorRecommender
from .._factors.weighted_factors import WeightedFactors
from .._factors.weighted_loss import WeightedLoss, check_loss_params
from .._factors.weighting import CONFIDENCES, Confidence, Weighting
from .._kernels.vector import padded
from .._solvers import gradient
from .._solvers.svd import solve_by_svd
from .._utils.params import check_choice, make_rng
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, Seed


class WeightedMF(RankingMixin, FactorRecommender):
    """Matrix factorization under the observed-only, SVD or weighted loss.

    With s = U_u·V_i, and O the observed pairs, it minimises::

        ½ Σ_O w (s − t)²  +  ½ w0 Σ_not O s²  +  ½ λ (‖U‖² + ‖V‖²)

    This is the objective of `WALS`, which reaches its minimum sooner. An unknown user gets the
    mean user vector, and an unknown item scores 0.

    Parameters
    ----------
    k : int, default=32
        The length of the vectors, at most 2,000.
    reg_lambda : float or "auto", default="auto"
        λ. "auto" is as in `WALS`, and 0 for `loss="svd"`.
    w0 : float, default=0.2
        The weight of an unobserved pair, under `loss="weighted"`.
    loss : {"weighted", "observed", "svd"}, default="weighted"
        "observed" sets w0 to 0. "svd" sets w0 and every w to 1.
    confidence : {"auto", None, "log", "linear", "constant"}, default="auto"
        With None, t is the mean of `y` over a pair's rows and w is the sum of their
        sample_weight. The others are as in `WALS`. "auto" is "log" if the loss is "weighted" and
        `y` looks like counts, not ratings on a short scale. Otherwise it is None.
    item_frequency_power, user_frequency_power : float, default=0.0
        Multiply w by n_i ** -item_frequency_power · n_u ** -user_frequency_power, keeping its mean.
    solver : {"auto", "gd", "sgd", "minibatch"}, default="auto"
        "auto" is the exact SVD for `loss="svd"`, and "gd" otherwise.
    learning_rate : float or "auto", default="auto"
        For the gradient solvers. "auto" adapts, and suits `y` of any scale. A number is a
        constant step on the gradient averaged over the pairs used.
    batch_size : int, default=256
        The pairs in a batch of `solver="minibatch"`.
    max_iter : int or "auto", default="auto"
        The most epochs. "auto" is 300.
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
    reg_lambda_ : float
        The λ that was used.
    loss_curve_ : ndarray of shape (n_iter_,)
        The objective after each iteration.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn_recsys import WeightedMF
    >>> X, y = [("u1", "tea"), ("u1", "jam"), ("u2", "tea"), ("u2", "jam")], [1, 2, 2, 4]
    >>> WeightedMF(k=1, loss="svd").fit(X, y).predict(X).round(3)
    array([1., 2., 2., 4.])
    """

    _STRUCTURAL = ("k", "loss")
    _ZERO_IS_UNKNOWN = True

    def __init__(
        self,
        *,
        k: int = 32,
        reg_lambda: float | Literal["auto"] = "auto",
        w0: float = 0.2,
        loss: Literal["weighted", "observed", "svd"] = "weighted",
        confidence: Confidence | Literal["auto"] = "auto",
        item_frequency_power: float = 0.0,
        user_frequency_power: float = 0.0,
        solver: Literal["auto"] | gradient.Method = "auto",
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
        self.w0 = w0
        self.loss = loss
        self.confidence = confidence
        self.item_frequency_power = item_frequency_power
        self.user_frequency_power = user_frequency_power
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
        check_loss_params(self)
        check_choice("confidence", self.confidence, ["auto", *CONFIDENCES])
        check_choice("loss", self.loss, ["weighted", "observed", "svd"])
        check_choice("solver", self.solver, ["auto", *gradient.METHODS])
        self._schedule()

    def _schedule(self) -> gradient.Schedule:
        auto = "svd" if self.loss == "svd" else "gd"
        method = auto if self.solver == "auto" else self.solver
        return gradient.Schedule(method, self.learning_rate, self.batch_size)

    def _fit_bytes(self) -> float:
        return 24 * padded(self.k) * (len(self.user_ids_) + len(self.item_ids_))

    def _choose_confidence(self, pairs: Pairs) -> Confidence:
        if self.confidence != "auto":
            return self.confidence
        if self.loss != "weighted":
            return None
        # Fitting counts themselves would fit little but the largest.
        means = pairs.means
        return None if (means == 1).all() or are_ratings(means, pairs.weights) else "log"

    def _fit(self, data: Interactions) -> None:
        schedule, is_svd = self._schedule(), self.loss == "svd"
        powers = self.item_frequency_power, self.user_frequency_power
        loss = WeightedLoss(
            Weighting(self._choose_confidence(data.pairs), *powers, uniform=is_svd),
            w0={"weighted": float(self.w0), "observed": 0.0, "svd": 1.0}[self.loss],
            reg_lambda=0.0 if is_svd and self.reg_lambda == "auto" else self.reg_lambda,
        )
        start = partial(gradient.random_start, rng=make_rng(self.random_state))
        popularity, rescale = self._training.popularity, not schedule.constant
        loss, objective = loss.objective(data, popularity, self.k, start, rescale)

        rng = make_rng(self.random_state)
        with self._progress(gradient.AUTO_MAX_ITER, objective.unit) as progress:
            if schedule.method == "svd":
                progress.record(solve_by_svd(objective, rng))
            else:
                gradient.descend(objective, schedule, progress, rng, data.threads)
        users, items = loss.solution(objective, progress.losses[-1], data.threads)
        self._store(WeightedFactors.of(loss, users, items, data.threads), data.threads)

    def _store(self, factors: WeightedFactors, threads: Threads) -> None:
        self.user_factors_, self.item_factors_ = factors.users, factors.items
        self.reg_lambda_ = float(factors.loss.reg_lambda)
        self._loss, self._item_gram = factors.loss, factors.item_gram
        self._offsets = factors.offsets(threads)

    @property
    def _factors(self) -> WeightedFactors:
        return WeightedFactors(self._loss, self.user_factors_, self.item_factors_, self._item_gram)

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        return self._factors.fold_in(pairs, threads)

    def _explain(self, users: Explained, threads: Threads) -> Contributions:
        return self._factors.contributions(users.history, threads)

    def _solve_batch(self, batch: Batch) -> None:
        self._store(self._factors.updated(self._training, batch), batch.threads)

    def _erase_rest(self, erasure: Erasure) -> None:
        self._store(self._factors.erased(self._training, erasure), erasure.threads)

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | self._factors.state()

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        factors = WeightedFactors.from_state(state, self._training)
        self._loss, self._item_gram = factors.loss, factors.item_gram
