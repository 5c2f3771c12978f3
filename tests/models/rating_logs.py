"""What the tests of the rating models share."""

import numpy as np
from recommenders import frame

from sklearn_recsys import ContentBasedRegressor

GRADIENT = ["gd", "sgd", "minibatch"]


def random_log(seed, n=500):
    rng = np.random.default_rng(seed)
    X = frame(rng.integers(0, 20, n), rng.integers(0, 30, n))
    tastes = rng.normal(size=(20, 2))[X["user"]] * rng.normal(size=(30, 2))[X["item"]]
    return X, 3 + tastes.sum(1) + rng.normal(size=n), rng.uniform(0.5, 2, n)


def content_model(**params):
    features = np.random.default_rng(0).normal(1, 1, (30, 3))
    return ContentBasedRegressor(item_features=features, item_ids=range(30), clip=False, **params)
