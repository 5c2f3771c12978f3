"""Which items each query may be given."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._data.id_arguments import read_ids
from .._data.ids import Ids, locate
from .._data.pairs import Pattern
from .._data.rules import pairs_pattern, read_groups, read_pairs, warn_if_all_unknown
from .._data.table import IdColumns
from .._utils.messages import warn
from .._utils.params import check_number
from .._utils.typing import IdsLike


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
class ItemFilter:
    # The sorted items that any query may be given, or None for all.
    allowed: np.ndarray | None = None
    # What each query must not be given.
    hidden: tuple[ItemSets, ...] = ()
    # All that each query may be given, if that differs by query.
    candidates: ItemSets | None = None
    # Each item's group or −1, if a list may have at most `cap` items of a group.
    groups: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    n_groups: int = 0
    cap: int = 0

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

        def known(given: IdsLike, argument: str) -> np.ndarray:
            rows = locate(read_ids(given, argument, kind, ids).distinct, ids, kind, argument)
            return rows[rows >= 0].astype(np.int64)

        allowed = np.arange(len(ids)) if only is None else known(only, name)
        if exclude is not None:
            allowed = allowed[~np.isin(allowed, known(exclude, "exclude"))]
        return cls(allowed)

    def capped(self, item_ids: np.ndarray, groups: Any, max_per_group: int | None) -> "ItemFilter":
        if (groups is None) != (max_per_group is None):
            raise ValueError("groups and max_per_group work together. Pass both, or neither.")
        if max_per_group is None:
            return self
        check_number("max_per_group", max_per_group, minimum=1, integer=True)
        numbered, cap = read_groups(groups, item_ids), int(min(max_per_group, len(item_ids)))
        return replace(self, groups=numbered, n_groups=int(numbered.max()) + 1, cap=cap)

    def by_user(
        self,
        users: Ids,
        item_ids: np.ndarray,
        columns: IdColumns,
        candidates: Any,
        banned: Any,
        known: np.ndarray | None = None,
    ) -> "ItemFilter":
        """Add the rules for each of `users`, whom the model need not know.

        `known` are the model's own users, if its lists are asked for by their ids.
        """
        if candidates is None and banned is None:
            return self

        def sets(rule: Any, name: str) -> ItemSets:
            pairs = read_pairs(rule, name, columns)
            pattern = pairs_pattern(pairs, name, users.distinct, item_ids)
            everyone = name == "candidates" and users.distinct is known
            if everyone:
                _warn_of_unknown(pairs[0].distinct, users.distinct)
            if not len(pattern.indices):
                named = [] if known is None or everyone else [known, users.distinct]
                warn_if_all_unknown(pairs, name, named, item_ids)
            return ItemSets.of(pattern, users.codes)

        hidden = self.hidden if banned is None else (*self.hidden, sets(banned, "exclude_pairs"))
        offered = None if candidates is None else sets(candidates, "candidates")
        return replace(self, hidden=hidden, candidates=offered)

    def hiding(self, pattern: Pattern, rows: np.ndarray) -> "ItemFilter":
        """Also keep from query q the entries of row rows[q]."""
        return replace(self, hidden=(*self.hidden, ItemSets.of(pattern, rows)))

    def __getitem__(self, queries: np.ndarray | slice) -> "ItemFilter":
        hidden = tuple(sets[queries] for sets in self.hidden)
        return replace(self, hidden=hidden, candidates=self.candidates and self.candidates[queries])

    def longest_list(self, n_items: int) -> int:
        longest = n_items if self.allowed is None else len(self.allowed)
        if self.candidates is not None:
            counts = self.candidates.stops - self.candidates.starts
            return min(longest, int(counts.max(initial=0)))
        if self.cap:
            sizes = np.bincount(1 + self.groups[... if self.allowed is None else self.allowed])
            return longest - int((sizes[1:] - self.cap).clip(0).sum())
        return longest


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


def neighbor_queries(
    kind: str,
    asked: IdsLike | None,
    ids: np.ndarray,
    among: IdsLike | None = None,
    exclude: IdsLike | None = None,
) -> tuple[np.ndarray, np.ndarray, ItemFilter]:
    """The ids whose neighbours are asked for, their positions, and what may be listed for them."""
    queries, rows = known_queries(kind, asked, ids, "neighbours")
    itself = ItemSets(np.arange(len(rows)), np.arange(1, len(rows) + 1), rows)
    keep = ItemFilter.of(ids, among, exclude, kind, "among")
    return queries, rows, replace(keep, hidden=(itself,))
