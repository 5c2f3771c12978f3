"""Each user's best items, found without scoring all of them.

Items come from three sources in turn: the scanned ones, by their bounds; the others that the paths
reached, by their *partial scores*, which lack the dots; and the rest, by their offsets. Each round
queues the most promising of a source, and scores those that may still be listed.
"""

from typing import Any

import numpy as np

from ..compile import kernel
from ..helpers import helper, routine
from ..references import by_reference
from ..scores import is_worse, level_of, replace_in_heap
from ..vector import LANES, prefetch
from .arrays import BLOCK, NEW, Model, Scratch, Search, Users
from .paths import release, take_slot, walk
from .scan import fill_bounds
from .score import exact_score, norm, quick_dots, user_vectors

_SCANNED, _REACHED, _REST = range(3)
# The size of each source's opening round. Each further round is GROWTH times as large.
SCANNED_ROUND, REACHED_ROUND, REST_ROUND, GROWTH = 16, 256, 128, 3
# The paths of a user with few items rank poorly, and cost little. So the opening rounds of the
# last two sources are at least this over the user's number of items.
SHORT_HISTORY_ROUND = 4096
# A shortlist goes on while a round improves more than this share of the list's places.
MIN_IMPROVED_SHARE = 0.05
# A quick score is in float32. One that is this near a list's last, in proportion, is made exact.
ROUNDING = 1e-4
# Up to this many given items are each searched for in the rows that a user's paths reach.
FEW_CELLS = 8
_LOWEST = np.finfo(np.float32).min
# How many items ahead their vectors are asked for.
_AHEAD = np.uint64(8)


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
    model, users = by_reference(model), by_reference(users)
    search, scratch = by_reference(search), by_reference(scratch)
    n_users, n_best = best[1].shape
    for user in range(n_users):
        cells = given[1][given[0][user] : given[0][user + 1]]
        needs_all = n_best > 0 or len(cells) > FEW_CELLS
        n_slots = walk(model, users, user, scratch, cells[: 0 if needs_all else len(cells)])
        user_vectors(model, users, user, scratch.vectors)
        if n_best:
            n_slots = _select(model, users, user, search, scratch, n_slots, best)
        for place in range(n_best + len(cells)):
            if place < n_best:
                item, row = best[1][user, place], user * n_best + place
            else:
                cell = place - n_best
                item, row = cells[cell], n_users * n_best + given[0][user] + cell
            if item >= 0:
                out[row, 0] = exact_score(model, users, user, scratch, item)
                for column in range(1, out.shape[1]):
                    out[row, column] = scratch.features[column - 1]
        for path in range(len(model.paths)):
            sums = scratch.sums[path]
            for slot in range(np.uint64(scratch.ends[path])):
                sums[slot] = 0
        release(scratch, n_slots)


@routine
def _select(
    model: Model,
    users: Users,
    user: int,
    search: Search,
    scratch: Scratch,
    n_slots: Any,
    best: Any,
) -> Any:
    """Fill the user's heap in `best`. Returns the new number of slots."""
    vectors, (scores, items) = scratch.vectors, best
    values, pool, offsets = scratch.partial_scores, search.items, search.scanned_offsets
    n_scanned, n_best = len(offsets), items.shape[1]
    n_queued, n_slots = _queue_own(users, user, search, scratch, n_slots)
    low, high = _fill_partial_scores(model, search, scratch, n_slots)
    fill_bounds(model, search, scratch, vectors)

    # A dot is at most the product of two lengths, so the dots add at most slope · the item's length
    # in the first space + other_dots. `user_vectors` gives the order of the rows.
    row = len(model.dots)
    slope, other_dots = norm(vectors, row), norm(vectors, row + 1)
    for space in range(1, len(model.spaces)):
        row += 2
        other_dots += norm(vectors, row) * model.longest[space] + norm(vectors, row + 1)
    max_dots = slope * model.longest[0] + other_dots
    margin = ROUNDING * (max_dots + (max(abs(low), abs(high)) if low <= high else 0))

    source, size = _SCANNED if n_scanned else _REACHED, max(SCANNED_ROUND, n_best)
    # A round queues the items from `level` up to `ceiling`, which is the last round's level.
    ceiling, position = np.float32(np.inf), n_scanned
    least_round = SHORT_HISTORY_ROUND // max(users.indptr[user + 1] - users.indptr[user], 1)
    is_last: Any
    while True:
        needed = _needed(scores, user, margin)
        if source == _SCANNED:
            # Two rounds: the best few raise the bar, and then come all whose bounds reach it.
            is_last, level = ceiling < np.inf, np.float32(max(needed, _LOWEST))
            if not is_last:
                least, greatest = min(low, offsets[-1]), max(high, offsets[0])
                level = level_of(
                    scratch.bounds, n_scanned, least - max_dots, greatest + max_dots, size
                )
            for at in range(np.uint64(n_scanned)):
                if scratch.bounds[at] >= level and scratch.bounds[at] < ceiling:
                    n_queued = _queue(scratch, n_queued, pool[at], np.inf, True)
            ceiling = level
        elif source == _REACHED:
            level = level_of(values, np.int64(n_slots), low, min(high, ceiling), size)
            level = max(level, np.float32(needed - max_dots))
            for slot in range(np.uint32(1), n_slots):
                joins = (values[slot] >= level) & (values[slot] < ceiling)
                n_queued = _queue(scratch, n_queued, scratch.reached[slot], values[slot], joins)
            is_last, ceiling = level <= max(low, np.float32(needed - max_dots)), level
        else:
            n_queued, position = _queue_rest(
                model, search, scratch, position, size, needed - max_dots
            )
            is_last = position == len(pool)

        n_queued = _keep_hopeful(scratch, n_queued, slope, model.spaces[0][1], needed - other_dots)
        n_improved = _score_queue(model, users, user, scratch, n_queued, margin, best)
        n_queued = np.uint64(0)

        if source != _SCANNED and search.is_shortlist and items[user, 0] >= 0:
            is_last |= n_improved <= MIN_IMPROVED_SHARE * n_best
        if not is_last:
            size *= GROWTH
        elif source == _SCANNED and n_scanned < len(pool):
            size = max(REACHED_ROUND, least_round, size)
            source, ceiling = _REACHED, np.float32(np.inf)
        elif source == _REACHED:
            source, size = _REST, max(REST_ROUND, least_round, n_best)
        else:
            return n_slots


