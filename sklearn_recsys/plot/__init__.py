"""Pictures of a log, a fit, a search, a comparison, items and topics. Needs the `plot` extra."""

try:
    import matplotlib.pyplot  # noqa: F401
except ImportError as error:
    raise ImportError(
        'sklearn_recsys.plot needs the plot extra. From the source: pip install ".[plot]"'
    ) from error

from ._comparison import plot_comparison
from ._embedding import plot_embedding
from ._interactions import plot_interactions
from ._keywords import plot_keywords
from ._loss import plot_loss
from ._search import plot_search

__all__ = [
    "plot_comparison",
    "plot_embedding",
    "plot_interactions",
    "plot_keywords",
    "plot_loss",
    "plot_search",
]
