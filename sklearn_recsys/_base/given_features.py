"""From a model's parameters for users' or items' features to `SideFeatures`."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from .._data.features import SideFeatures, feature_params
from .._utils.typing import FeaturesLike, IdsLike
from .table_encoder import encoder_for


class GivenFeatures(NamedTuple):
    """The users' or the items' features, as they were passed to `partial_fit`."""

    table: FeaturesLike | None = None
    ids: IdsLike | None = None


def fit_features(
    model: BaseEstimator, kind: str, logged: np.ndarray, given: GivenFeatures | None
) -> tuple[SideFeatures, BaseEstimator | None] | None:
    """The features, if any, with a row for each `logged` id too, and their transformer."""
    table, ids, transformer = (getattr(model, name, None) for name in feature_params(kind))
    if given is not None and given.table is not None:
        table, ids = given.table, ids if given.ids is None else given.ids
    if table is None:
        if ids is not None or transformer is not None:
            name = f"{kind}_ids" if ids is not None else f"{kind}_transformer"
            raise ValueError(f"{name} is set, but {kind}_features is None. Pass the features.")
        return None
    if transformer is None:
        transformer = encoder_for(kind, table, ids)
    else:
        transformer = None if transformer == "passthrough" else clone(transformer)
    return SideFeatures.fit(kind, table, ids, transformer, logged), transformer
