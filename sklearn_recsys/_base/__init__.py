"""What a recommender is built on."""

from .mixins import Mixin, RecommendFromMixin
from .partial_fit import PartialFitMixin
from .reasons import ExplainListsMixin
from .recommender import BaseRecommender, Purpose, Query, on_snapshot

__all__ = [
    "BaseRecommender",
    "ExplainListsMixin",
    "Mixin",
    "PartialFitMixin",
    "Purpose",
    "Query",
    "RecommendFromMixin",
    "on_snapshot",
]
