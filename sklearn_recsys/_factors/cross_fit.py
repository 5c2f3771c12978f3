"""Features of the training rows that have not seen their own ratings."""

import copy
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, sparse

from .._data.folds import pair_folds
from .._data.ids import locate
from .._utils.typing import Matrix, TableLike

if TYPE_CHECKING:
    from .recommender import FactorRecommender

N_FOLDS = 5
# With fewer, the folds' models would be little but their fallbacks.
MIN_PAIRS = 50


def cross_fitted(
    model: "FactorRecommender", X: TableLike, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> Matrix:
    """Each fold's features from a fit on the others. `model` is fitted on all the rows."""
    log = model._read(X, y, sample_weight)[1]
    everyone = model._read(X)[1]
    if model._training.popularity.sum() < MIN_PAIRS:
        return model._features_of(everyone)
    n_rows = len(everyone.users.codes)
    kept = np.ones(n_rows, bool) if log.kept is None else log.kept
    weights, folds = np.zeros(n_rows), np.zeros(n_rows, np.int64)
    weights[kept] = 1.0 if log.weights is None else log.weights
    folds[kept] = pair_folds(log.users.codes, log.items.codes, N_FOLDS, np.random.default_rng(0))
    blocks = []
    for fold in range(N_FOLDS):
        # A warm start would bring the fold's ratings along.
        part = copy.copy(model).set_params(warm_start=False, verbose=False)
        part.fit(X, y, np.where(folds == fold, 0, weights))
        blocks.append(part._features_of(everyone.only(folds == fold), _rotation(part, model)))
    stacked = sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)
    return stacked[np.argsort(np.argsort(folds, kind="stable"))]


def _rotation(part: "FactorRecommender", whole: "FactorRecommender") -> np.ndarray | None:
    """A fit's basis is arbitrary. This turns it to the other's, and changes no dot product."""
    if whole._vector_names is not None:
        return None
    users = locate(part.user_ids_, whole.user_ids_, "user")
    items = locate(part.item_ids_, whole.item_ids_, "item")
    own = np.vstack([part.user_factors_, part.item_factors_], dtype=np.float64)
    theirs = np.vstack([whole.user_factors_[users], whole.item_factors_[items]])
    return linalg.orthogonal_procrustes(own, theirs)[0]
