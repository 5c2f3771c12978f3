"""Interactions from your own files, from MovieLens, or generated."""

from sklearn_recsys._io.read import read_interactions
from sklearn_recsys.datasets._generate import make_interactions
from sklearn_recsys.datasets._matrix import interactions_from_matrix
from sklearn_recsys.datasets._movielens import fetch_movielens, load_movielens

__all__ = [
    "fetch_movielens",
    "interactions_from_matrix",
    "load_movielens",
    "make_interactions",
    "read_interactions",
]
