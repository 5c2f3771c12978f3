"""Recommenders that are real scikit-learn estimators."""

from ._skwic import FuzzySKWIC

__all__ = ["FuzzySKWIC"]
__version__ = "0.1.0"
