"""The arrays that the hybrid's kernels read and write."""

from typing import NamedTuple

import numpy as np

from ..products import Arrays

# The columns of `Model.paths`, and those of `Model.dots`.
FIRST_HOP, MATRIX, POWER, N_MIDDLES, SHARPENS = range(5)
SPACE, IS_COSINE = range(2)
# The values of POWER, which is applied to the matrix's entries.
PLAIN, SQUARE, ROOT = range(3)
# The rows of the weights.
NEW, OWN = range(2)
# Arrays are read a block of lanes at a time, so that one compiled kernel serves every length.
BLOCK = (0,)


class Model(NamedTuple):
    matrices: tuple[Arrays, ...]
    # A path of one hop has −1 as its FIRST_HOP.
    paths: np.ndarray
    # Sets of item vectors, each with their lengths. One that only fills a place has no lanes.
    spaces: tuple[tuple[np.ndarray, np.ndarray], ...]
    dots: np.ndarray
    # For a dot that is no cosine, what the user's solved vector is multiplied by.
    filters: np.ndarray
    # Items × features.
    biases: np.ndarray
    weights: np.ndarray
    # The weighted sum of each new item's biases, and the length of the longest vector by space.
    offsets: np.ndarray
    longest: np.ndarray


class Users(NamedTuple):
    indptr: np.ndarray
    items: np.ndarray
    # Paths and dots × pairs, and own features × pairs.
    profiles: np.ndarray
    own: np.ndarray
    # By space, the users' own vectors, for the dots that are no cosines.
    solved: tuple[np.ndarray, ...]


class Search(NamedTuple):
    """Where each user's best items are looked for."""

    # The items to consider beside those that the paths reach.
    items: np.ndarray
    # Whether those are the whole catalogue, by falling offset.
    is_sorted: bool
    # Whether a source of items is given up after a round that improves little.
    is_shortlist: bool
    # By item, or empty for all.
    allowed: np.ndarray
    # Starts, stops and items.
    hidden: Arrays
    # The leading `items` are *scanned*: each gets a bound on its score. These are their
    # offsets, and by space their vectors as `round_rows` gives them.
    scanned_offsets: np.ndarray
    scanned_vectors: tuple[tuple[np.ndarray, np.ndarray], ...]


class Scratch(NamedTuple):
    """Memory for one call at a time. Between calls, `slots` and `sums` must be all zeros."""

    slots: np.ndarray
    reached: np.ndarray
    sums: np.ndarray
    # By slot.
    partial_scores: np.ndarray
    keys: np.ndarray
    # By scanned item.
    bounds: np.ndarray
    # The items that wait to be scored, and their partial scores.
    queue_items: np.ndarray
    queue_scores: np.ndarray
    # For each path, a row of the columns, the weights and the sums that `first_hop` keeps.
    middles: Arrays
    # For one user: what `walk` and `user_vectors` fill, and the features of one score.
    ends: np.ndarray
    vectors: np.ndarray
    features: np.ndarray
