"""A user's vectors, and the score of one item."""

from typing import Any

import numpy as np

from ..helpers import helper, routine
from ..vector import LANES, dot, load, store, zeros
from .arrays import BLOCK, IS_COSINE, NEW, OWN, SPACE, Model, Scratch, Users


@helper
def inverse(length: Any) -> Any:
    return np.float32(1) / max(length, np.float32(1e-6))


@helper
def _add_scaled(out: Any, row: Any, scale: Any, vectors: Any, other: Any, n_blocks: int) -> None:
    """out[row] += scale · vectors[other], over the first `n_blocks`."""
    at, other_at = row * (out.shape[1] // LANES), other * (vectors.shape[1] // LANES)
    for block in range(n_blocks):
        added = scale * load(vectors, other_at + block, BLOCK)
        store(out, at + block, load(out, at + block, BLOCK) + added)


@helper
def _dot(left: Any, row: Any, vectors: Any, item: Any) -> Any:
    n_blocks, total = vectors.shape[1] // LANES, zeros(BLOCK)
    at, item_at = row * (left.shape[1] // LANES), item * n_blocks
    for block in range(n_blocks):
        total += load(left, at + block, BLOCK) * load(vectors, item_at + block, BLOCK)
    # The sum of the lanes.
    return dot(total, zeros(BLOCK) + 1)


@helper
def norm(vectors: Any, row: Any) -> Any:
    return np.sqrt(_dot(vectors, row, vectors, np.int32(row)))


@routine
def user_vectors(model: Model, users: Users, user: int, out: np.ndarray) -> None:
    """Fill `out` with the user's vector for each dot, a row each.

    Then each space gets two rows: the weighted sum of its vectors for products, and for cosines.
    """
    n_paths, n_dots = len(model.paths), len(model.dots)
    for row in range(len(out)):
        for lane in range(out.shape[1]):
            out[row, lane] = 0
    for row in range(n_dots):
        space, is_cosine = model.dots[row, SPACE], model.dots[row, IS_COSINE]
        vectors, lengths = model.spaces[space]
        n_blocks = vectors.shape[1] // LANES
        if is_cosine:
            for pair in range(users.indptr[user], users.indptr[user + 1]):
                weight, item = users.profiles[n_paths + row, pair], users.items[pair]
                if weight != 0:
                    _add_scaled(out, row, weight * inverse(lengths[item]), vectors, item, n_blocks)
        else:
            for lane in range(vectors.shape[1]):
                out[row, lane] = users.solved[space][user, lane] * model.filters[row, lane]
        weight = np.float32(model.weights[NEW, 2 * n_paths + row])
        _add_scaled(out, n_dots + 2 * space + is_cosine, weight, out, np.int32(row), n_blocks)


@routine
def exact_score(model: Model, users: Users, user: int, scratch: Scratch, item: Any) -> float:
    """The exact score, whose terms are left in `scratch.features`."""
    vectors, features, slot, at = scratch.vectors, scratch.features, scratch.slots[item], 0
    for path in range(len(model.paths)):
        value = np.float64(scratch.sums[path, slot])
        features[at], features[at + 1] = value, np.sqrt(max(value, 0.0))
        at += 2
    for row in range(len(model.dots)):
        item_vectors, lengths = model.spaces[model.dots[row, SPACE]]
        scale = inverse(lengths[item]) if model.dots[row, IS_COSINE] else np.float32(1)
        features[at] = np.float64(scale) * _dot(vectors, row, item_vectors, item)
        at += 1
    for column in range(model.biases.shape[1]):
        features[at] = model.biases[item, column]
        at += 1
    pair = users.indptr[user] + slot - 1
    is_own = slot > 0 and pair < users.indptr[user + 1]
    for row in range(len(users.own)):
        features[at] = users.own[row, pair] if is_own else 0.0
        at += 1
    total, weights = 0.0, model.weights[OWN if is_own else NEW]
    for feature in range(at):
        total += weights[feature] * features[feature]
    return total


@helper
def quick_dots(model: Model, vectors: Any, item: Any) -> Any:
    """What all the dots add to a new item's score."""
    total = np.float32(0)
    for space in range(len(model.spaces)):
        item_vectors, lengths = model.spaces[space]
        if item_vectors.shape[1]:
            row = len(model.dots) + 2 * space
            total += _dot(vectors, row, item_vectors, item)
            total += _dot(vectors, row + 1, item_vectors, item) * inverse(lengths[item])
    return total
