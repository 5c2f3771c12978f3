"""The signals, one a file. `base.py` says what one provides."""

from .base import Signal, linked
from .content import Content
from .order import Order
from .popularity import Popularity
from .repeats import Repeats
from .taste import Taste
from .together import Together
from .trend import Trend

__all__ = ["SIGNALS", "Signal", "linked"]

SIGNALS: dict[str, type[Signal]] = {
    "popularity": Popularity,
    "taste": Taste,
    "together": Together,
    "order": Order,
    "trend": Trend,
    "repeats": Repeats,
    "content": Content,
}
