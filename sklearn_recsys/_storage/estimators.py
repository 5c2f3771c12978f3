"""This package's estimators: their parameters, their attributes and their private state.

The tags, the public attributes and the names in `_get_state` are the file format. To rename or
add one, or a class or a parameter, raise `archive.FORMAT` and convert older files as they are read.
"""

import copy
from functools import partial
from typing import Any

from .._base.access import restore, state_of
from .._lists.rules import Rules, arguments_of
from .._models.bayesian import BayesianMF
from .._models.collaborative import CollaborativeFilter
from .._models.content import ContentBasedRegressor
from .._models.hybrid.estimator import HybridRecommender
from .._models.knn import ItemKNN
from .._models.popular import MostPopular
from .._models.wals import WALS
from .._models.weighted_mf import WeightedMF
from .._skwic.estimator import FuzzySKWIC
from .._utils.state import State
from .tree import Kind

ESTIMATORS: dict[str, type] = {
    "BayesianMF": BayesianMF,
    "CollaborativeFilter": CollaborativeFilter,
    "ContentBasedRegressor": ContentBasedRegressor,
    "FuzzySKWIC": FuzzySKWIC,
    "HybridRecommender": HybridRecommender,
    "ItemKNN": ItemKNN,
    "MostPopular": MostPopular,
    "WALS": WALS,
    "WeightedMF": WeightedMF,
}
# Where `set_output` and `set_fit_request` and its like keep what they were told, and where the
# commands keep how they read the model's files.
_PRIVATE_SETTINGS = ("_sklearn_output_config", "_metadata_request", "_reading")


def _split(model: Any) -> dict[str, Any]:
    # Another thread may update the model meanwhile, which leaves a copy as it is.
    model = copy.copy(model)
    parameters = model.get_params(deep=False)
    state = state_of(model) if model.__sklearn_is_fitted__() else None
    attributes = {
        name: value
        for name, value in vars(model).items()
        if name not in parameters and (not name.startswith("_") or name in _PRIVATE_SETTINGS)
    }
    return {"parameters": parameters, "attributes": attributes, "state": state}


def build(cls: type, parameters: dict, attributes: dict, state: dict | None) -> Any:
    model = cls(**parameters)
    for name in attributes:
        if hasattr(model, name):
            raise ValueError(f"the attribute {name!r} would hide one of {cls.__name__}'s own")
    vars(model).update(attributes)
    if state is not None:
        restore(model, State(attributes | state))
    elif model.__sklearn_is_fitted__():
        raise ValueError(f"a fitted {cls.__name__} has no state")
    return model


def _is(cls: type, value: Any) -> bool:
    return type(value) is cls


KINDS = [
    Kind(tag, partial(_is, cls), _split, partial(build, cls), holds=True)
    for tag, cls in ESTIMATORS.items()
]
KINDS += [Kind("Rules", partial(_is, Rules), arguments_of, Rules)]
