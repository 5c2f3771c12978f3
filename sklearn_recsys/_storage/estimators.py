"""This package's estimators, and the records in their fitted state.

The tags, and the names of attributes and fields, are the file format. To rename or add one,
raise `archive.FORMAT` and convert older files as they are read.
"""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from .._data.pairs import Pairs, Pattern
from .._data.table import Layout
from .._models.bayesian import BayesianMF, Posteriors
from .._models.collaborative import CollaborativeFilter
from .._models.content import ContentBasedRegressor
from .._models.offsets import Baseline
from .._models.popular import MostPopular
from .._models.ratings import Spread
from .._models.wals import WALS
from .._models.weighted_mf import WeightedMF
from .._models.weighting import Weighting
from .._skwic.estimator import FuzzySKWIC
from .._solvers.feature_ridge import LinearMap
from .._solvers.profiles import PriorMeans
from .checks import check_state
from .tree import Kind

ESTIMATORS: dict[str, type] = {
    "BayesianMF": BayesianMF,
    "CollaborativeFilter": CollaborativeFilter,
    "ContentBasedRegressor": ContentBasedRegressor,
    "FuzzySKWIC": FuzzySKWIC,
    "MostPopular": MostPopular,
    "WALS": WALS,
    "WeightedMF": WeightedMF,
}
_RECORDS: dict[str, type] = {
    "baseline": Baseline,
    "beliefs": Posteriors,
    "layout": Layout,
    "linear_map": LinearMap,
    "pattern": Pattern,
    "prior_means": PriorMeans,
    "spread": Spread,
    "weighting": Weighting,
}


def _split_record(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _split_pairs(pairs: Pairs) -> dict[str, Any]:
    constant = pairs.weights.strides == (0,) and len(pairs.weights)
    return _split_record(pairs) | ({"weights": float(pairs.weights[0])} if constant else {})


def _build_pairs(pattern: Pattern, weights: Any, totals: np.ndarray, scatter: float) -> Pairs:
    if isinstance(weights, float):
        weights = np.broadcast_to(weights, len(totals))
    return Pairs(pattern, weights, totals, scatter)


def _split_estimator(model: Any) -> dict[str, Any]:
    parameters = model.get_params(deep=False)
    attributes = {name: value for name, value in vars(model).items() if name not in parameters}
    return {"parameters": parameters, "attributes": attributes}


def _build_estimator(cls: type, parameters: dict[str, Any], attributes: dict[str, Any]) -> Any:
    model = cls(**parameters)
    for name in attributes:
        if hasattr(model, name):
            raise ValueError(f"the attribute {name!r} would hide one of {cls.__name__}'s own")
    vars(model).update(attributes)
    if model.__sklearn_is_fitted__():
        check_state(model)
    return model


def _is(cls: type, value: Any) -> bool:
    return type(value) is cls


KINDS = [
    Kind("pairs", Pairs, _split_pairs, _build_pairs, holds=True),
    *(Kind(tag, cls, _split_record, cls, holds=True) for tag, cls in _RECORDS.items()),
    *(
        Kind(tag, partial(_is, cls), _split_estimator, partial(_build_estimator, cls), holds=True)
        for tag, cls in ESTIMATORS.items()
    ),
]
