"""Content-based filtering: one ridge regression for each user."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy import sparse

from .._backend import Interactions
from .._base.explanation import Explanation
from .._data.erasure import Erasure
from .._data.features import dense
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
from .._factors.scorer import VectorScorer
from .._kernels.vector import MAX_K, as_rows, zero_rows
from .._lists.vectors import pair_dots
from .._solvers import gradient
from .._solvers.biases import fit_biases
from .._solvers.feature_ridge import FeatureRidge, LinearMap, ridge_bytes
from .._solvers.objective import Objective, Observations, Side
from .._solvers.ridge import by_row_bytes, ridge_by_row
from .._utils.params import check_choice, check_number, make_rng
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, FeaturesLike, IdsLike, Matrix, Seed, Transformer


class ContentBasedRegressor(RatingMixin, FactorRecommender):
    """Predict ratings from item features, with one ridge regression for each user.

    For each user, over that user's m rated items with features x, it minimises::

        (1/2m) Σ (θ_0 + θ·x_i + offset_ui − y_ui)²  +  (λ/2m) ‖θ‖²

    With `normalization=None` each user is scikit-learn's `Ridge(alpha=λ)`. Items that have
    features but no ratings are scored and recommended.

    Parameters
    ----------
    item_features : frame, Series, array, sparse matrix or list of texts, default=None
        One row for each item. With None, the model is the offset alone.
    item_ids : str or array-like, default=None
        The id of each row of `item_features`, or the column that holds it. By default the index.
    item_transformer : transformer, default=None
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`. By default a table of
        numbers is used as it is, and any other, with text, categories, lists, dates or gaps, is
        turned into numbers.
    reg_lambda : float, default=30.0
        λ. It does not apply to the intercept θ_0.
    normalization : {"bias", "item", "user", None}, default="bias"
        The offset: μ + b_u + b_i, the item's mean, the user's mean, or 0.
        The offset is fitted first. Under "bias", the bias of an item with few ratings comes
        mostly from a regression of all the ratings on the features. Each user's own regression
        is then fitted to their residuals minus their mean residual.
    clip : bool, default=True
        Clip predictions to the range of `y` in training. Lists are ranked by the unclipped score.
    solver : {"exact", "gd", "sgd", "minibatch"}, default="exact"
        The gradient solvers hold dense coefficients, and take at most 2,000 features.
    learning_rate : float or "auto", default="auto"
        For the gradient solvers. "auto" adapts, and suits `y` of any scale. A number is a
        constant step on each user's gradient, averaged over that user's ratings in the batch.
    batch_size : int, default=256
        The pairs in a batch of `solver="minibatch"`.
    max_iter : int or "auto", default="auto"
        The most epochs of a gradient solver. "auto" is 300.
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
    coef_ : array of shape (n_users, n_features)
        θ, sparse if the features are. `user_factors_` is the same.
    intercept_ : ndarray of shape (n_users,)
    item_factors_ : array of shape (n_items, n_features)
        The features, after `item_transformer`.
    item_means_ : ndarray of shape (n_items,)
        Only under `normalization="item"`.
    item_transformer_ : transformer
        The fitted `item_transformer`, if there is one.
    reg_lambda_ : float
    loss_curve_ : ndarray of shape (n_iter_,)
        The sum over users of m times their objective, after each iteration.
    n_iter_ : int

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_recsys import ContentBasedRegressor
    >>> sweetness = pd.Series({"tea": 0.0, "jam": 0.9, "egg": 0.1, "honey": 1.0})
    >>> model = ContentBasedRegressor(item_features=sweetness, reg_lambda=0.1)
    >>> model.fit([("u1", "tea"), ("u1", "jam")], [1, 5]).recommend("u1")["item"].tolist()
    ['honey', 'egg']
    """

    _STRUCTURAL = ("normalization",)
    # Under "bias", from an item's features to the prior of its bias.
    _feature_map: LinearMap | None

    def __init__(
        self,
        *,
        item_features: FeaturesLike | None = None,
        item_ids: IdsLike | None = None,
        item_transformer: Transformer = None,
        reg_lambda: float = 30.0,
        normalization: Normalization = "bias",
        clip: bool = True,
        solver: Literal["exact"] | gradient.Method = "exact",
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
        self.item_features = item_features
        self.item_ids = item_ids
        self.item_transformer = item_transformer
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

    @property
    def coef_(self) -> Matrix:
        return self.user_factors_

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("normalization", self.normalization, NORMALIZATIONS)
        check_number("reg_lambda", self.reg_lambda)
        check_choice("solver", self.solver, ["exact", *gradient.METHODS])
        self._schedule()

    def _schedule(self) -> gradient.Schedule:
        return gradient.Schedule(self.solver, self.learning_rate, self.batch_size, by_user=True)

    def _fit_bytes(self) -> float:
        n_features, n_ids = self._n_features("item"), len(self.user_ids_) + len(self.item_ids_)
        features = self._feature_rows("item")
        priors = ridge_bytes(features) if self.normalization == "bias" else 0
        if self.solver == "exact":
            return priors + by_row_bytes(len(self.user_ids_), features)
        if n_features > MAX_K:
            raise ValueError(
                f"solver={self.solver!r} takes at most {MAX_K:,} features, and there are "
                f"{n_features:,}. Use solver='exact', which keeps them sparse."
            )
        return priors + 32 * n_features * n_ids

    def _fit(self, data: Interactions) -> None:
        pairs = data.pairs
        self._scale, self.reg_lambda_ = RatingScale.of(pairs), float(self.reg_lambda)
        self._feature_map = None
        self._set_items()
        if self.normalization == "bias":
            offsets = self._fit_biases(pairs)
        else:
            offsets = fixed_offsets(pairs, self.normalization, self._scale.mean)
        targets = self._targets(pairs, offsets.user, offsets.item)
        if self.solver == "exact" or not self._features:
            with self._progress(1) as progress:
                self.user_factors_, self.intercept_ = self._regress(pairs, targets, data.threads)
                progress.record(self._loss(pairs, targets))
        else:
            self._descend(data, targets)
        self._store(offsets)

    def _set_items(self) -> None:
        features = self._features.get("item")
        self.item_factors_ = features.matrix if features else np.empty((len(self.item_ids_), 0))
        self._vector_names = features.names if features else np.empty(0, object)

    def _store(self, offsets: Offsets) -> None:
        self._offsets = replace(offsets, user=offsets.user + self.intercept_)
        if self.normalization == "item":
            self.item_means_ = offsets.item

    def _fit_biases(self, pairs: Pairs) -> Offsets:
        pattern, mean = pairs.pattern, self._scale.mean
        totals = pairs.totals - mean * pairs.weights
        if self._features:
            rated, weights = self._training.popularity > 0, pattern.column_sums(pairs.weights)
            targets = pattern.column_sums(totals)[rated] / weights[rated]
            # An item counts by how well its mean is known, so that the hits do not drown the rest.
            trust = weights[rated] / (weights[rated] + BIAS_PENALTY)
            self._feature_map = FeatureRidge(self.item_factors_[rated], trust).fit(targets[:, None])
        priors = self._item_priors()
        totals -= pairs.weights * priors[pattern.indices]
        users, items = fit_biases(pattern, pairs.weights, totals, BIAS_PENALTY)
        return Offsets.of_biases(mean, users, priors + items)

    def _item_priors(self) -> np.ndarray:
        if self._feature_map is None:
            return np.zeros(len(self.item_ids_))
        return self._feature_map(self.item_factors_)[:, 0]

    def _targets(self, pairs: Pairs, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """What the offsets leave for the regressions."""
        targets = residuals(pairs, users, items)
        if self.normalization == "bias" and self._features:
            # The user's level is b_u's, which is shrunk. A free intercept would undo that, and
            # take a single rating at its word.
            targets -= pairs.pattern.repeat_by_row(_shrunk_means(pairs, targets, 1e-300))
        return targets

    def _regress(
        self, pairs: Pairs, targets: np.ndarray, threads: Threads
    ) -> tuple[Matrix, np.ndarray]:
        if not self._features:
            return np.empty((pairs.pattern.n_rows, 0)), np.zeros(pairs.pattern.n_rows)
        return ridge_by_row(
            pairs.pattern, pairs.weights, targets, self.item_factors_, self.reg_lambda_, threads
        )

    def _loss(self, pairs: Pairs, targets: np.ndarray) -> float:
        """At a ridge regression's minimum, the loss is ½ Σ w t (t − prediction)."""
        rows = pairs.pattern.rows()
        fitted = pair_dots(self.coef_, rows, self.item_factors_, pairs.pattern.indices)
        errors = targets - fitted - self.intercept_[rows]
        return max(0.5 * (np.einsum("i,i,i", pairs.weights, targets, errors) + pairs.scatter), 0)

    def _descend(self, data: Interactions, targets: np.ndarray) -> None:
        """A factorization whose item side is fixed at (features, 1)."""
        schedule, features = self._schedule(), dense(self.item_factors_)
        pairs, previous, d = data.pairs, data.previous, features.shape[1]
        # The intercept absorbs a shift of the features, and steps are easier to size without one.
        rated = self._training.popularity > 0
        centre = np.zeros(d) if schedule.constant else features[rated].mean(axis=0)
        unit, rng = self._scale.std, make_rng(self.random_state)
        theta = zero_rows(len(self.user_ids_), d + 1)
        if previous is not None:
            coef = dense(previous.coef_)
            data.carry_over("user", coef / unit, theta[:, :d])
            shifted = (previous.intercept_ + coef @ centre)[:, None]
            data.carry_over("user", shifted / unit, theta[:, d : d + 1])
        users = Side.of(theta, dict.fromkeys(range(d), self.reg_lambda_) | {d: 0.0})
        items = Side.of(as_rows(np.column_stack([features - centre, np.ones(len(features))])), {})
        weights = pairs.weights.astype(np.float32)
        observations = Observations(
            pairs.pattern, weights, weights * (targets / unit).astype(np.float32)
        )
        objective = Objective(observations, users, items, 0, constant=0.5 * pairs.scatter / unit**2)
        with self._progress(gradient.AUTO_MAX_ITER, unit) as progress:
            gradient.descend(objective, schedule, progress, rng, data.threads)
        coef = unit * theta[:, :d].astype(np.float64)
        self.user_factors_ = sparse.csr_array(coef) if sparse.issparse(self.item_factors_) else coef
        self.intercept_ = unit * theta[:, d].astype(np.float64) - coef @ centre

    def _solve_users(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """These users' coefficients, intercepts and offsets, given the items' offsets."""
        offsets = fixed_user_offsets(pairs, self.normalization, self._scale.mean)
        if self.normalization == "bias":
            offsets += _shrunk_means(pairs, residuals(pairs, offsets, self._offsets.item))
        targets = self._targets(pairs, offsets, self._offsets.item)
        return *self._regress(pairs, targets, threads), offsets

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray]:
        coef, intercepts, offsets = self._solve_users(pairs, threads)
        return coef, offsets + intercepts

    def _explain(self, users: Explained, threads: Threads) -> Contributions:
        # At the minimum, reg_lambda · coef is the sum of weight · error · features over the
        # user's items. Only the order of the contributions is used, so the factor is left out.
        history, features = users.history, self.item_factors_
        own, weights = history.pattern, history.weights
        errors = residuals(history, users.offsets, self._offsets.item)
        errors -= pair_dots(users.vectors, own.rows(), features, own.indices)
        errors -= own.repeat_by_row(_shrunk_means(history, errors, 1e-300))
        return Contributions(
            own, weights * errors, features, own.indices, lambda _, items: features[items]
        )

    def _parts(self, scorer: VectorScorer, item: int) -> Explanation:
        contributions = dense(scorer.vectors * self.item_factors_[[item]])[0]
        used = np.flatnonzero(contributions)
        return Explanation("feature", np.asarray(self._vector_names)[used], contributions[used])

    def _solve_batch(self, batch: Batch) -> None:
        users, items, threads = batch.users, batch.items, batch.threads
        old, mean = self._offsets, self._scale.mean
        by_item = self._training.store.columns(items.touched, batch.threads)
        self._set_items()
        if self.normalization == "bias":
            levels, priors = users.grow(old.new_item, mean), self._item_priors()
            biases = np.where(self._training.popularity > 0, items.grow(old.item), priors)
            targets = residuals(by_item, priors[items.touched], levels)
            biases[items.touched] = priors[items.touched] + _shrunk_means(by_item, targets)
            self._offsets = Offsets.of_biases(mean, levels - mean, biases)
        else:
            self._offsets = updated_offsets(old, batch, by_item, self.normalization, mean)
        coef, intercepts, offsets = self._solve_users(batch.after, threads)
        # Row r of the result is row `source[r]` of the old rows followed by the solved ones.
        source = users.grow(np.arange(len(users.old)))
        source[users.touched] = len(users.old) + np.arange(len(users.touched))
        stack = sparse.vstack if sparse.issparse(coef) else np.vstack
        self.user_factors_ = stack([self.coef_, coef])[source]
        self.intercept_ = np.concatenate([self.intercept_, intercepts])[source]
        # In place, as these arrays are new. Under "bias" they also score an unknown item.
        self._offsets.user[users.touched] = offsets
        if self.normalization == "bias":
            self._offsets.new_item[users.touched] = offsets
        self._store(self._offsets)

    def _erase_rest(self, erasure: Erasure) -> None:
        self.intercept_ = self.intercept_[erasure.users]
        self._set_items()
        if hasattr(self, "item_means_"):
            self.item_means_ = self._offsets.item

    def _get_state(self) -> dict[str, Any]:
        own = {"feature_map": self._feature_map and self._feature_map.state()}
        return super()._get_state() | own

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._set_items()
        n_users, n_features = len(self.user_ids_), self._n_features("item")
        state.array("user_factors_", n_users, n_features, csr=sparse.issparse(self.item_factors_))
        state.array("intercept_", n_users)
        state.number("reg_lambda_")
        self._feature_map = None
        if state["feature_map"] is not None:
            self._feature_map = LinearMap.from_state(state.part("feature_map"), n_features, 1)


def _shrunk_means(pairs: Pairs, targets: np.ndarray, penalty: float = BIAS_PENALTY) -> np.ndarray:
    sums = pairs.pattern.row_sums
    return sums(pairs.weights * targets) / (sums(pairs.weights) + penalty)
