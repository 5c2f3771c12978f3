"""Recommenders that are real scikit-learn estimators."""

from ._lists.rules import Rules
from ._models.bayesian import BayesianMF
from ._models.collaborative import CollaborativeFilter
from ._models.content import ContentBasedRegressor
from ._models.hybrid.estimator import HybridRecommender
from ._models.knn import ItemKNN
from ._models.popular import MostPopular
from ._models.wals import WALS
from ._models.weighted_mf import WeightedMF
from ._skwic.estimator import FuzzySKWIC
from ._storage import load, save
from ._unwrap import recommend
from ._utils.words import token_pattern

__all__ = [
    "WALS",
    "BayesianMF",
    "CollaborativeFilter",
    "ContentBasedRegressor",
    "FuzzySKWIC",
    "HybridRecommender",
    "ItemKNN",
    "MostPopular",
    "Rules",
    "WeightedMF",
    "load",
    "recommend",
    "save",
    "token_pattern",
]
__version__ = "0.2.0"
