"""Lists under boosts, caps and quotas, from a search that knows only of filters.

An *offer* is each query's best items, to some depth. Lists are filled from it, and only those
that it leaves unfinished get a deeper one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from .._kernels import placing as kernels
from .._kernels.sparse import find
from .._utils.messages import warn
from .._utils.threads import spans
from .filters import ItemFilter, ItemSets, Policy
from .top_n import Lists

# The best n items for the queries at these positions. The filter has a query for each of them.
Search = Callable[[np.ndarray, int, ItemFilter], Lists]

UNMET = "A quota could not be met"
# The most items that the offers of one search may have together.
_OFFERED = 2**22
# In a call with boosts and several times so many queries, these show how deep the rest must look.
_PILOT = 128
_EVERY_ITEM, _NO_GROUPS = np.empty(0, bool), np.empty(0, np.int32)
_NOTHING_SEEN = ItemSets(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))


class _Picks(NamedTuple):
    """Lists whose order is that of the keys, then of the scores. A key is rank / factor, or ∞."""

    items: np.ndarray
    scores: np.ndarray
    keys: np.ndarray

    @classmethod
    def empty(cls, *shape: int) -> "_Picks":
        return cls(np.full(shape, -1, np.int32), np.full(shape, -np.inf), np.full(shape, np.inf))

    def ordered(self, order: np.ndarray) -> "_Picks":
        order = order + order.shape[1] * np.arange(len(order))[:, None]
        return _Picks(*(array.take(order) for array in self))


@dataclass(frozen=True)
class _Offer:
    picks: _Picks
    # Whether it has all the items that the filter allows, apart from thinning.
    is_whole: bool
    # If not 0, it is thinned: it has only so many items of each group of the broadest cap.
    most: int = 0


def lists_under_rules(
    search: Search, shape: tuple[int, int], n: int, keep: ItemFilter, thins_freely: bool = True
) -> Lists:
    """A list for each of shape[0] queries. `thins_freely` says that `keep.cap` costs it little."""
    policy = keep.policy
    if policy is None:
        return search(np.arange(shape[0]), n, keep)
    keep = replace(keep, policy=None)
    if len(policy.banned):
        starts = np.zeros(shape[0], np.int64)
        banned = ItemSets(starts, starts + len(policy.banned), policy.banned)
        keep = replace(keep, hidden=(*keep.hidden, banned))
    lists = Lists.empty(shape[0], n, shape[1], keep, policy.caps.longest)
    if not lists.items.size:
        n_unmet = shape[0] * any(quota.fewest for quota in policy.quotas)
    else:
        placer, n_unmet = _Placer(search, shape[1], keep, policy, thins_freely), 0
        pool = 4 * lists.items.shape[1] if policy.factors is None else max(policy.pool, n)
        for part in spans(shape[0], max(_OFFERED // min(pool, shape[1]), 1)):
            picks = placer.place(np.arange(part.start, part.stop), lists.items.shape[1], pool)
            lists.items[part], lists.scores[part] = picks.items, picks.scores
            n_unmet += placer.count_unmet(picks.items)
    warn_of_unmet(n_unmet, shape[0])
    return lists


def warn_of_unmet(n_unmet: int, n_lists: int) -> None:
    if n_unmet:
        warn(
            f"{UNMET} in {n_unmet:,} of the {n_lists:,} lists: too few of its items pass the "
            "filters and the caps, or the list has no places left."
        )


@dataclass(frozen=True)
class _Placer:
    search: Search
    n_items: int
    keep: ItemFilter
    policy: Policy
    thins_freely: bool

    def place(self, queries: np.ndarray, n: int, pool: int) -> _Picks:
        """A search costs about its depth, and few lists need the whole pool.

        No item below rank d has a key under d / (the largest factor). So a list whose keys are
        all within that is the same from a pool of d.
        """
        factors, allowed = self.policy.factors, self.keep.allowed
        if factors is None or len(queries) < 8 * _PILOT:
            return self._place(queries, n, pool)[0]
        largest = (factors if allowed is None else factors[allowed]).max()
        pilot = queries[:: len(queries) // _PILOT]
        needed = np.sort(self._place(pilot, n, pool)[1] * largest).clip(n, pool)
        depth = int(np.ceil(needed[(needed + np.linspace(pool, 0, len(needed))).argmin()]))
        picks, last_keys = self._place(queries, n, depth)
        if depth < pool and (again := last_keys > depth / largest).any():
            for array, deeper in zip(picks, self._place(queries[again], n, pool)[0], strict=True):
                array[again] = deeper
        return picks

    def _place(self, queries: np.ndarray, n: int, pool: int) -> tuple[_Picks, np.ndarray]:
        """The lists, and for each the largest key that had a say in it."""
        factors, depths = self.policy.factors, self._depths(n)
        if factors is None:
            first = self._offer(queries, self.keep[queries], *depths.pop(0))
        else:
            first = self._offer(queries, self.keep[queries], pool, 0)
            keys = np.arange(1, first.picks.items.shape[1] + 1) / factors[first.picks.items]
            keys[first.picks.items < 0] = np.inf
            boosted = first.picks._replace(keys=keys).ordered(keys.argsort(axis=1, kind="stable"))
            first = _Offer(boosted, first.is_whole)
            if self.keep.seen is None:
                depths = [(depth, most) for depth, most in depths if most or depth > pool]

        earned = _Picks.empty(len(queries), n)
        self._fill(earned, queries, [first], self.keep, depths, _EVERY_ITEM, n)
        if not self.policy.quotas:
            return earned, earned.keys[:, -1]
        # The quotas choose first, and prefer the items that have earned a place. The rest follow.
        picks, offers = _Picks.empty(len(queries), n), [_Offer(earned, False), first]
        for quota in self.policy.quotas:
            keep, wanted = self.keep.within(quota.allowed, quota.is_allowed), min(quota.fewest, n)
            own_depths = self._depths(wanted, is_first=False)
            self._fill(picks, queries, offers, keep, own_depths, quota.is_allowed, wanted)
        self._fill(picks, queries, [first], self.keep, depths, _EVERY_ITEM, n)
        picks = picks.ordered(np.lexsort((picks.items, -picks.scores, picks.keys)))
        return picks, np.maximum(picks.keys[:, -1], earned.keys[:, -1])

    def count_unmet(self, items: np.ndarray) -> int:
        is_unmet = np.zeros(len(items), bool)
        for quota in self.policy.quotas:
            is_unmet |= (quota.is_allowed[items] & (items >= 0)).sum(axis=1) < quota.fewest
        return int(np.count_nonzero(is_unmet))

    def _depths(self, wanted: int, is_first: bool = True) -> list[tuple[int, int]]:
        """The offers to try, each as its depth and its `most`.

        Thinning saves going through a large group that is full, but slows a deep search.
        """
        caps = self.policy.caps
        if not len(caps.limits):
            # The second is for the lists that the first has filled with seen items.
            return [(wanted, 0)] * (1 if self.keep.seen is None else 2)
        most = max(min(caps.broadest_limit, wanted), 1)
        spare = 1 if caps.is_one_limit and is_first else 3
        thinned = [(spare * wanted * 4**step, spare * most * 4**step) for step in range(3)]
        return thinned if self.thins_freely else [(4 * wanted, 0), (64 * wanted, 0), *thinned]

    def _offer(self, queries: np.ndarray, keep: ItemFilter, depth: int, most: int) -> _Offer:
        """`keep` has a query for each of `queries`."""
        caps = self.policy.caps
        if most:
            keep = replace(keep, groups=caps.broadest, n_groups=len(caps.limits), cap=most)
        longest = keep.longest_list(self.n_items)
        if not longest:
            return _Offer(_Picks.empty(len(queries), 0), True)
        found = self.search(queries, min(depth, longest), keep)
        picks = _Picks(found.items, found.scores, np.full(found.items.shape, np.inf))
        return _Offer(picks, depth >= longest, most)

    def _fill(
        self,
        picks: _Picks,
        queries: np.ndarray,
        offers: list[_Offer],
        keep: ItemFilter,
        depths: list[tuple[int, int]],
        members: np.ndarray,
        wanted: int,
    ) -> None:
        """Bring each list to `wanted` of the members, from the offers at hand and then new ones."""
        caps, max_seen = self.policy.caps, self.policy.max_seen or 0
        seen, n_seen = _NOTHING_SEEN, np.zeros(len(queries), np.int64)
        if keep.seen is not None:
            seen, (lists, places) = keep.seen[queries], np.nonzero(picks.items >= 0)
            lists = lists.astype(np.int32)
            held = find(seen.starts, seen.stops, seen.indices, lists, picks.items[lists, places])
            n_seen = np.bincount(lists[held >= 0], minlength=len(queries))
        groups, sets = (
            (caps.groups.indptr, caps.groups.indices),
            (seen.starts, seen.stops, seen.indices),
        )
        rules = groups, caps.limits, sets, max_seen, self.n_items

        def take(offer: _Offer, rows: np.ndarray) -> np.ndarray:
            thinned = caps.broadest if offer.most else _NO_GROUPS
            offered = offer.picks[:], offer.is_whole, thinned, offer.most, members, wanted
            arguments = *offered, *rules, rows, picks[:], n_seen
            return kernels.take(*arguments)

        def deeper(rows: np.ndarray, depth: int, most: int) -> _Offer:
            own = keep[queries[rows]]
            if own.seen is not None:
                # A list that can take no more seen items need not go through the rest of them.
                stops = np.where(n_seen[rows] >= max_seen, own.seen.stops, own.seen.starts)
                own = replace(own, hidden=(*own.hidden, replace(own.seen, stops=stops)))
            return self._offer(queries[rows], own, depth, most)

        for offer in offers:
            rows = take(offer, np.arange(len(queries)))
        for depth, most in _ever_deeper(depths, wanted):
            if not len(rows):
                return
            size = max(_OFFERED // min(depth, self.n_items), 1)
            parts = [rows[part] for part in spans(len(rows), size)]
            rows = np.concatenate([take(deeper(at, depth, most), at) for at in parts])


def _ever_deeper(depths: list[tuple[int, int]], wanted: int) -> Iterator[tuple[int, int]]:
    yield from depths
    yield from ((wanted * 16**step, 0) for step in count(2))
