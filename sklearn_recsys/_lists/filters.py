"""Which items each query may be given."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from .._data.caps import pattern_of
from .._data.catalogue import Catalogue
from .._data.id_arguments import read_ids
from .._data.ids import Ids, locate
from .._data.pairs import Pattern
from .._data.rules import pairs_pattern, read_pairs, refuse_other_spelling, warn_if_all_unknown
from .._data.table import IdColumns
from .._utils.messages import warn
from .._utils.typing import IdsLike, PairsLike


@dataclass(frozen=True)
class ItemSets:
    """Query q has the sorted items indices[starts[q]:stops[q]]."""

    starts: np.ndarray
    stops: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, pattern: Pattern, rows: np.ndarray) -> "ItemSets":
        """The entries of these rows. Row −1 has none."""
        starts = pattern.indptr[rows]
        return cls(starts, np.where(rows >= 0, pattern.indptr[rows + 1], starts), pattern.indices)

    def __getitem__(self, queries: np.ndarray | slice) -> "ItemSets":
        return ItemSets(self.starts[queries], self.stops[queries], self.indices)

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Every (query, item), in order."""
        counts = self.stops - self.starts
        entries = np.repeat(self.stops - np.cumsum(counts), counts) + np.arange(counts.sum())
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts), self.indices[entries]


@dataclass(frozen=True)
class Caps:
    """The most items of each group in a list. The groups of all the caps are numbered together."""

    # Items × groups. Without a cap it has no rows.
    groups: Pattern
    limits: np.ndarray
    # No list can be longer.
    longest: int
    # Of each item's groups, that which is most over its limit, or −1; and their highest limit.
    broadest: np.ndarray
    broadest_limit: int
    # Whether no item is in two groups, and all groups have the same limit.
    is_one_limit: bool

    @classmethod
    def of(cls, caps: list[tuple[Pattern, np.ndarray]], is_allowed: np.ndarray) -> "Caps":
        """From each cap's groups and their limits."""
        n_items, caps = len(is_allowed), [cap for cap in caps if len(cap[0].indices)]
        if not caps:
            nothing = Pattern(np.zeros(1, np.int64), np.empty(0, np.int32), 0)
            return cls(nothing, np.empty(0, np.int64), n_items, nothing.indices, 0, False)
        matrices = [own.matrix(np.ones(len(own.indices), bool)) for own, _ in caps]
        groups = pattern_of(sparse.hstack(matrices, "csr"))
        limits = np.concatenate([own for _, own in caps])

        def excess(labels: np.ndarray) -> np.ndarray:
            return (np.bincount(labels, minlength=len(limits)) - limits).clip(0)

        items = groups.rows()
        keys = excess(groups.indices[is_allowed[items]])[groups.indices] << 32 | groups.indices
        broadest, grouped = np.full(n_items, -1, np.int32), groups.row_counts() > 0
        broadest[grouped] = np.maximum.reduceat(keys, groups.indptr[:-1][grouped]) & 0xFFFFFFFF
        used = broadest[grouped & is_allowed]
        longest = np.count_nonzero(is_allowed) - excess(used).sum()
        highest = int(limits[used].max(initial=0))
        is_one_limit = len(items) == grouped.sum() and bool((limits[used] == highest).all())
        return cls(groups, limits, int(longest), broadest, highest, is_one_limit)

    def plus(self, cap: tuple[Pattern, np.ndarray], is_allowed: np.ndarray) -> "Caps":
        return Caps.of([(self.groups, self.limits), cap], is_allowed)


@dataclass(frozen=True)
class Quota:
    # Its items that the filters allow, sorted and as a mask.
    allowed: np.ndarray
    is_allowed: np.ndarray
    fewest: int

    @classmethod
    def of(cls, is_allowed: np.ndarray, fewest: int) -> "Quota":
        return cls(np.flatnonzero(is_allowed), is_allowed, fewest)


@dataclass(frozen=True)
class Policy:
    """The rules that `lists_under_rules` follows. A search never sees them."""

    caps: Caps
    quotas: tuple[Quota, ...] = ()
    # Each item's boost, among a query's best `pool` items.
    factors: np.ndarray | None = None
    pool: int = 0
    # The most places that a query's seen items may take.
    max_seen: int | None = None
    # Sorted items that no query may be given, beside those that the filter leaves out.
    banned: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def plain(cls, n_items: int) -> "Policy":
        return cls(Caps.of([], _every_item(n_items)))


