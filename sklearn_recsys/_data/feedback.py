"""Whether a log's values are ratings or counts."""

import numpy as np


def are_ratings(y: np.ndarray, weights: np.ndarray | None = None, *, named: bool = False) -> bool:
    """Ratings spread over a short scale. Counts pile up at the bottom, and trail off.

    `named` says that the column's name is that of ratings.
    """
    levels, codes = np.unique(y, return_inverse=True)
    sizes = np.bincount(codes, weights)
    low, high, mean = levels[0], levels[-1], np.average(levels, weights=sizes)
    short = len(levels) > 2 and max(-low, high) <= 100
    piled = mean - low < 0.3 * (high - low) or (high > 1 and levels[sizes.argmax()] == 1)
    piled = piled and not (named and high <= 10)
    # A scale that goes below 0 is symmetric; orders with a few returns are not.
    returns = 0 < -low < high / 1.5
    return bool(short and not piled and not returns)
