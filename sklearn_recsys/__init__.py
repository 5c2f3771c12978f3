"""Recommenders that are real scikit-learn estimators."""

from ._bayesian import BayesianMF
from ._collaborative import CollaborativeFilter
from ._content import ContentBasedRegressor
from ._popular import MostPopular
from ._skwic import FuzzySKWIC
from ._storage import load, save
from ._unwrap import recommend
from ._wals import WALS
from ._weighted import WeightedMF

__all__ = [
    "WALS",
    "BayesianMF",
    "CollaborativeFilter",
    "ContentBasedRegressor",
    "FuzzySKWIC",
    "MostPopular",
    "WeightedMF",
    "load",
    "recommend",
    "save",
]
__version__ = "0.1.0"
