"""Whether a fitted state is consistent. The compiled kernels trust every shape and index."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from .._base import Recommender
from .._data.features import FeaturesMixin
from .._models.bayesian import BayesianMF
from .._models.content import ContentBasedRegressor
from .._models.factor import VectorRecommender
from .._models.ratings import RatingRecommender
from .._models.wals import WALS
from .._models.weighted_loss import WeightedRecommender
from .._solvers.variational import moments_length

_FLOATS = np.float32, np.float64
_INTEGERS = np.int32, np.int64


class _State:
    """A model's attributes, reached by paths such as "_baseline.user" or "_range.0"."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def __getitem__(self, path: str) -> Any:
        value = self.model
        try:
            for name in path.split("."):
                value = value[int(name)] if name.isdigit() else getattr(value, name)
        except (AttributeError, LookupError, TypeError):
            raise ValueError(f"{path} is missing") from None
        return value

    def array(
        self, path: str, *shape: int | None, dtypes: tuple = _FLOATS, csr: bool = False
    ) -> tuple[int, ...]:
        """Require finite values in this shape, where None is any length. Returns the shape."""
        value = self[path]
        is_csr = csr and isinstance(value, sparse.csr_array)
        if not (is_csr or isinstance(value, np.ndarray)) or value.dtype not in dtypes:
            raise ValueError(f"{path} is not an array of {np.dtype(dtypes[-1])}")
        wanted = zip(shape, value.shape, strict=False)
        if value.ndim != len(shape) or any(size not in (None, got) for size, got in wanted):
            raise ValueError(f"{path} has the shape {value.shape}, where {shape} is needed")
        if value.dtype.kind == "f" and not np.isfinite(value.data if is_csr else value).all():
            raise ValueError(f"{path} holds NaN or infinity")
        return value.shape

    def numbers(self, *paths: str) -> None:
        for path in paths:
            if not isinstance(self[path], Real) or not math.isfinite(self[path]):
                raise ValueError(f"{path} is not a finite number")

    def ids(self, path: str) -> int:
        ids = self[path]
        if not isinstance(ids, np.ndarray) or ids.ndim != 1 or not len(ids):
            raise ValueError(f"{path} is not a flat array of ids")
        if not (ids[1:] > ids[:-1]).all():
            raise ValueError(f"{path} is not sorted and distinct")
        return len(ids)

    def linear_map(self, path: str, n_in: int | None, n_out: int) -> None:
        """With no inputs, there must be no map."""
        if n_in is not None:
            self.array(f"{path}.coef", n_in, n_out)
            self.array(f"{path}.intercept", n_out)
        elif self[path] is not None:
            raise ValueError(f"{path} is there without item features")


def check_compressed(name: str, indptr: Any, indices: Any, n_lines: int, width: int) -> None:
    """Check the index arrays of a CSR or CSC matrix."""
    for array in (indptr, indices):
        if not isinstance(array, np.ndarray) or array.ndim != 1 or array.dtype not in _INTEGERS:
            raise ValueError(f"{name} has indices that are not a flat array of integers")
    ends = len(indptr) == n_lines + 1 and indptr[0] == 0 and indptr[-1] == len(indices)
    if not ends or (indptr[1:] < indptr[:-1]).any():
        raise ValueError(f"{name} has row pointers that do not fit its shape")
    if len(indices) and not 0 <= indices.min() <= indices.max() < width:
        raise ValueError(f"{name} has an index outside its shape")


def check_state(model: Any) -> None:
    state = _State(model)
    if not isinstance(model, Recommender):
        _check_clusters(state)
        return
    n_users, n_items = state.ids("user_ids_"), state.ids("item_ids_")
    _check_log(state, n_users, n_items)
    n_features = None
    if isinstance(model, FeaturesMixin):
        (n_names,) = state.array("_feature_names", None, dtypes=(object,))
        if state["_features"] is not None:
            n_features = state.array("_features", n_items, n_names, csr=True)[1]
    if not isinstance(model, VectorRecommender):
        return
    k = _check_vectors(state, n_users, n_items, n_features)
    if isinstance(model, RatingRecommender):
        state.numbers("_range.0", "_range.1", "_spread.mean", "_spread.std", "_spread.weight")
    if isinstance(model, BayesianMF):
        _check_beliefs(state, n_users, n_items, n_features, k + 1)
    else:
        state.numbers("reg_lambda_")
    if isinstance(model, WeightedRecommender):
        state.array("_item_counts", n_items, dtypes=_INTEGERS)
        state.array("_item_gram", k, k, dtypes=(np.float64,))
        state.array("_mean_user", k)
        state.numbers("_weighting.weight_scale", "_weighting.target_scale")
    if isinstance(model, WALS):
        state.linear_map("_feature_map", n_features, k)
        if state["_latest"] is not None and np.shape(state["_latest"]) != (1,):
            raise ValueError("_latest is not one time")
    if isinstance(model, ContentBasedRegressor):
        state.array("intercept_", n_users)
        if state["_feature_map"] is not None:
            state.linear_map("_feature_map", n_features, 1)


