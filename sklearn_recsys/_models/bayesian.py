"""Variational Bayesian matrix factorization."""

from dataclasses import replace
from itertools import pairwise
from typing import Any, Literal, overload

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._backend import Interactions
from .._base import on_snapshot
from .._data.erasure import Erasure
from .._data.interactions import Batch
from .._data.pairs import Pairs
from .._factors.contributions import Contributions, Explained
from .._factors.offsets import Offsets
from .._factors.posteriors import Posteriors
from .._factors.ratings import RatingMixin, RatingScale
from .._factors.recommender import FactorRecommender
from .._solvers import variational
from .._solvers.feature_ridge import ridge_bytes
from .._solvers.objective import Observations
from .._solvers.profiles import PriorRegression
from .._solvers.variational import Group, pack, unpack
from .._utils.params import check_number, make_rng
from .._utils.state import State
from .._utils.threads import Threads, spans
from .._utils.typing import Column, FeaturesLike, IdsLike, Seed, TableLike, Transformer

AUTO_MAX_ITER = 30
# Each user and item keeps a (k + 1) × (k + 1) covariance.
MAX_K = 256


class BayesianMF(RatingMixin, FactorRecommender):
    """Predict ratings with nothing to tune, and with error bars.

    The model is::

        y_ui = μ + b_u + b_i + U_u·V_i + Gaussian noise

    Each user and item has a Gaussian posterior over its vector and bias, fitted by mean-field
    variational Bayes. The noise and the priors are learned too. A prior's mean is a regression
    on who rated what, and on any features. An unknown user or item is an average one.

    Parameters
    ----------
    k : int, default=16
        The length of the vectors, at most 256. Time and memory grow with k².
    item_features : frame, Series, array, sparse matrix or list of texts, default=None
        One row for each item. An item with no ratings gets its vector from these.
    item_ids : str or array-like, default=None
        The id of each row of `item_features`, or the column that holds it. By default the index.
    item_transformer : transformer, default=None
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`. By default a table of
        numbers is used as it is, and any other, with text, categories, lists, dates or gaps, is
        turned into numbers.
    user_features, user_ids, user_transformer : default=None
        The same for users. One who has features and no ratings gets a list of their own.
    clip : bool, default=True
        Clip predictions to the range of `y` in training. Lists are ranked by the unclipped score.
    max_iter : int or "auto", default="auto"
        The most sweeps. "auto" is 30.
    tol : float, default=1e-4
        Stop once iterations change the loss by less than this share. 0 runs them all.
    warm_start : bool, default=False
        Start from the previous fit's vectors, matched by id.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.
    random_state : int, NumPy generator or None, default=0
        Seeds the randomized SVDs behind the start and the priors. Nothing else is random.
    verbose : bool, default=False
        Show a progress bar with the loss.
    n_jobs : int, default=-1
        The number of threads. -1 is all cores, or this worker's share in a parallel search.

    Attributes
    ----------
    user_ids_, item_ids_ : ndarray of shape (n_users,) and (n_items,)
        The ids, sorted.
    user_factors_, item_factors_ : ndarray of shape (n_users, k) and (n_items, k)
        The posterior means.
    loss_curve_ : ndarray of shape (n_iter_,)
        The free energy (minus the evidence lower bound) of standardised `y`, after each sweep.
    n_iter_ : int
    item_transformer_, user_transformer_ : transformer
        The fitted transformers, where there are any.

    Examples
    --------
    >>> from sklearn_recsys import BayesianMF
    >>> from sklearn_recsys.datasets import make_interactions
    >>> data = make_interactions(100, 50, 2000)
    >>> ratings, spreads = BayesianMF().fit(data.X, data.y).predict(data.X[:3], return_std=True)
    >>> ratings.shape, spreads.shape
    ((3,), (3,))
    """

    _users: Posteriors
    _items: Posteriors
    _noise: float

    def __init__(
        self,
        *,
        k: int = 16,
        item_features: FeaturesLike | None = None,
        item_ids: IdsLike | None = None,
        item_transformer: Transformer = None,
        user_features: FeaturesLike | None = None,
        user_ids: IdsLike | None = None,
        user_transformer: Transformer = None,
        clip: bool = True,
        max_iter: int | Literal["auto"] = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        user_col: Column = None,
        item_col: Column = None,
        random_state: Seed = 0,
        verbose: bool | int = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.k = k
        self.item_features = item_features
        self.item_ids = item_ids
        self.item_transformer = item_transformer
        self.user_features = user_features
        self.user_ids = user_ids
        self.user_transformer = user_transformer
        self.clip = clip
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.user_col = user_col
        self.item_col = item_col
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @overload
    def predict(self, X: TableLike, return_std: Literal[False] = False) -> np.ndarray: ...
    @overload
    def predict(self, X: TableLike, return_std: Literal[True]) -> tuple[np.ndarray, np.ndarray]: ...
    @on_snapshot
    def predict(
        self, X: TableLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, ...]:
        """Predict each row's rating. An unknown id counts as an average one.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or bare (user, item) pairs.
        return_std : bool, default=False
            Also return the standard deviation of a new rating. It includes the noise and the
            model's uncertainty about the user and the item.

        Returns
        -------
        ratings : ndarray of shape (n_rows,)
        std : ndarray of shape (n_rows,), if `return_std`
        """
        scorer, rows, items = self._locate(X)
        ratings = self._clipped(self._predict(scorer, rows, items))
        if not return_std:
            return ratings
        users, variances = scorer.users[rows], np.empty(len(rows))
        for part in spans(len(users), max(2**19 // self.item_factors_.shape[1] ** 2, 1)):
            (u, uu), (v, vv) = self._users.at(users[part]), self._items.at(items[part])
            # The prediction is (U, b_u, 1)·(V, 1, b_i), and the two sides are independent.
            mean = np.einsum("na,na->n", u[:, :-1], v[:, :-1]) + u[:, -1] + v[:, -1]
            square = np.einsum("nab,nab->n", uu[:, :-1, :-1], vv[:, :-1, :-1])
            square += uu[:, -1, -1] + vv[:, -1, -1] + 2 * u[:, -1] * v[:, -1]
            square += 2 * (uu[:, -1, :-1] * v[:, :-1] + vv[:, -1, :-1] * u[:, :-1]).sum(axis=1)
            variances[part] = (square - mean**2).clip(0) + self._noise
        return ratings, self._scale.std * np.sqrt(variances)

    def _check_params(self) -> None:
        super()._check_params()
        check_number("k", self.k, minimum=1, maximum=MAX_K, integer=True)

    def _fit_bytes(self) -> float:
        n_ids = len(self.user_ids_) + len(self.item_ids_)
        moments = 12 * variational.moments_length(self.k + 1) * n_ids
        return moments + sum(ridge_bytes(features.matrix) for features in self._features.values())

    def _observations(self, pairs: Pairs) -> Observations:
        # Only relative weights count. Otherwise a doubled log would pass for twice the evidence.
        weights = pairs.weights / self._scale.weight
        weighted_targets = weights * (pairs.means - self._scale.mean) / self._scale.std
        return Observations(
            pairs.pattern, weights.astype(np.float32), weighted_targets.astype(np.float32)
        )

    def _fit(self, data: Interactions) -> None:
        pairs, previous, threads = data.pairs, data.previous, data.threads
        self._scale = RatingScale.of(pairs)
        active, rated = pairs.pattern.row_counts() > 0, self._training.popularity > 0
        features = self._feature_rows("user", active), self._feature_rows("item", rated)
        pattern = pairs.pattern.within(np.flatnonzero(rated)).without_empty(~active)
        by_user = replace(self._observations(pairs), pattern=pattern)
        by_item = by_user.transpose(threads)
        d, seed = self.k + 1, int(make_rng(self.random_state).integers(2**31))
        regressions = threads.map(
            lambda side: PriorRegression(*side, seed),
            [(by_user.pattern, features[0]), (by_item.pattern, features[1])],
        )
        covariance, first = variational.START_VARIANCE * np.eye(d), np.zeros((len(active), d))
        first[active] = _start(by_user, self.k, seed)
        starts = [pack(first, 0 * covariance), pack(np.zeros((len(rated), d)), covariance)]
        if previous is not None:
            data.carry_over("user", previous.user_factors_, starts[0][:, : self.k])
            data.carry_over("user", previous._users.moments, starts[0])
            data.carry_over("item", previous._items.moments, starts[1])
        starts = [starts[0][active], starts[1][rated]]
        users, items = (
            Group(observations, moments, regress, regress(np.zeros((len(moments), d))), covariance)
            for observations, moments, regress in zip(
                [by_user, by_item], starts, regressions, strict=True
            )
        )
        scatter = pairs.scatter / (self._scale.weight * self._scale.std**2)
        squares = 2 * by_user.loss_at_zero() + scatter
        with self._progress(AUTO_MAX_ITER) as progress:
            noise = None if previous is None else previous._noise
            self._noise = variational.infer(users, items, squares, noise, progress, threads)

        user_priors = regressions[0].fitted.moved(rated, len(rated))
        item_priors = regressions[1].fitted.moved(active, len(active))
        self._users = Posteriors.of(users, user_priors, features[0], active)
        self._items = Posteriors.of(items, item_priors, features[1], rated)
        self._store()

    def _store(self) -> None:
        """Place the users and items that have no ratings, and derive the point estimates."""
        for kind, side, counts in [
            ("user", self._users, self._training.store.row_counts()),
            ("item", self._items, self._training.popularity),
        ]:
            rows = np.flatnonzero(counts == 0)
            side.moments[rows] = pack(
                *side.unrated_prior(len(rows), self._feature_rows(kind, rows))
            )
        mean = self._scale.mean
        self.user_factors_, user_biases = self._point(self._users.moments)
        self.item_factors_, item_biases = self._point(self._items.moments)
        (u, b_u), (v, b_i) = self._point(self._users.typical), self._point(self._items.typical)
        self._offsets = Offsets(
            user=mean + user_biases,
            item=item_biases,
            new_user=mean + b_u + item_biases + self.item_factors_ @ u,
            new_item=mean + b_i + user_biases + self.user_factors_ @ v,
            new_both=float(mean + b_u + b_i + u @ v),
            new_user_vector=u,
            new_item_vector=v,
        )

    def _point(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean vectors and biases, in the unit of y."""
        std = self._scale.std
        biases = std * moments[..., self.k].astype(np.float64)
        return moments[..., : self.k] * np.float32(np.sqrt(std)), biases

    def _posteriors(
        self,
        pairs: Pairs,
        other: Posteriors,
        prior: tuple[np.ndarray, np.ndarray],
        threads: Threads,
    ) -> np.ndarray:
        out = np.zeros((pairs.pattern.n_rows, other.moments.shape[1]), np.float32)
        variational.posteriors(
            self._observations(pairs), other.moments, self._noise, *prior, out, threads
        )
        return out

    def _user_prior(self, pairs: Pairs, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The means and the covariance for users with these histories, and positions if known."""
        users, features = self._users, None if rows is None else self._feature_rows("user", rows)
        # The regression knows nothing of histories that are shorter than any in fit.
        trust = users.prior_means.trust(pairs.pattern)[:, None]
        unrated = users.unrated_prior(1, features)[0]
        means = trust * users.prior_means(pairs.pattern, features) + (1 - trust) * unrated
        return means, users.prior_covariance

    def _solve_users(self, pairs: Pairs, rows: np.ndarray | None, threads: Threads) -> np.ndarray:
        return self._posteriors(pairs, self._items, self._user_prior(pairs, rows), threads)

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[np.ndarray, np.ndarray]:
        vectors, biases = self._point(self._solve_users(pairs, None, threads))
        return vectors, self._scale.mean + biases

    def _explain(self, users: Explained, threads: Threads) -> Contributions:
        # A user's (vector, bias) is covariance · (a term of the prior + one of each rating).
        history, moments, d = users.history, self._items.moments, self.k + 1
        rated, observations = history.pattern.indices, self._observations(history)
        means, second = unpack(self._solve_users(history, users.positions, threads), d)
        covariances = self._scale.std * (second - means[:, :, None] * means[:, None])

        def with_ones(items: np.ndarray) -> np.ndarray:
            return np.column_stack([moments[items, : self.k], np.ones(len(items))])

        def reach(bounds: np.ndarray, items: np.ndarray) -> np.ndarray:
            targets, each = with_ones(items), zip(pairwise(bounds), covariances, strict=True)
            return np.concatenate([targets[a:b] @ covariance for (a, b), covariance in each])

        # The columns of the moments that hold E[bias · vector] and E[bias].
        products = unpack(np.arange(moments.shape[1]), d)[1][-1, :-1].astype(int)
        terms = with_ones(rated) * observations.weighted_targets[:, None]
        terms -= moments[rated[:, None], [*products, self.k]] * observations.weights[:, None]
        priors, covariance = self._user_prior(history, users.positions)
        priors = np.linalg.solve(covariance, priors.T).T
        scales = np.full(len(rated), 1 / self._noise)
        entries = np.arange(len(rated), dtype=np.int32)
        # The user's bias is split up with the rest, so it leaves the baseline.
        shifts = self._scale.mean - users.offsets
        return Contributions(history.pattern, scales, terms, entries, reach, priors, shifts)

    def _solve_batch(self, batch: Batch) -> None:
        users, items, threads = batch.users, batch.items, batch.threads
        self._users, self._items = self._users.grown(users, items), self._items.grown(items, users)
        by_user = batch.after
        self._users.moments[users.touched] = self._solve_users(by_user, users.touched, threads)

        # The regression on who rated what would take a new item for an unpopular one.
        is_new = self._is_new("item")[items.touched]
        old, new = items.touched[~is_new], items.touched[is_new]
        by_old, by_new = (self._training.store.columns(rows, threads) for rows in (old, new))
        means = self._items.prior_means(by_old.pattern, self._feature_rows("item", old))
        for rows, pairs, prior in [
            (old, by_old, (means, self._items.prior_covariance)),
            (new, by_new, self._items.unrated_prior(len(new), self._feature_rows("item", new))),
        ]:
            self._items.moments[rows] = self._posteriors(pairs, self._users, prior, threads)
        self._users.moments[users.touched] = self._solve_users(by_user, users.touched, threads)
        self._store()

    def _erase_rest(self, erasure: Erasure) -> None:
        self._users = self._users.only(erasure.users, erasure.items)
        self._items = self._items.only(erasure.items, erasure.users)
        self._store()

    def _get_state(self) -> dict[str, Any]:
        own = {"users": self._users.state(), "items": self._items.state(), "noise": self._noise}
        return super()._get_state() | own

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        n_users, n_items, d = len(self.user_ids_), len(self.item_ids_), self.k + 1
        self._users, self._items = (
            Posteriors.from_state(state.part(f"{kind}s"), *sizes, self._n_features(kind), d)
            for kind, sizes in [("user", (n_users, n_items)), ("item", (n_items, n_users))]
        )
        self._noise = state.number("noise")


def _start(observations: Observations, k: int, seed: int) -> np.ndarray:
    """The users' first (vector, bias): the leading directions of what their biases leave."""
    pattern, start = observations.pattern, np.zeros((observations.pattern.n_rows, k + 1))
    start[:, k] = pattern.row_sums(observations.weighted_targets) / (
        pattern.row_sums(observations.weights) + 4
    )
    totals = observations.weighted_targets - observations.weights * pattern.repeat_by_row(
        start[:, k]
    )
    items = pattern.column_sums(totals) / (pattern.column_sums(observations.weights) + 4)
    totals -= observations.weights * items[pattern.indices]
    rank = min(k, pattern.n_rows, pattern.n_columns)
    left = randomized_svd(pattern.matrix(totals), rank, n_iter=1, random_state=seed)[0]
    start[:, :rank] = left * np.sqrt(variational.START_VARIANCE * len(left))
    return start
