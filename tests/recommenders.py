"""The recommenders that the shared suites run on. A new one joins them by being listed here."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from sklearn_recsys import (
    WALS,
    BayesianMF,
    CollaborativeFilter,
    ContentBasedRegressor,
    HybridRecommender,
    ItemKNN,
    MostPopular,
    WeightedMF,
)


def content(X, sparse=False, **params):
    """The content model needs features, so it is given random ones for the items of X."""
    items = sorted(set(X["item"].tolist()))
    features = np.random.default_rng(0).normal(size=(len(items), 70 if sparse else 4))
    if sparse:
        features = csr_array(features * (features > 1))
    return ContentBasedRegressor(item_features=features, item_ids=items, reg_lambda=3, **params)


WITH_VECTORS = {
    "WALS": lambda X, **params: WALS(**{"k": 6, "random_state": 0} | params),
    "WeightedMF": lambda X, **params: WeightedMF(**{"k": 6, "random_state": 0} | params),
    "CollaborativeFilter": lambda X, **params: CollaborativeFilter(
        **{"k": 6, "reg_lambda": 3, "random_state": 0, "clip": False} | params
    ),
    "BayesianMF": lambda X, **params: BayesianMF(**{"k": 4, "clip": False} | params),
    "Content": lambda X, **params: content(X, clip=False, **params),
    "SparseContent": lambda X, **params: content(X, sparse=True, clip=False, **params),
}
ALL = WITH_VECTORS | {
    "MostPopular": lambda X, **params: MostPopular(**params),
    # Not every log of the suites has times, so the items' numbers stand in for them.
    "Trending": lambda X, **params: MostPopular(half_life=1e4, time_col=1, **params),
    "BuyAgain": lambda X, **params: MostPopular(per_user=True, **params),
    "ItemKNN": lambda X, **params: ItemKNN(**{"n_neighbors": 10} | params),
    "Hybrid": lambda X, **params: HybridRecommender(**{"k": 6, "random_state": 0} | params),
}

every_recommender = pytest.mark.parametrize("make", ALL.values(), ids=list(ALL))
every_vector_model = pytest.mark.parametrize("make", WITH_VECTORS.values(), ids=list(WITH_VECTORS))


def frame(users, items):
    return pd.DataFrame({"user": users, "item": items})


def ratings(n, seed=0):
    return np.random.default_rng(seed).integers(1, 6, n).astype(float)


def signed_log(seed):
    """With repeats, negative values and pairs that sum to 0."""
    rng = np.random.default_rng(seed)
    X = frame(rng.integers(0, 25, 400), rng.integers(0, 18, 400))
    return X, rng.integers(-1, 5, 400).astype(float), rng.integers(1, 3, 400).astype(float)


def score_matrix(model):
    users, items = model.user_ids_, model.item_ids_
    pairs = frame(np.repeat(users, len(items)), np.tile(items, len(users)))
    return model.predict(pairs).reshape(len(users), len(items))


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix, float)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))