def _check_log(state: _State, n_users: int, n_items: int) -> None:
    columns = [state[f"_layout.{name}"] for name in ("user", "item", "n_columns")]
    names = state["_layout.names"]
    if not (
        all(isinstance(column, Integral) for column in columns)
        and 0 <= min(columns[:2]) < max(columns[:2]) < columns[2]
        and (names is None or len(names) == columns[2])
    ):
        raise ValueError("_layout does not pick two of its columns")
    sizes = {"user": n_users, "item": n_items, "new_user": n_items, "new_item": n_users}
    for name, size in sizes.items():
        state.array(f"_baseline.{name}", size)
    state.numbers("_baseline.new_both")
    state.array("_popularity", n_items, dtypes=_INTEGERS)
    if state["_history"] is None:
        return
    (n_pairs,) = state.array("_history.pattern.indices", None, dtypes=(np.int32,))
    state.array("_history.weights", n_pairs, dtypes=(np.float64,))
    state.array("_history.totals", n_pairs, dtypes=(np.float64,))
    state.numbers("_history.scatter")
    pattern = state["_history.pattern"]
    check_compressed(
        "_history", state["_history.pattern.indptr"], pattern.indices, n_users, n_items
    )
    rising = np.ones(n_pairs + 1, bool)
    np.greater(pattern.indices[1:], pattern.indices[:-1], out=rising[1:-1])
    rising[pattern.indptr] = True
    if not rising.all():
        raise ValueError("_history has a user whose items are not sorted and distinct")
    counts = np.zeros(n_items, np.int64)
    np.add.at(counts, pattern.indices, 1)
    if state["_history.pattern.n_columns"] != n_items or (counts != state["_popularity"]).any():
        raise ValueError("_history does not match the items and their counts")


def _check_vectors(state: _State, n_users: int, n_items: int, n_features: int | None) -> int:
    content = isinstance(state.model, ContentBasedRegressor)
    k = state.array("item_factors_", n_items, (n_features or 0) if content else None, csr=content)[
        1
    ]
    state.array("user_factors_", n_users, k, csr=content)
    state.model._check_structure()
    if not content and state["k"] != k:
        raise ValueError(f"k is {state['k']!r}, and the vectors have length {k}")
    if state["_newcomers"] is not None:
        state.array("_newcomers", n_items, dtypes=(np.bool_,))
    sides = ["user_factors_", "item_factors_"] + ["_features"] * bool(content and n_features)
    if len({sparse.issparse(state[side]) for side in sides}) > 1:
        raise ValueError("some of the vectors are sparse and some are dense")
    return k


def _check_beliefs(
    state: _State, n_users: int, n_items: int, n_features: int | None, d: int
) -> None:
    state.numbers("_noise")
    for side, n_own, n_other, n_in in [
        ("_users", n_users, n_items, None),
        ("_items", n_items, n_users, n_features),
    ]:
        state.array(f"{side}.moments", n_own, moments_length(d), dtypes=(np.float32,))
        state.array(f"{side}.typical", moments_length(d), dtypes=(np.float32,))
        state.array(f"{side}.prior_covariance", d, d, dtypes=(np.float64,))
        rank = state.array(f"{side}.prior_means.basis", n_other, None)[1]
        state.array(f"{side}.prior_means.low", rank + 1)
        state.array(f"{side}.prior_means.high", rank + 1)
        state.linear_map(f"{side}.prior_means.by_profile", rank + 1, d)
        state.linear_map(f"{side}.prior_means.by_features", n_in, d)
    if state["_unrated"] is not None:
        state.linear_map("_unrated.0", n_features, d)
        state.array("_unrated.1", d, d)


def _check_clusters(state: _State) -> None:
    state.numbers("n_features_in_", "m_", "k_tau_")
    n_clusters, n_terms = state.array("cluster_centers_", None, state["n_features_in_"])
    state.array("feature_weights_", n_clusters, n_terms)
    n_documents = state.array("membership_", None, n_clusters)[0]
    state.array("labels_", n_documents, dtypes=_INTEGERS)
    if state["_noise_distance"] is not None:
        state.numbers("_noise_distance")
