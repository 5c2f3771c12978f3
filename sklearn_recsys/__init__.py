"""Recommenders that are real scikit-learn estimators."""

from ._popular import MostPopular
from ._skwic import FuzzySKWIC
from ._unwrap import recommend
from ._wals import WALS

__all__ = ["WALS", "FuzzySKWIC", "MostPopular", "recommend"]
__version__ = "0.1.0"
