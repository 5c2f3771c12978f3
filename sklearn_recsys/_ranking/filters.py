"""Which items each query may be given."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.ids import encode_argument, locate
from .._data.pairs import Pattern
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


@dataclass(frozen=True)
class ItemFilter:
    # The sorted items that any query may be given, or None for all.
    allowed: np.ndarray | None = None
    # What each query must not be given.
    hidden: tuple[ItemSets, ...] = ()

    @classmethod
    def of(cls, ids: np.ndarray, items: IdsLike | None, exclude: IdsLike | None) -> "ItemFilter":
        if items is None and exclude is None:
            return cls()
        allowed = np.full(len(ids), items is None)
        for name, given in [("items", items), ("exclude", exclude)]:
            if given is not None:
                rows = locate(encode_argument(given, name).distinct, ids, "item")
                allowed[rows[rows >= 0]] = name == "items"
        return cls(np.flatnonzero(allowed))

    def hiding(self, pattern: Pattern, rows: np.ndarray) -> "ItemFilter":
        """Also keep from query q the entries of row rows[q]."""
        return replace(self, hidden=(*self.hidden, ItemSets.of(pattern, rows)))

    def __getitem__(self, queries: np.ndarray | slice) -> "ItemFilter":
        return replace(self, hidden=tuple(sets[queries] for sets in self.hidden))


def neighbor_queries(
    kind: str, asked: IdsLike | None, ids: np.ndarray
) -> tuple[np.ndarray, np.ndarray, ItemFilter]:
    """The ids whose neighbours are asked for, their positions, and what may be listed for them."""
    queries = ids if asked is None else encode_argument(asked, f"{kind}s").values
    rows = locate(queries, ids, kind)
    if (rows < 0).any():
        raise ValueError(
            f"The {kind} {queries[rows < 0][:1].tolist()[0]!r} is unknown to the model, so it "
            f"has no neighbours. The known ones are in {kind}_ids_."
        )
    itself = ItemSets(np.arange(len(rows)), np.arange(1, len(rows) + 1), rows)
    return queries, rows, ItemFilter(hidden=(itself,))
