"""Order and repeats, planted in a generated log whose rows are in time order.

Each function returns, for every row, the row of the same user to take its item and rating from.
"""

import numpy as np


def follow_sequence(
    user: np.ndarray, place: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Sort this share of each user's rows by `place`, going round from a start of their own."""
    source, n_places = np.arange(len(user)), place.max() + 1
    rows = np.flatnonzero(rng.random(len(user)) < share)
    start = rng.integers(n_places, size=user.max() + 1)[user[rows]]
    in_sequence = np.argsort(user[rows] * n_places + (place[rows] - start) % n_places)
    source[rows[np.argsort(user[rows], kind="stable")]] = rows[in_sequence]
    return source


def repeat_earlier(user: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Let this share of the rows copy any earlier one, so that favourites grow by themselves."""
    by_user, counts = np.argsort(user, kind="stable"), np.bincount(user)
    first, own = np.repeat(counts.cumsum() - counts, counts), np.arange(len(user))
    earlier = first + (rng.random(len(user)) * (own - first)).astype(np.int64)
    copied = np.where(rng.random(len(user)) < share, earlier, own)
    while (copied != copied[copied]).any():
        copied = copied[copied]
    source = np.empty_like(own)
    source[by_user] = by_user[copied]
    return source
