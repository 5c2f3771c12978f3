"""Content-based filtering: one ridge regression for each user."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._data.features import FeaturesMixin
from .._data.pairs import Pairs
from .._kernels.vector import MAX_K, as_rows, zero_rows
from .._ranking.top_n import Matrix, pair_dots
from .._solvers import gradient
from .._solvers.biases import fit_biases
from .._solvers.feature_ridge import FeatureRidge, LinearMap
from .._solvers.objective import Objective, Side, Terms
from .._solvers.ridge import ridge_by_row
from .._utils.params import check_choice, check_number, make_rng
from .._utils.threads import Threads
from .._utils.typing import Column
from .factor import IndexUpdate
from .offsets import Baseline
from .ratings import BIAS_PENALTY, NormalizedRecommender, Spread


class ContentBasedRegressor(FeaturesMixin, NormalizedRecommender):
    """Predict ratings from item features, with one ridge regression for each user.

    For each user, over that user's m rated items with features x, it minimises::

        (1/2m) Σ (θ_0 + θ·x_i + baseline_ui − y_ui)²  +  (λ/2m) ‖θ‖²

    With `normalization=None` each user is scikit-learn's `Ridge(alpha=λ)`. Items that have
    features but no ratings are scored and recommended.

    Parameters
    ----------
    item_features : frame, Series, array, sparse matrix or list of texts, default=None
        One row for each item. With None, the model is the baseline alone.
    item_ids : str or array-like, default=None
        The id of each row of `item_features`, or the column that holds it. By default the index.
    item_transformer : transformer, default=None
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`.
    reg_lambda : float, default=30.0
        λ. It does not apply to the intercept θ_0.
    normalization : {"bias", "item", "user", None}, default="bias"
        The baseline: μ + b_u + b_i, the item's mean, the user's mean, or 0.
        The baseline is fitted first. Under "bias", an item with few ratings leans on a
        regression of all the ratings on the features, and each user's mean residual is left out.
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
        The id columns of `X`. By default those named "user" and "item", or else the first two.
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

    def __init__(
        self,
        *,
        item_features: Any = None,
        item_ids: Any = None,
        item_transformer: Any = None,
        reg_lambda: float = 30.0,
        normalization: str | None = "bias",
        clip: bool = True,
        solver: str = "exact",
        learning_rate: float | str = "auto",
        batch_size: int = 256,
        max_iter: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        user_col: Column = None,
        item_col: Column = None,
        random_state: Any = None,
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
        check_number("reg_lambda", self.reg_lambda)
        check_choice("solver", self.solver, ["exact", *gradient.METHODS])
        self._schedule()

    def _schedule(self) -> gradient.Schedule:
        return gradient.Schedule(self.solver, self.learning_rate, self.batch_size, by_user=True)

    def _bytes_per_id(self) -> float:
        n_features = len(self._feature_names)
        if self.solver == "exact":
            return 0 if sparse.issparse(self._features) else 16 * n_features
        if n_features > MAX_K:
            raise ValueError(
                f"solver={self.solver!r} takes at most {MAX_K:,} features, and there are "
                f"{n_features:,}. Use solver='exact', which keeps them sparse."
            )
        return 32 * n_features

    def _lane_names(self) -> Any:
        return self._feature_names

    def _fit(self, pairs: Pairs, previous: Self | None, threads: Threads) -> None:
        self._spread, self.reg_lambda_ = Spread.of(pairs), float(self.reg_lambda)
        self._set_items()
        self._feature_map: LinearMap | None = None
        if self.normalization == "bias":
            baseline = self._bias_baseline(pairs)
        else:
            baseline = self._mean_baseline(self._user_means(pairs), self._item_means(pairs))
        residuals = self._targets(pairs, baseline.user, baseline.item)
        if self.solver == "exact" or self._features is None:
            with self._progress(1, 1.0) as progress:
                self.user_factors_, self.intercept_ = self._regress(pairs, residuals, threads)
                progress.record(self._loss(pairs, residuals))
            self._keep(progress.losses)
        else:
            self._descend(pairs, residuals, previous, threads)
        self._baseline = replace(baseline, user=baseline.user + self.intercept_)

    def _set_items(self) -> None:
        blank = np.empty((len(self.item_ids_), 0))
        self.item_factors_ = blank if self._features is None else self._features

    def _bias_baseline(self, pairs: Pairs) -> Baseline:
        pattern, mean = pairs.pattern, self._spread.mean
        weighted_targets = pairs.totals - mean * pairs.weights
        if self._features is not None:
            rated, weights = self._popularity > 0, pattern.column_sums(pairs.weights)
            targets = pattern.column_sums(weighted_targets)[rated] / weights[rated]
            # An item counts by how well its mean is known, so that the hits do not drown the rest.
            trust = weights[rated] / (weights[rated] + BIAS_PENALTY)
            self._feature_map = FeatureRidge(self._features[rated], trust).fit(targets[:, None])
        priors = self._item_priors()
        weighted_targets -= pairs.weights * priors[pattern.indices]
        users, items = fit_biases(pattern, pairs.weights, weighted_targets, BIAS_PENALTY)
        return Baseline.of_biases(mean, users, priors + items)

    def _item_priors(self) -> np.ndarray:
        if self._feature_map is None:
            return np.zeros(len(self.item_ids_))
        return self._feature_map(self._features)[:, 0]

    def _targets(self, pairs: Pairs, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """What the offsets leave for the regressions."""
        residuals = self._residuals(pairs, users, items)
        if self.normalization == "bias" and self._features is not None:
            # The user's level is b_u's, which is shrunk. A free intercept would undo that, and
            # take a single rating at its word.
            residuals -= pairs.pattern.repeat_by_row(_shrunk_means(pairs, residuals, 1e-300))
        return residuals

    def _regress(
        self, pairs: Pairs, residuals: np.ndarray, threads: Threads
    ) -> tuple[Matrix, np.ndarray]:
        if self._features is None:
            return np.empty((pairs.pattern.n_rows, 0)), np.zeros(pairs.pattern.n_rows)
        return ridge_by_row(
            pairs.pattern, pairs.weights, residuals, self._features, self.reg_lambda_, threads
        )

    def _loss(self, pairs: Pairs, residuals: np.ndarray) -> float:
        """At a ridge regression's minimum, the loss is ½ Σ w t (t − prediction)."""
        rows = pairs.pattern.rows()
        fitted = pair_dots(self.coef_, rows, self.item_factors_, pairs.pattern.indices)
        errors = residuals - fitted - self.intercept_[rows]
        return max(0.5 * (np.einsum("i,i,i", pairs.weights, residuals, errors) + pairs.scatter), 0)

    def _descend(
        self, pairs: Pairs, residuals: np.ndarray, previous: Self | None, threads: Threads
    ) -> None:
        """A factorization whose item side is fixed at (features, 1)."""
        schedule, features = self._schedule(), _dense(self._features)
        d = features.shape[1]
        # The intercept absorbs a shift of the features, and steps are easier to size without one.
        centre = np.zeros(d) if schedule.constant else features[self._popularity > 0].mean(axis=0)
        unit = self._spread.std
        theta = zero_rows(len(self.user_ids_), d + 1)
        if previous is not None:
            coef = _dense(previous.coef_)
            self._carry_over(previous, "user", coef / unit, theta[:, :d])
            shifted = (previous.intercept_ + coef @ centre)[:, None]
            self._carry_over(previous, "user", shifted / unit, theta[:, d : d + 1])
        users = Side.of(theta, dict.fromkeys(range(d), self.reg_lambda_) | {d: 0.0})
        items = Side.of(as_rows(np.column_stack([features - centre, np.ones(len(features))])), {})
        weights = pairs.weights.astype(np.float32)
        terms = Terms(pairs.pattern, weights, weights * (residuals / unit).astype(np.float32))
        objective = Objective(terms, users, items, 0, constant=0.5 * pairs.scatter / unit**2)
        with self._progress(gradient.AUTO_MAX_ITER, unit**2) as progress:
            gradient.descend(objective, schedule, progress, make_rng(self.random_state), threads)
        self._keep(progress.losses)
        coef = unit * theta[:, :d].astype(np.float64)
        self.user_factors_ = sparse.csr_array(coef) if sparse.issparse(self._features) else coef
        self.intercept_ = unit * theta[:, d].astype(np.float64) - coef @ centre

    def _solve_users(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray, np.ndarray]:
        """These users' coefficients, intercepts and baseline offsets, given the items' offsets."""
        offsets = self._fixed_offsets(pairs)
        if self.normalization == "bias":
            offsets += _shrunk_means(pairs, self._residuals(pairs, offsets, self._baseline.item))
        residuals = self._targets(pairs, offsets, self._baseline.item)
        return *self._regress(pairs, residuals, threads), offsets

    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray]:
        coef, intercepts, offsets = self._solve_users(pairs, threads)
        return coef, offsets + intercepts

    def _reasons(
        self, user: int, item: int, threads: Threads
    ) -> tuple[str, np.ndarray, np.ndarray, float]:
        shares = _dense(self.coef_[[user]] * self.item_factors_[[item]])[0]
        return "feature", self._feature_names[shares != 0], shares[shares != 0], 0.0

    def _update(self, users: IndexUpdate, items: IndexUpdate, threads: Threads) -> None:
        pairs, old, mean = self._pairs(), self._baseline, self._spread.mean
        self._set_items()
        if self.normalization == "bias":
            offsets, priors = users.grow(old.new_item, mean), self._item_priors()
            biases = np.where(self._popularity > 0, items.grow(old.item), priors)
            by_item = pairs.transpose(threads).take(items.touched)
            residuals = self._residuals(by_item, priors[items.touched], offsets)
            biases[items.touched] = priors[items.touched] + _shrunk_means(by_item, residuals)
            self._baseline = Baseline.of_biases(mean, offsets - mean, biases)
        else:
            self._baseline = self._mean_baseline(self._user_means(pairs), self._item_means(pairs))
        coef, intercepts, offsets = self._solve_users(pairs.take(users.touched), threads)
        # Row r of the result is row `source[r]` of the old rows followed by the solved ones.
        source = users.grow(np.arange(len(users.old)))
        source[users.touched] = len(users.old) + np.arange(len(users.touched))
        stack = sparse.vstack if sparse.issparse(coef) else np.vstack
        self.user_factors_ = stack([self.coef_, coef])[source]
        self.intercept_ = np.concatenate([self.intercept_, intercepts])[source]
        # In place, which under "bias" also gives these users' scores for an unknown item.
        self._baseline.user[users.touched] = offsets
        if self.normalization == "bias":
            self._baseline.new_item[users.touched] = offsets
        self._baseline = replace(self._baseline, user=self._baseline.user + self.intercept_)


def _shrunk_means(pairs: Pairs, residuals: np.ndarray, penalty: float = BIAS_PENALTY) -> np.ndarray:
    sums = pairs.pattern.row_sums
    return sums(pairs.weights * residuals) / (sums(pairs.weights) + penalty)


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
