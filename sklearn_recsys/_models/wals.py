"""Weighted alternating least squares."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from .._backend import Interactions
from .._base import HalfLifeMixin
from .._data.erasure import Erasure
from .._data.interactions import Batch
from .._data.pairs import Pairs
from .._evaluation.mixin import RankingMixin
from .._factors.contributions import Contributions, Explained
from .._factors.recommender import FactorRecommender
from .._factors.weighted_factors import Priors, WeightedFactors
from .._factors.weighted_loss import WeightedLoss, check_loss_params
from .._factors.weighting import CONFIDENCES, Confidence, Weighting
from .._kernels.vector import padded
from .._solvers import als
from .._solvers.feature_ridge import FeatureRidge, LinearMap, ridge_bytes
from .._utils.params import check_choice, check_number, make_rng
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, Duration, FeaturesLike, IdsLike, Seed, Transformer

AUTO_MAX_ITER = 15
# With this many pairs, a user's prior has lost half of the mean user. That part of it helps a short
# history and blurs a long one.
FEW_PAIRS = 5
# As a share of w0. With less, conjugate gradients take float32's rounding for curvature in the
# directions that the data leave unused, and those grow without bound.
LEAST_CG_PENALTY = 1e-5


class WALS(RankingMixin, HalfLifeMixin, FactorRecommender):
    """Matrix factorization for implicit feedback, by weighted alternating least squares.

    With s = U_u·V_i, and O the observed pairs, it minimises::

        ½ Σ_O w (s − t)²  +  ½ w0 Σ_not O s²  +  ½ Σ_u λ_u ‖U_u‖²  +  ½ Σ_i λ_i ‖V_i‖²

    An unknown user gets the mean user vector, which ranks by popularity. An unknown item scores 0.

    Parameters
    ----------
    k : int, default=64
        The length of the vectors, at most 2,000.
    reg_lambda : float or "auto", default="auto"
        λ. "auto" is about the square root of the pairs that a user has, and more on sparse data.
    w0 : float, default=0.2
        The weight of an unobserved pair. Under a `confidence`, observed pairs average 1.
    reg_scaling : float, default=0.0
        λ_u = λ · (n_u + w0 · (items − n_u)) ** reg_scaling, and likewise λ_i.
    confidence : {"log", "linear", "constant", None}, default="log"
        With c the sum of sample_weight · y over a pair's rows, w is log(1 + |c|), |c| or 1,
        divided by its mean, and t is 1 if c > 0 and 0 if c < 0. With None, t is the mean of
        `y` and w is the sum of sample_weight.
    item_frequency_power, user_frequency_power : float, default=0.0
        Multiply w by n_i ** -item_frequency_power · n_u ** -user_frequency_power, keeping its mean.
    solver : {"cg", "cholesky"}, default="cg"
        A few conjugate-gradient steps for each row, or an exact and slower solve.
    item_features : frame, Series, array, sparse matrix or list of texts, default=None
        With features x, an item's penalty is ‖V_i − B x_i − b‖² for a learned B and b, and an
        item with no interactions gets that vector.
    item_ids : str or array-like, default=None
        The id of each row of `item_features`, or the column that holds it. By default the index.
    item_transformer : transformer, default=None
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`. By default a table of
        numbers is used as it is, and any other, with text, categories, lists, dates or gaps, is
        turned into numbers.
    user_features, user_ids, user_transformer : default=None
        Likewise for users. A regression on the features gives a user with no interactions their
        vector, and the others a prior, with which they are solved for once more at the end.
    half_life : float, str or timedelta, default=None
        A row's weight halves for each half-life between its time and the end of the log.
        A duration such as "30D" for dates, or a number in the unit of a numeric time column.
    time_col : str or int, default="auto"
        The column of `X` that `half_life` reads. "auto" finds it by its name.
    max_iter : int or "auto", default="auto"
        The most iterations. "auto" is 15.
    tol : float, default=1e-4
        Stop once an iteration changes the loss by less than this share. 0 runs them all.
    warm_start : bool, default=False
        Start from the previous fit's vectors, matched by id.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.
    random_state : int, NumPy generator or None, default=None
        Seeds the start. One seed gives one model, whatever the threads or the order of rows.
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
    item_transformer_, user_transformer_ : transformer
        The fitted transformers, where they were given.

    Examples
    --------
    >>> from sklearn_recsys import WALS
    >>> X = [("u1", "tea"), ("u1", "jam"), ("u2", "tea"), ("u2", "jam"), ("u3", "tea"),
    ...      ("u4", "egg")]
    >>> WALS(k=1, random_state=0).fit(X).recommend("u3", n=1)[["user", "item"]]
      user item
    0   u3  jam
    """

    _ZERO_IS_UNKNOWN = True
    _FITS_ON_BLOCKS = True
    # By "user" or "item", from their features to their priors.
    _feature_maps: dict[str, LinearMap]

    def __init__(
        self,
        *,
        k: int = 64,
        reg_lambda: float | Literal["auto"] = "auto",
        w0: float = 0.2,
        reg_scaling: float = 0.0,
        confidence: Confidence = "log",
        item_frequency_power: float = 0.0,
        user_frequency_power: float = 0.0,
        solver: Literal["cg", "cholesky"] = "cg",
        item_features: FeaturesLike | None = None,
        item_ids: IdsLike | None = None,
        item_transformer: Transformer = None,
        user_features: FeaturesLike | None = None,
        user_ids: IdsLike | None = None,
        user_transformer: Transformer = None,
        half_life: Duration | None = None,
        time_col: Column = "auto",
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
        self.reg_scaling = reg_scaling
        self.confidence = confidence
        self.item_frequency_power = item_frequency_power
        self.user_frequency_power = user_frequency_power
        self.solver = solver
        self.item_features = item_features
        self.item_ids = item_ids
        self.item_transformer = item_transformer
        self.user_features = user_features
        self.user_ids = user_ids
        self.user_transformer = user_transformer
        self.half_life = half_life
        self.time_col = time_col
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
        check_choice("confidence", self.confidence, CONFIDENCES)
        check_number("reg_scaling", self.reg_scaling, maximum=2)
        check_choice("solver", self.solver, ["cg", "cholesky"])
        if self.half_life is not None and self.confidence == "constant":
            raise ValueError(
                "half_life changes nothing under confidence='constant'. Use another confidence."
            )

    def _fit_bytes(self) -> float:
        n_ids = len(self.user_ids_) + len(self.item_ids_)
        # The exact solver works in float64.
        per_entry = 32 if self.solver == "cholesky" else 8
        return per_entry * padded(self.k) * n_ids + sum(
            ridge_bytes(features.matrix) for features in self._features.values()
        )

    def _fit(self, data: Interactions) -> None:
        start = partial(als.random_start, rng=make_rng(self.random_state), threads=data.threads)
        weighting = Weighting(self.confidence, self.item_frequency_power, self.user_frequency_power)
        loss = WeightedLoss(weighting, float(self.w0), self.reg_lambda, float(self.reg_scaling))
        exact, popularity = self.solver == "cholesky", self._training.popularity
        least = 0.0 if exact else LEAST_CG_PENALTY * loss.w0
        loss, objective = loss.objective(data, popularity, self.k, start, least_penalty=least)

        ridge = None
        if "item" in self._features:
            ridge = FeatureRidge(self._feature_rows("item", loss.rated))
        with self._progress(AUTO_MAX_ITER, objective.unit) as progress:
            priors = ridge and ridge.fit_predict
            data.backend.alternate(objective, progress, exact=exact, item_priors=priors)

        users, items = loss.solution(objective, progress.losses[-1], data.threads)
        self._feature_maps = {}
        if ridge:
            self._feature_maps["item"] = item_map = ridge.fit(items[loss.rated], data.threads)
            items[~loss.rated] = item_map(self._feature_rows("item", ~loss.rated))
        self._store(WeightedFactors.of(loss, users, items, data.threads), data.threads)
        if "user" in self._features:
            # Only now: in the iterations, the regression and the vectors would overfit each other.
            ridge = FeatureRidge(self._feature_rows("user", loss.active))
            self._feature_maps["user"] = ridge.fit(users[loss.active], data.threads)
            user_priors = self._priors("user", np.arange(len(users)))
            users = self._factors.fold_in(data.pairs, data.threads, user_priors)[0]
            self._store(replace(self._factors, users=users), data.threads)

    def _store(self, factors: WeightedFactors, threads: Threads) -> None:
        self.user_factors_, self.item_factors_ = factors.users, factors.items
        self.reg_lambda_ = float(factors.loss.reg_lambda)
        self._loss, self._item_gram = factors.loss, factors.item_gram
        self._offsets = factors.offsets(threads)

    @property
    def _factors(self) -> WeightedFactors:
        return WeightedFactors(self._loss, self.user_factors_, self.item_factors_, self._item_gram)

    def _priors(self, kind: str, rows: np.ndarray) -> Priors | None:
        if kind not in self._feature_maps:
            return None
        means = self._feature_maps[kind](self._feature_rows(kind, rows))
        if kind == "user":
            counts = self._training.store.row_counts()[rows, None]
            means -= counts / (counts + FEW_PAIRS) * self._offsets.new_user_vector
        return Priors(means, self._is_new(kind)[rows])

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        return self._factors.fold_in(pairs, threads)

    def _explain(self, users: Explained, threads: Threads) -> Contributions:
        priors = None if users.positions is None else self._priors("user", users.positions)
        return self._factors.contributions(users.history, threads, priors)

    def _solve_batch(self, batch: Batch) -> None:
        self._store(self._factors.updated(self._training, batch, self._priors), batch.threads)

    def _erase_rest(self, erasure: Erasure) -> None:
        self._store(self._factors.erased(self._training, erasure), erasure.threads)

    def _get_state(self) -> dict[str, Any]:
        maps = {kind: linear.state() for kind, linear in self._feature_maps.items()}
        return super()._get_state() | self._factors.state() | {"feature_maps": maps}

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        factors = WeightedFactors.from_state(state, self._training)
        self._loss, self._item_gram = factors.loss, factors.item_gram
        maps = state.part("feature_maps")
        self._feature_maps = {
            kind: LinearMap.from_state(maps.part(kind), self._n_features(kind), self.k)
            for kind in self._features
        }
