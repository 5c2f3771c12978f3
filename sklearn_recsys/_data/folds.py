"""Random folds of a log's pairs."""

import numpy as np


def pair_folds(
    users: np.ndarray, items: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold, with every user's pairs spread evenly, whatever the order of the rows."""
    keys, pair_of_row = np.unique(users.astype(np.int64) << 32 | items, return_inverse=True)
    order = np.argsort(keys >> 32 << 32 | rng.permutation(len(keys)))
    # Dealing goes on from one user to the next, so the folds are of equal size too.
    folds = np.empty(len(keys), np.int64)
    folds[order] = np.arange(len(keys)) % n_folds
    return folds[pair_of_row]
