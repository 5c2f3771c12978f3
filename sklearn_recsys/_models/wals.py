"""Weighted alternating least squares."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from .._data.features import FeaturesMixin
from .._data.log import Log
from .._data.recency import (
    check_half_life,
    check_same_kind,
    check_some_remain,
    decay,
    fade,
    read_times,
)
from .._data.table import Table
from .._solvers.als import alternate
from .._solvers.feature_ridge import FeatureRidge, LinearMap
from .._solvers.objective import Objective
from .._utils.params import check_choice, check_number
from .._utils.threads import Threads
from .._utils.typing import Column
from .weighted_loss import WeightedRecommender

AUTO_MAX_ITER = 15


class WALS(FeaturesMixin, WeightedRecommender):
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
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`.
    half_life : float, str or timedelta, default=None
        A row's weight halves for each half-life between its time and the latest time seen.
        A duration such as "30D" for dates, or a number in the unit of a numeric time column.
    time_col : str or int, default="time"
        The column of `X` that `half_life` reads.
    max_iter : int or "auto", default="auto"
        The most iterations. "auto" is 15.
    tol : float, default=1e-4
        Stop once an iteration changes the loss by less than this share. 0 runs them all.
    warm_start : bool, default=False
        Start from the previous fit's vectors, matched by id.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default those named "user" and "item", or else the first two.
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
    item_transformer_ : transformer
        The fitted `item_transformer`, if there is one.

    Examples
    --------
    >>> from sklearn_recsys import WALS
    >>> X = [("u1", "tea"), ("u1", "jam"), ("u2", "tea"), ("u2", "jam"), ("u3", "tea"),
    ...      ("u4", "egg")]
    >>> WALS(k=1, random_state=0).fit(X).recommend("u3", n=1)[["user", "item"]]
      user item
    0   u3  jam
    """

    def __init__(
        self,
        *,
        k: int = 64,
        reg_lambda: float | str = "auto",
        w0: float = 0.2,
        reg_scaling: float = 0.0,
        confidence: str | None = "log",
        item_frequency_power: float = 0.0,
        user_frequency_power: float = 0.0,
        solver: str = "cg",
        item_features: Any = None,
        item_ids: Any = None,
        item_transformer: Any = None,
        half_life: float | str | timedelta | None = None,
        time_col: str | int = "time",
        max_iter: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        user_col: Column = None,
        item_col: Column = None,
        random_state: Any = None,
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
        check_number("reg_scaling", self.reg_scaling, maximum=2)
        check_choice("solver", self.solver, ["cg", "cholesky"])
        if self.half_life is not None:
            check_half_life(self.half_life)
            if self.confidence == "constant":
                raise ValueError(
                    "half_life changes nothing under confidence='constant'. Use another confidence."
                )

    def _observe(self, table: Table, log: Log, purpose: str) -> Log:
        if purpose == "fit":
            self._latest: np.ndarray | None = None
        bare = table.n_columns == 2 and purpose == "query"
        if self.half_life is None or bare:
            return log
        times = read_times(table, self.time_col)
        times = times if log.kept is None else times[log.kept]
        latest = times.max(keepdims=True)
        if self._latest is not None:
            check_same_kind(times, self._latest)
            if purpose == "query":
                # Each user's own, so that a list does not depend on who else is asked about.
                latest = pd.Series(times).groupby(log.users.codes).transform("max").to_numpy()
            latest = np.maximum(latest, self._latest)
            if purpose == "update" and latest > self._latest:
                self._history = fade(self._pairs(), decay(self._latest, latest, self.half_life)[0])
        if purpose != "query":
            self._latest = latest
        weights = decay(times, latest, self.half_life)
        if purpose == "fit":
            check_some_remain(weights, self.half_life)
        return replace(log, weights=weights if log.weights is None else weights * log.weights)

    def _penalty_power(self) -> float:
        return float(self.reg_scaling)

    def _start(self, shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
        # Small positive values reach a lower loss in few iterations than a normal start.
        start = rng.random(shape, np.float32)
        start *= 0.01
        return start

    def _item_priors(self) -> np.ndarray | None:
        return None if self._feature_map is None else self._feature_map(self._features)

    def _solve(self, objective: Objective, rated: np.ndarray, threads: Threads) -> list[float]:
        self._feature_map: LinearMap | None = None
        unit, priors = self._solver_unit(), None
        if self._features is not None:
            features = self._features[rated]
            ridge = FeatureRidge(features)

            def priors(factors: np.ndarray) -> np.ndarray:
                return ridge.fit(factors)(features)

        with self._progress(AUTO_MAX_ITER, unit**2) as progress:
            exact = self.solver == "cholesky"
            alternate(objective, progress, threads, exact=exact, item_priors=priors)
        if self._features is not None:
            self._feature_map = ridge.fit(objective.items.factors[:, : self.k] * np.sqrt(unit))
        return progress.losses
