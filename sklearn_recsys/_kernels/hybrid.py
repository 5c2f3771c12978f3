"""The hybrid's score: from a user's items to the scores of given items, and to their best ones.

A score is a weighted sum of features, which come in this order:

- for each *path*, s and √s, where s is a query of the user's items times one or two sparse
  matrices;
- for each *dot*, a product of one of the user's vectors with the item's;
- the item's biases;
- for one of the user's own items, the features of that pair.

Paths reach few of the items. Each item that one reaches gets the next *slot*, and the sums are
kept by slot, so a user costs what their paths reach and not the size of the catalogue. Slot 0
stands for all the other items.
"""

from typing import Any, NamedTuple

import numpy as np

from .compile import helper, kernel
from .products import Arrays, key_of, threshold_of
from .scores import is_worse, replace_in_heap
from .vector import LANES, dot, load, prefetch, store, zeros

# The columns of `Model.paths`, and those of `Model.dots`.
FIRST, MATRIX, POWER, N_MIDDLES, SHARPENS = range(5)
SPACE, IS_COSINE = range(2)
# The values of POWER, which is applied to the matrix's entries.
PLAIN, SQUARE, ROOT = range(3)
# The rows of the weights.
NEW, OWN = range(2)

# Where a round's items come from.
_FIRST, _REACHED, _REST = range(3)
# The items in the first round of each source. Each further round is GROWTH times as large.
FIRST_ROUND, FIRST_REACHED, FIRST_OF_REST, GROWTH = 16, 256, 128, 3
_LOWEST = np.finfo(np.float32).min
# The paths of a user with few items rank poorly, and cost little, so more of their items are tried.
FIRST_REACHED_BY_ONE = 4096
# A shortlist goes on while a round improves more than this share of the list's places.
LITTLE = 0.05
# A quick score is in float32. One that is this near a list's last, in proportion, is made exact.
ROUNDING = 1e-4
# Vectors are read a block of lanes at a time, so that one compiled kernel serves every length.
_BLOCK = (0,)
# How many items ahead their vectors are asked for.
_AHEAD = np.uint64(3)
# The items whose rounded vectors are read at once.
TILE = 4 * LANES
_TILE = (0,) * 4


class Model(NamedTuple):
    matrices: tuple[Arrays, ...]
    # A path of one hop has −1 as its FIRST matrix, and follows those that share its MATRIX.
    paths: np.ndarray
    # Two sets of item vectors, each with their lengths. One that is not in use has no lanes.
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
    queries: np.ndarray
    own: np.ndarray
    solved: np.ndarray


class Search(NamedTuple):
    """Where each user's best items are looked for."""

    # The items to consider beside those that the paths reach.
    head: np.ndarray
    # Whether `head` is all the items, in falling order of offset.
    is_sorted: bool
    # Whether a source of items is given up after a round that improves little.
    is_shortlist: bool
    # By item, or empty for all.
    allowed: np.ndarray
    # Starts, stops and items.
    hidden: Arrays
    # The offsets of the first items of `head`, which are all looked at, and by space their vectors
    # as `round_rows` gives them.
    first_offsets: np.ndarray
    first_vectors: tuple[tuple[np.ndarray, np.ndarray], ...]


class Scratch(NamedTuple):
    """Memory that one call at a time may use. `slots` and `sums` are left as zeros."""

    slots: np.ndarray
    reached: np.ndarray
    sums: np.ndarray
    # By slot.
    values: np.ndarray
    keys: np.ndarray
    # For the first items of the head.
    bounds: np.ndarray
    # Of a row's entries, and of the items that wait to be scored.
    places: np.ndarray
    waiting: np.ndarray
    # Paths × places: the three arrays that `first_hop` fills.
    middles: Arrays