@dataclass(frozen=True)
class ItemFilter:
    # The sorted items that any query may be given, or None for all; and their mask, if at hand.
    allowed: np.ndarray | None = None
    is_allowed: np.ndarray | None = None
    # What each query must not be given.
    hidden: tuple[ItemSets, ...] = ()
    # All that each query may be given, if that differs by query.
    candidates: ItemSets | None = None
    # Each item's group or −1, if a list may have at most `cap` items of a group.
    groups: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    n_groups: int = 0
    cap: int = 0
    policy: Policy | None = None
    # The items that each query's user has had, if the policy limits them.
    seen: ItemSets | None = None

    @classmethod
    def of(
        cls,
        ids: np.ndarray,
        only: IdsLike | None,
        exclude: IdsLike | None,
        kind: str = "item",
        name: str = "items",
    ) -> "ItemFilter":
        """The rules that hold for every query. `name` is what the caller calls `only`."""
        if only is None and exclude is None:
            return cls()
        allowed = np.arange(len(ids)) if only is None else positions_of(only, ids, kind, name)
        if exclude is not None:
            allowed = allowed[~np.isin(allowed, positions_of(exclude, ids, kind, "exclude"))]
        return cls(allowed)

    def mask(self, n_items: int) -> np.ndarray:
        """Whether any query may be given each item. It is shared, and must not be written to."""
        if self.is_allowed is not None:
            return self.is_allowed
        if self.allowed is None:
            return _every_item(n_items)
        is_allowed = np.zeros(n_items, bool)
        is_allowed[self.allowed] = True
        return is_allowed

    def within(self, allowed: np.ndarray, is_allowed: np.ndarray) -> "ItemFilter":
        """With other allowed items in place of these."""
        return replace(self, allowed=allowed, is_allowed=is_allowed)

    def narrowed(self, other: "ItemFilter", n_items: int) -> "ItemFilter":
        """Allow only the items that `other` allows too."""
        if self.allowed is None and self.policy is None:
            return replace(self, allowed=other.allowed, is_allowed=other.is_allowed)
        is_allowed, policy = self.mask(n_items) & other.mask(n_items), self.policy
        if policy is not None:
            quotas = (Quota.of(each.is_allowed & is_allowed, each.fewest) for each in policy.quotas)
            policy = replace(policy, quotas=tuple(quotas))
        return replace(self.within(np.flatnonzero(is_allowed), is_allowed), policy=policy)

    def by_user(
        self,
        users: Ids,
        item_ids: np.ndarray | Catalogue,
        columns: IdColumns,
        candidates: PairsLike | None,
        banned: PairsLike | None,
        known: np.ndarray | None = None,
    ) -> "ItemFilter":
        """Add the rules for each of `users`, whom the model need not know.

        `known` are the model's own users, if its lists are asked for by their ids.
        """
        if candidates is None and banned is None:
            return self
        items = item_ids if isinstance(item_ids, Catalogue) else Catalogue(item_ids)

        def sets(rule: PairsLike, name: str) -> ItemSets:
            pairs = read_pairs(rule, name, columns)
            pattern = pairs_pattern(pairs, name, users.distinct, items)
            everyone = name == "candidates" and users.distinct is known
            if everyone:
                _warn_of_unknown(pairs[0].distinct, users.distinct)
            if not len(pattern.indices):
                named = [] if known is None or everyone else [known, users.distinct]
                warn_if_all_unknown(pairs, name, named, items.known)
            return ItemSets.of(pattern, users.codes)

        hidden = self.hidden if banned is None else (*self.hidden, sets(banned, "exclude_pairs"))
        offered = None if candidates is None else sets(candidates, "candidates")
        return replace(self, hidden=hidden, candidates=offered)

    def hiding(self, pattern: Pattern, rows: np.ndarray) -> "ItemFilter":
        """Also keep from query q the entries of row rows[q]."""
        return replace(self, hidden=(*self.hidden, ItemSets.of(pattern, rows)))

    @property
    def limits_seen(self) -> bool:
        return self.policy is not None and self.policy.max_seen is not None

    def with_seen(self, pattern: Pattern, rows: np.ndarray, exclude: bool) -> "ItemFilter":
        """Query q's user has had the entries of row rows[q]. They are excluded, or else limited."""
        if exclude:
            return self.hiding(pattern, rows)
        return replace(self, seen=ItemSets.of(pattern, rows))

    def __getitem__(self, queries: np.ndarray | slice) -> "ItemFilter":
        return replace(
            self,
            hidden=tuple(sets[queries] for sets in self.hidden),
            candidates=self.candidates and self.candidates[queries],
            seen=self.seen and self.seen[queries],
        )

    def longest_list(self, n_items: int) -> int:
        longest = n_items if self.allowed is None else len(self.allowed)
        if self.candidates is not None:
            counts = self.candidates.stops - self.candidates.starts
            return min(longest, int(counts.max(initial=0)))
        return longest


def _every_item(n_items: int) -> np.ndarray:
    """Catalogues of nearly one size share an array, as those of visitors with unmet items do."""
    return _ones(1 << int(n_items).bit_length())[:n_items]


@lru_cache(maxsize=4)
def _ones(size: int) -> np.ndarray:
    return np.ones(size, bool)


def positions_of(given: IdsLike, ids: np.ndarray, kind: str, name: str) -> np.ndarray:
    """The sorted positions of those of the argument `name` that are among the `ids`."""
    distinct = read_ids(given, name, kind, ids).distinct
    rows = locate(distinct, ids, kind, name)
    if kind == "item" and (rows < 0).all():
        refuse_other_spelling(distinct, ids, name)
    return rows[rows >= 0].astype(np.int64)


def _warn_of_unknown(users: np.ndarray, known: np.ndarray) -> None:
    unknown = users[locate(users, known, "user", "candidates") < 0]
    if len(unknown):
        warn(
            f"{len(unknown):,} users of candidates, such as {unknown[:1].tolist()[0]!r}, are "
            "unknown to the model and get no list. To give them the fallback, name them in users."
        )


def known_queries(
    kind: str, asked: IdsLike | None, ids: np.ndarray, lack: str
) -> tuple[np.ndarray, np.ndarray]:
    """The ids that are asked about, or all, and their positions. An unknown one has no `lack`."""
    if asked is None:
        return ids, np.arange(len(ids), dtype=np.int32)
    queries = read_ids(asked, f"{kind}s", kind, ids).values
    rows = locate(queries, ids, kind)
    if (rows < 0).any():
        raise ValueError(
            f"The {kind} {queries[rows < 0][:1].tolist()[0]!r} is unknown to the model, so it "
            f"has no {lack}. The known ones are in {kind}_ids_."
        )
    return queries, rows
