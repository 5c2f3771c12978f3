"""What a recommender is built on."""

from .fading import HalfLifeMixin
from .forgetting import ForgetMixin
from .mixins import Mixin, RecommendFromMixin
from .partial_fit import PartialFitMixin
from .reasons import ExplainListsMixin
from .recommender import BaseRecommender, Purpose, Query
from .turns import on_snapshot

__all__ = [
    "BaseRecommender",
    "ExplainListsMixin",
    "ForgetMixin",
    "HalfLifeMixin",
    "Mixin",
    "PartialFitMixin",
    "Purpose",
    "Query",
    "RecommendFromMixin",
    "on_snapshot",
]