@helper
def _needed(scores: Any, user: int, margin: Any) -> Any:
    """The least quick score with which an item may enter the list, whose last is at place 0."""
    return scores[user, 0] - margin - ROUNDING * abs(scores[user, 0])


@routine
def _fill_partial_scores(model: Model, search: Search, scratch: Scratch, n_slots: Any) -> Any:
    """Set each slot's score without the dots. Returns the least and the greatest."""
    values = scratch.partial_scores
    for path in range(len(model.paths)):
        linear = np.float32(model.weights[NEW, 2 * path])
        root, sums = np.float32(model.weights[NEW, 2 * path + 1]), scratch.sums[path]
        for slot in range(np.uint64(scratch.ends[path])):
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
def _queue(scratch: Scratch, n_queued: Any, item: Any, partial_score: Any, joins: Any) -> Any:
    """With a partial score of infinity, the item is sure to get an exact one.

    Where many items join and many do not, a branch on `joins` would often be mispredicted.
    """
    scratch.queue_items[n_queued], scratch.queue_scores[n_queued] = item, partial_score
    return n_queued + np.uint64(joins)


@routine
def _queue_own(users: Users, user: int, search: Search, scratch: Scratch, n_slots: Any) -> Any:
    """Queue the own items, which have other weights. Returns their number and that of the slots.

    The partial score becomes −inf for those and for hidden items, and 0 for the rest.
    """
    values, (starts, stops, hidden) = scratch.partial_scores, search.hidden
    for at in range(starts[user], stops[user]):
        _, n_slots = take_slot(scratch, n_slots, hidden[at])
    for slot in range(n_slots):
        values[slot] = 0
    values[0] = -np.inf
    for at in range(starts[user], stops[user]):
        values[scratch.slots[hidden[at]]] = -np.inf
    n_queued = np.uint64(0)
    for slot in range(1, 1 + users.indptr[user + 1] - users.indptr[user]):
        item = scratch.reached[slot]
        if values[slot] == 0 and (not len(search.allowed) or search.allowed[item]):
            n_queued = _queue(scratch, n_queued, item, np.inf, True)
        values[slot] = -np.inf
    return n_queued, n_slots


@routine
def _queue_rest(
    model: Model, search: Search, scratch: Scratch, position: Any, size: int, least_offset: Any
) -> Any:
    """Queue the next items that no path reached. Returns their number and the new position."""
    pool, allowed, n_queued = search.items, search.allowed, np.uint64(0)
    while position < len(pool) and n_queued < size:
        item = np.uint32(pool[position])
        position += 1
        if search.is_sorted and model.offsets[item] < least_offset:
            position = len(pool)
        elif not len(allowed) or allowed[item]:
            is_unreached = scratch.slots[item] == 0
            n_queued = _queue(scratch, n_queued, item, model.offsets[item], is_unreached)
    return n_queued, position


@routine
def _keep_hopeful(scratch: Scratch, n_queued: Any, slope: Any, lengths: Any, least: Any) -> Any:
    """Drop the items that miss `least` even with the largest dot that their lengths allow."""
    n_kept = np.uint64(0)
    for at in range(n_queued):
        item, partial_score = scratch.queue_items[at], scratch.queue_scores[at]
        is_hopeful = partial_score + slope * lengths[item] >= least
        n_kept = _queue(scratch, n_kept, item, partial_score, is_hopeful)
    return n_kept


@routine
def _score_queue(
    model: Model,
    users: Users,
    user: int,
    scratch: Scratch,
    n_queued: Any,
    margin: Any,
    best: Any,
) -> int:
    """Offer the queued items to the user's heap. Returns how many it took."""
    vectors, (scores, items) = scratch.vectors, best
    queue, item_vectors = scratch.queue_items, model.spaces[0][0]
    n_blocks, needed, n_taken = item_vectors.shape[1] // LANES, _needed(scores, user, margin), 0
    for at in range(n_queued):
        if at + _AHEAD < n_queued:
            for block in range(n_blocks):
                prefetch(item_vectors, queue[at + _AHEAD] * n_blocks + block, BLOCK)
        # As in the lists, since another type would have the helpers compiled twice.
        item: Any = np.int32(queue[at])
        partial_score = scratch.queue_scores[at]
        if partial_score == np.inf or partial_score + quick_dots(model, vectors, item) >= needed:
            score = exact_score(model, users, user, scratch, item)
            if is_worse(scores[user, 0], items[user, 0], score, item):
                replace_in_heap(scores, items, user, scores.shape[1], 0, score, item)
                needed = _needed(scores, user, margin)
                n_taken += 1
    return n_taken
