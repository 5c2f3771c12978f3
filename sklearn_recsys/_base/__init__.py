"""What a recommender is built on."""

from .mixins import Mixin, RecommendFromMixin
from .recommender import BaseRecommender, Purpose, Query

__all__ = ["BaseRecommender", "Mixin", "Purpose", "Query", "RecommendFromMixin"]
