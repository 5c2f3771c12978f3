"""Bounds on the scores of many items at once, from vectors that are rounded to 8 bits."""

from typing import Any

import numpy as np

from ..compile import kernel
from ..helpers import routine
from ..vector import LANES, load, store, zeros
from .arrays import Model, Scratch, Search
from .score import inverse

# The items whose rounded vectors are read at once.
TILE = 4 * LANES
_TILE = (0,) * 4


@kernel
def round_rows(
    vectors: np.ndarray, lengths: np.ndarray, rows: np.ndarray, out: tuple[np.ndarray, np.ndarray]
) -> None:
    """Round these rows to 8 bits, as tiles × lanes × rows.

    The second of `out`, tiles × 2 × rows, takes each row's unit, and that over the row's length.
    """
    rounded, units = out
    for at, row in enumerate(rows):
        tile, place, largest = at // TILE, at % TILE, np.float32(1e-30)
        for lane in range(vectors.shape[1]):
            largest = max(largest, abs(vectors[row, lane]))
        unit = largest / np.float32(127)
        units[tile, 0, place], units[tile, 1, place] = unit, unit * inverse(lengths[row])
        for lane in range(vectors.shape[1]):
            rounded[tile, lane, place] = np.rint(vectors[row, lane] / unit)


@routine
def fill_bounds(model: Model, search: Search, scratch: Scratch, vectors: Any) -> None:
    """For each scanned item, a little more than its score, or −inf to leave it out.

    Their vectors are small and in a row, so this costs a fraction of looking each one up.
    """
    bounds, items, n_scanned = scratch.bounds, search.items, np.uint64(len(search.scanned_offsets))
    for at in range(n_scanned):
        slot = scratch.slots[np.uint32(items[at])]
        value, offset = scratch.partial_scores[slot], search.scanned_offsets[at]
        bounds[at] = value if slot else offset
    if len(search.allowed):
        for at in range(n_scanned):
            bounds[at] = bounds[at] if search.allowed[np.uint32(items[at])] else -np.inf
    if n_scanned < len(items):
        # Mark them as done, so that the rounds of reached items skip them.
        for at in range(n_scanned):
            scratch.partial_scores[scratch.slots[np.uint32(items[at])]] = -np.inf
    for space in range(len(model.spaces)):
        rounded, units = search.scanned_vectors[space]
        n_lanes, row = rounded.shape[1], len(model.dots) + 2 * space
        # Each lane is off by at most half a unit.
        product_error = cosine_error = np.float32(0)
        for lane in range(n_lanes):
            product_error += abs(vectors[row, lane]) / np.float32(2)
            cosine_error += abs(vectors[row + 1, lane]) / np.float32(2)
        for tile in range(len(rounded)):
            products, cosines = zeros(_TILE) + product_error, zeros(_TILE) + cosine_error
            for lane in range(np.uint64(n_lanes)):
                lanes = load(rounded, tile * n_lanes + np.int64(lane), _TILE)
                products += lanes * vectors[row, lane]
                cosines += lanes * vectors[row + 1, lane]
            products *= load(units, 2 * tile, _TILE)
            cosines *= load(units, 2 * tile + 1, _TILE)
            store(bounds, tile, load(bounds, tile, _TILE) + products + cosines)