@helper
def _prefetch_row(matrix: Arrays, row: Any) -> None:
    indptr, indices, data = matrix
    for block in range(indptr[row] // LANES, indptr[row + 1] // LANES + 1):
        prefetch(indices, block, _BLOCK)
        prefetch(data, block, _BLOCK)


@helper
def _slot(scratch: Scratch, n_slots: Any, item: Any) -> tuple[Any, Any]:
    """The item's slot, and the new number of slots. A branch here would often be mispredicted."""
    old = scratch.slots[np.uint32(item)]
    slot = n_slots if old == 0 else old
    scratch.slots[np.uint32(item)], scratch.reached[n_slots] = slot, item
    return slot, np.uint32(n_slots + np.uint32(old == 0))


@helper
def _reach(matrix: Arrays, row: Any, scratch: Scratch, n_slots: Any) -> Any:
    """Put the slots of a row's columns in `places`."""
    indptr, indices, _ = matrix
    start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
    for at in range(start, stop):
        scratch.places[at - start], n_slots = _slot(scratch, n_slots, indices[at])
    return n_slots


@helper
def _powered(value: Any, power: Any) -> Any:
    return value if power == PLAIN else value * value if power == SQUARE else np.sqrt(value)


@helper
def _add_row(matrix: Arrays, row: Any, weight: Any, power: Any, places: Any, sums: Any) -> None:
    indptr, _, data = matrix
    start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
    if power == PLAIN:
        for at in range(start, stop):
            sums[places[at - start]] += weight * data[at]
    else:
        for at in range(start, stop):
            sums[places[at - start]] += weight * _powered(data[at], power)


@helper
def _release(scratch: Scratch, n_slots: Any) -> None:
    for slot in range(np.uint32(1), n_slots):
        scratch.slots[scratch.reached[slot]] = 0


@helper
def first_hop(
    model: Model, path: int, users: Users, user: int, scratch: Scratch, middles: Any
) -> int:
    """Fill `middles` with where the second hop starts, with what weight, and the first hop's sum.

    They are the largest sums, of which ties go to the lower column. Returns their number.
    """
    matrix, sums, n_slots = model.matrices[model.paths[path, FIRST]], scratch.sums[0], np.uint32(1)
    for pair in range(users.indptr[user], users.indptr[user + 1]):
        if users.queries[path, pair] != 0:
            _prefetch_row(matrix, users.items[min(pair + 1, users.indptr[user + 1] - 1)])
            n_slots = _reach(matrix, users.items[pair], scratch, n_slots)
            _add_row(
                matrix, users.items[pair], users.queries[path, pair], PLAIN, scratch.places, sums
            )
    most, least, bits = model.paths[path, N_MIDDLES], 0, sums.view(np.int32)
    # Positive floats sort as their bits do.
    for slot in range(np.uint32(1), n_slots):
        scratch.keys[slot - 1] = key_of(max(bits[slot], 0), scratch.reached[slot])
    if n_slots - 1 > most:
        least = threshold_of(scratch.keys, np.uint64(n_slots - 1), most)
    count, squares = 0, 0.0
    for slot in range(np.uint32(1), n_slots):
        if scratch.keys[slot - 1] >= least and sums[slot] != 0:
            middles[0][count] = scratch.reached[slot]
            middles[1][count] = middles[2][count] = sums[slot]
            squares += np.float64(sums[slot]) ** 2
            count += 1
        sums[slot] = 0
    if model.paths[path, SHARPENS]:
        for middle in range(count):
            middles[1][middle] = np.float64(middles[2][middle]) ** 2 / squares
    _release(scratch, n_slots)
    return count


@helper
def _walk(
    model: Model, users: Users, user: int, scratch: Scratch, middles: Any, ends: np.ndarray
) -> Any:
    """Fill the sums of every path, and in `ends` its number of slots. Returns the number of all.

    The user's own items take the first slots, in order.
    """
    paths, start, stop = model.paths, users.indptr[user], users.indptr[user + 1]
    for path in range(len(paths)):
        if paths[path, FIRST] >= 0:
            of_path = middles[0][path], middles[1][path], middles[2][path]
            # Until the path is walked, `ends` has its number of middles.
            ends[path] = first_hop(model, path, users, user, scratch, of_path)
    n_slots = np.uint32(1)
    for pair in range(start, stop):
        _, n_slots = _slot(scratch, n_slots, users.items[pair])
    path = 0
    while path < len(paths):
        matrix, after = model.matrices[paths[path, MATRIX]], path + 1
        if paths[path, FIRST] >= 0:
            for middle in range(ends[path]):
                _prefetch_row(matrix, middles[0][path, min(middle + 1, ends[path] - 1)])
                row, weight = middles[0][path, middle], middles[1][path, middle]
                n_slots = _reach(matrix, row, scratch, n_slots)
                _add_row(matrix, row, weight, PLAIN, scratch.places, scratch.sums[path])
        else:
            while (
                after < len(paths)
                and paths[after, FIRST] < 0
                and paths[after, MATRIX] == paths[path, MATRIX]
            ):
                after += 1
            for pair in range(start, stop):
                _prefetch_row(matrix, users.items[min(pair + 1, stop - 1)])
                row, is_placed = users.items[pair], False
                for same in range(path, after):
                    weight, power = users.queries[same, pair], paths[same, POWER]
                    if weight != 0:
                        if not is_placed:
                            n_slots, is_placed = _reach(matrix, row, scratch, n_slots), True
                        _add_row(matrix, row, weight, power, scratch.places, scratch.sums[same])
        for done in range(path, after):
            ends[done] = n_slots
        path = after
    return n_slots


@helper
def _inverse(length: Any) -> Any:
    return np.float32(1) / max(length, np.float32(1e-6))


@helper
def _add_scaled(out: Any, row: Any, scale: Any, vectors: Any, other: Any, n_blocks: int) -> None:
    """out[row] += scale · vectors[other], over the first `n_blocks`."""
    at, other_at = row * (out.shape[1] // LANES), other * (vectors.shape[1] // LANES)
    for block in range(n_blocks):
        added = scale * load(vectors, other_at + block, _BLOCK)
        store(out, at + block, load(out, at + block, _BLOCK) + added)


@helper
def _dot(left: Any, row: Any, vectors: Any, item: Any) -> Any:
    n_blocks, total = vectors.shape[1] // LANES, zeros(_BLOCK)
    at, item_at = row * (left.shape[1] // LANES), item * n_blocks
    for block in range(n_blocks):
        total += load(left, at + block, _BLOCK) * load(vectors, item_at + block, _BLOCK)
    # The sum of the lanes.
    return dot(total, zeros(_BLOCK) + 1)


@helper
def _norm(vectors: Any, row: Any) -> Any:
    return np.sqrt(_dot(vectors, row, vectors, row))


@helper
def _user_vectors(model: Model, users: Users, user: int, out: np.ndarray) -> None:
    """A row for each dot. Then for each space, the weighted sums of its products and cosines."""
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
                weight, item = users.queries[n_paths + row, pair], users.items[pair]
                if weight != 0:
                    _add_scaled(out, row, weight * _inverse(lengths[item]), vectors, item, n_blocks)
        else:
            for lane in range(vectors.shape[1]):
                out[row, lane] = users.solved[user, lane] * model.filters[row, lane]
        weight = model.weights[NEW, 2 * n_paths + row]
        _add_scaled(out, n_dots + 2 * space + is_cosine, weight, out, row, n_blocks)


@helper
def _score(
    model: Model, users: Users, user: int, scratch: Scratch, vectors: Any, item: Any, features: Any
) -> float:
    """The exact score, whose terms are left in `features`."""
    slot, at = scratch.slots[item], 0
    for path in range(len(model.paths)):
        value = np.float64(scratch.sums[path, slot])
        features[at], features[at + 1] = value, np.sqrt(max(value, 0.0))
        at += 2
    for row in range(len(model.dots)):
        item_vectors, lengths = model.spaces[model.dots[row, SPACE]]
        scale = _inverse(lengths[item]) if model.dots[row, IS_COSINE] else np.float32(1)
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
def _quick_dots(model: Model, vectors: Any, item: Any) -> Any:
    """What all the dots add to a new item's score."""
    total = np.float32(0)
    for space in range(2):
        item_vectors, lengths = model.spaces[space]
        if item_vectors.shape[1]:
            row = len(model.dots) + 2 * space
            total += _dot(vectors, row, item_vectors, item)
            total += _dot(vectors, row + 1, item_vectors, item) * _inverse(lengths[item])
    return total


@helper
def _fill_bounds(model: Model, search: Search, scratch: Scratch, vectors: Any) -> None:
    """For each of the head's first items, a little more than its score, or −inf to leave it out.

    Their vectors are small and in a row, so this costs a fraction of looking each one up.
    """
    bounds, head, n_first = scratch.bounds, search.head, np.uint64(len(search.first_offsets))
    for at in range(n_first):
        slot = scratch.slots[np.uint32(head[at])]
        value, offset = scratch.values[slot], search.first_offsets[at]
        bounds[at] = value if slot else offset
    if len(search.allowed):
        for at in range(n_first):
            bounds[at] = bounds[at] if search.allowed[np.uint32(head[at])] else -np.inf
    if n_first < len(head):
        # The later rounds must not meet them again.
        for at in range(n_first):
            scratch.values[scratch.slots[np.uint32(head[at])]] = -np.inf
    for space in range(2):
        rounded, units = search.first_vectors[space]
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


@helper
def _partial_scores(model: Model, search: Search, scratch: Scratch, ends: Any, n_slots: Any) -> Any:
    """Add to `values` each slot's score without the dots. Returns the least and the greatest."""
    values = scratch.values
    for path in range(len(model.paths)):
        linear = np.float32(model.weights[NEW, 2 * path])
        root, sums = np.float32(model.weights[NEW, 2 * path + 1]), scratch.sums[path]
        for slot in range(np.uint64(ends[path])):
            value = sums[slot]
            values[slot] += linear * value + root * np.sqrt(value if value > 0 else np.float32(0))
    low, high = np.float32(np.inf), np.float32(-np.inf)
    for slot in range(np.uint32(1), n_slots):
        item = scratch.reached[slot]
        value = values[slot] + model.offsets[item]
        if len(search.allowed) and not search.allowed[item]:
            value = np.float32(-np.inf)
        values[slot] = value
        low, high = min(low, value if value > -np.inf else low), max(high, value)
    return low, high


@helper
def _level(values: Any, n_slots: Any, low: Any, high: Any, count: int) -> Any:
    """A level from `low` to `high` that `count` of the values reach, or up to a quarter more."""
    if count >= n_slots:
        return low
    for _ in range(16):
        middle, found = np.float32(0.5) * (low + high), 0
        for slot in range(np.uint64(n_slots)):
            found += values[slot] >= middle
        if found < count:
            high = middle
            continue
        low = middle
        if 4 * found < 5 * count:
            break
    return low


@helper
def _queue_own(users: Users, user: int, search: Search, scratch: Scratch, n_slots: Any) -> Any:
    """Queue the own items, which have other weights. Returns their number and that of the slots.

    `values` becomes −inf for those and for hidden items, and 0 for the rest.
    """
    values, (starts, stops, hidden) = scratch.values, search.hidden
    for at in range(starts[user], stops[user]):
        _, n_slots = _slot(scratch, n_slots, hidden[at])
    for slot in range(n_slots):
        values[slot] = 0
    values[0] = -np.inf
    for at in range(starts[user], stops[user]):
        values[scratch.slots[hidden[at]]] = -np.inf
    n_queued = np.uint64(0)
    for slot in range(1, 1 + users.indptr[user + 1] - users.indptr[user]):
        item = scratch.reached[slot]
        if values[slot] == 0 and (not len(search.allowed) or search.allowed[item]):
            n_queued = _queue(scratch, n_queued, item, np.inf)
        values[slot] = -np.inf
    return n_queued, n_slots


@helper
def _queue(scratch: Scratch, n_queued: Any, item: Any, partial_score: Any) -> Any:
    scratch.places[n_queued], scratch.waiting[n_queued] = item, partial_score
    return n_queued + np.uint64(1)


@helper
def _select(
    model: Model,
    users: Users,
    user: int,
    search: Search,
    scratch: Scratch,
    n_slots: Any,
    work: Any,
    best: Any,
) -> Any:
    """Fill the user's heap in `best`. Returns the new number of slots.

    Each round queues items, the most promising first, and scores those that may still be listed.
    First come the head's first items, by their `bounds`; then the others that the paths reached, by
    their scores without the dots; and then the rest of the head.
    """
    vectors, ends, features = work
    scores, items = best
    values, queue, head, allowed = scratch.values, scratch.places, search.head, search.allowed
    first_offsets = search.first_offsets
    n_queued, n_slots = _queue_own(users, user, search, scratch, n_slots)
    low, high = _partial_scores(model, search, scratch, ends, n_slots)

    # A dot is at most the product of two lengths, so the dots add at most slope · the item's length
    # in the first space + rest. The rows are that space's products and cosines, then the second's.
    row = len(model.dots)
    slope, rest = _norm(vectors, row), _norm(vectors, row + 1)
    rest += _norm(vectors, row + 2) * model.longest[1] + _norm(vectors, row + 3)
    most = slope * model.longest[0] + rest
    item_vectors, lengths = model.spaces[0]
    n_blocks, n_first = item_vectors.shape[1] // LANES, len(search.first_offsets)
    margin = ROUNDING * (most + (max(abs(low), abs(high)) if low <= high else 0))

    _fill_bounds(model, search, scratch, vectors)
    source, size = _FIRST if n_first else _REACHED, max(FIRST_ROUND, items.shape[1])
    ceiling, position = np.float32(np.inf), n_first
    is_last: Any
    while True:
        needed = scores[user, 0] - margin - ROUNDING * abs(scores[user, 0])
        if source == _FIRST:
            is_last, level = ceiling < np.inf, np.float32(max(needed, _LOWEST))
            if not is_last:
                least, greatest = min(low, first_offsets[-1]), max(high, first_offsets[0])
                level = _level(scratch.bounds, n_first, least - most, greatest + most, size)
            for at in range(np.uint64(n_first)):
                if scratch.bounds[at] >= level and scratch.bounds[at] < ceiling:
                    n_queued = _queue(scratch, n_queued, head[at], np.inf)
            ceiling = level
        elif source == _REACHED:
            level = _level(values, n_slots, low, min(high, ceiling), size)
            level = max(level, np.float32(needed - most))
            for slot in range(np.uint32(1), n_slots):
                if values[slot] >= level and values[slot] < ceiling:
                    n_queued = _queue(scratch, n_queued, scratch.reached[slot], values[slot])
            is_last, ceiling = level <= max(low, np.float32(needed - most)), level
        else:
            while position < len(head) and n_queued < size:
                item = np.uint32(head[position])
                position += 1
                if search.is_sorted and model.offsets[item] + most < needed:
                    position = len(head)
                elif not scratch.slots[item] and (not len(allowed) or allowed[item]):
                    n_queued = _queue(scratch, n_queued, item, model.offsets[item])
            is_last = position == len(head)

        n_hopeful = np.uint64(0)
        for at in range(n_queued):
            if scratch.waiting[at] + slope * lengths[queue[at]] + rest >= needed:
                n_hopeful = _queue(scratch, n_hopeful, queue[at], scratch.waiting[at])
        n_queued, n_improved = np.uint64(0), 0
        for at in range(n_hopeful):
            if at + _AHEAD < n_hopeful:
                for block in range(n_blocks):
                    prefetch(item_vectors, queue[at + _AHEAD] * n_blocks + block, _BLOCK)
            item, partial_score = queue[at], scratch.waiting[at]
            if (
                partial_score == np.inf
                or partial_score + _quick_dots(model, vectors, item) >= needed
            ):
                score = _score(model, users, user, scratch, vectors, item, features)
                if is_worse(scores[user, 0], items[user, 0], score, item):
                    replace_in_heap(scores, items, user, scores.shape[1], 0, score, item)
                    needed = scores[user, 0] - margin - ROUNDING * abs(scores[user, 0])
                    n_improved += 1

        if source != _FIRST and search.is_shortlist and items[user, 0] >= 0:
            is_last |= n_improved <= LITTLE * items.shape[1]
        if not is_last:
            size *= GROWTH
        elif source == _FIRST and n_first < len(head):
            n_own = max(users.indptr[user + 1] - users.indptr[user], 1)
            size = max(FIRST_REACHED, FIRST_REACHED_BY_ONE // n_own, size)
            source, ceiling = _REACHED, np.float32(np.inf)
        elif source == _REACHED:
            source, size = _REST, max(FIRST_OF_REST, items.shape[1])
        else:
            return n_slots


@kernel
def score_users(
    model: Model,
    users: Users,
    search: Search,
    scratch: Scratch,
    best: tuple[np.ndarray, np.ndarray],
    given: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """Find each user's `best` (scores, items), as heaps, and score their `given` (indptr, items).

    `out` has a row for every place of `best`, and then one for every given item. Its first column
    takes the score and the others, if it has any, the features.
    """
    n_paths, (n_users, n_best) = len(model.paths), best[1].shape
    middles, ends = scratch.middles, np.zeros(n_paths, np.int64)
    vectors = np.empty((len(model.dots) + 4, model.filters.shape[1]), np.float32)
    features = np.empty(model.weights.shape[1])
    for user in range(n_users):
        n_slots = _walk(model, users, user, scratch, middles, ends)
        _user_vectors(model, users, user, vectors)
        if n_best:
            work = vectors, ends, features
            n_slots = _select(model, users, user, search, scratch, n_slots, work, best)
        for place in range(n_best + given[0][user + 1] - given[0][user]):
            if place < n_best:
                item, row = best[1][user, place], user * n_best + place
            else:
                at = given[0][user] + place - n_best
                item, row = given[1][at], n_users * n_best + at
            if item >= 0:
                out[row, 0] = _score(model, users, user, scratch, vectors, item, features)
                for column in range(1, out.shape[1]):
                    out[row, column] = features[column - 1]
        for path in range(n_paths):
            sums = scratch.sums[path]
            for slot in range(np.uint64(ends[path])):
                sums[slot] = 0
        _release(scratch, n_slots)


@kernel
def share_paths(
    model: Model,
    users: Users,
    scratch: Scratch,
    given: tuple[np.ndarray, np.ndarray],
    factors: np.ndarray,
    groups: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add what each of a user's items gives to factors[cell, path] · s, in row groups[path].

    A user's `given` items are distinct. Their stretch of `out` is their items × the given ones.
    """
    middles = scratch.middles[0][0], scratch.middles[1][0], scratch.middles[2][0]
    marks, filled = scratch.slots, 0
    for user in range(len(users.indptr) - 1):
        start, stop = users.indptr[user], users.indptr[user + 1]
        first_cell, n_cells = given[0][user], given[0][user + 1] - given[0][user]
        for path in range(len(model.paths)):
            shares = out[groups[path], filled:]
            rows, weights = users.items[start:stop], users.queries[path, start:stop]
            gains, has_two_hops = shares, model.paths[path, FIRST] >= 0
            if has_two_hops:
                count = first_hop(model, path, users, user, scratch, middles)
                rows = middles[0][:count].astype(np.int32)
                weights = middles[1][:count] / middles[2][:count]
                gains = np.zeros(count * n_cells)
            for cell in range(n_cells):
                marks[given[1][first_cell + cell]] = cell + 1
            indptr, indices, data = model.matrices[model.paths[path, MATRIX]]
            for number, row in enumerate(rows):
                if weights[number] != 0:
                    for at in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                        if marks[np.uint32(indices[at])]:
                            cell = marks[indices[at]] - 1
                            gain = weights[number] * _powered(data[at], model.paths[path, POWER])
                            gains[number * n_cells + cell] += (
                                gain * factors[first_cell + cell, path]
                            )
            for cell in range(n_cells):
                marks[given[1][first_cell + cell]] = 0
            if has_two_hops:
                first = model.matrices[model.paths[path, FIRST]]
                query = users.items[start:stop], users.queries[path, start:stop]
                _share_middles(first, query, rows, gains, n_cells, marks, shares)
        filled += (stop - start) * n_cells


@helper
def _share_middles(
    first: Arrays, query: Any, middles: Any, gains: Any, n_cells: int, marks: Any, shares: Any
) -> None:
    """Pass each middle's gains back to the items whose first hop reached it."""
    for number in range(len(middles)):
        marks[middles[number]] = number + 1
    (indptr, indices, data), (items, weights) = first, query
    for pair in range(len(items)):
        item, weight = items[pair], weights[pair]
        if weight != 0:
            for at in range(np.uint64(indptr[item]), np.uint64(indptr[item + 1])):
                if marks[np.uint32(indices[at])]:
                    number = marks[indices[at]] - 1
                    for cell in range(n_cells):
                        gain = gains[number * n_cells + cell]
                        shares[pair * n_cells + cell] += weight * data[at] * gain
    for number in range(len(middles)):
        marks[middles[number]] = 0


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
        units[tile, 0, place], units[tile, 1, place] = unit, unit * _inverse(lengths[row])
        for lane in range(vectors.shape[1]):
            rounded[tile, lane, place] = np.rint(vectors[row, lane] / unit)
