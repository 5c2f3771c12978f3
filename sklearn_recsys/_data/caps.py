"""A cap's groups and limits, from a user's Series or dict."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.typing import GroupsLike
from .ids import locate
from .pairs import Pattern
from .rules import ByItem, counts_from_zero, items_and_cells, none_known

Limit: TypeAlias = int | Mapping[Any, int] | pd.Series

_ALONE_SHARE = 0.6
_QUOTED = "'[^']*'|\"[^\"]*\""
_WRITTEN_LIST = re.compile(rf"\[((?:{_QUOTED}),?\s*)*\]")


@dataclass(frozen=True)
class Cap:
    # Each item's row of `groups`.
    rows: ByItem
    # Items × the groups that have a limit.
    groups: Pattern
    limits: np.ndarray

    @classmethod
    def read(cls, name: str, groups: GroupsLike, limit: Limit) -> Self:
        items, cells = items_and_cells(groups, name, "group", "category")
        cell_of, codes, names = _memberships(cells, name)
        limits = _limits(name, limit, names)
        capped = np.flatnonzero(limits < 2**31)
        n_items = len(items.distinct)
        entries = np.ones(len(codes), bool), (items.codes[cell_of], codes)
        matrix = sparse.csr_array(entries, (n_items, len(names)))[:, capped]
        return cls(
            ByItem(items.distinct, np.arange(n_items), counts_from_zero(groups)),
            pattern_of(matrix),
            limits[capped].astype(np.int64),
        )

    def over(self, item_ids: np.ndarray, name: str, is_whole: bool = True) -> Pattern:
        """The groups of a catalogue's items. A cap on none of a whole one must be a mistake."""
        self.rows.check_ids(item_ids, name, is_whole)
        rows = locate(self.rows.ids, item_ids, "item", name)
        if is_whole and len(rows) and (rows < 0).all():
            problem = none_known(name, "item", self.rows.ids, item_ids)
            raise ValueError(f"{problem} Its index or keys must be the item ids.")
        return self.groups.take(self.rows.spread(rows, len(item_ids), -1))[0]

    def arguments(self) -> tuple[pd.Series, dict[int, int]]:
        """What `read` would make this cap of, with numbers for the groups' names."""
        bare = np.flatnonzero(self.groups.row_counts() == 0)
        index = self.rows.index()[np.append(self.groups.rows(), bare)]
        groups = pd.Series(np.append(self.groups.indices, np.full(len(bare), np.nan)), index)
        return groups, dict(enumerate(self.limits.tolist()))


def pattern_of(matrix: sparse.csr_array) -> Pattern:
    return Pattern(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.shape[1])


def _memberships(
    cells: pd.Series | np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray, list[Hashable]]:
    """Pairs of a cell and a group's number, and the groups' names."""
    flat = pd.Series(cells).reset_index(drop=True)
    if not pd.api.types.is_string_dtype(flat):
        flat = flat.explode()
    try:
        codes, labels = pd.factorize(flat)
    except TypeError:
        raise TypeError(
            f"{name} must give each item a group or a flat list of groups, and has lists within "
            "lists. Flatten them."
        ) from None
    # Each distinct text is split only once.
    split = split_groups(labels.tolist())
    numbers: dict[Hashable, int] = {}
    groups = [numbers.setdefault(part, len(numbers)) for parts in split for part in parts]
    by_label = Pattern(np.cumsum([0, *map(len, split)]), np.array(groups, np.int32), len(numbers))
    if not len(groups):
        return np.empty(0, int), np.empty(0, int), []
    by_cell = by_label.take(codes)[0]
    return flat.index.to_numpy()[by_cell.rows()], by_cell.indices, list(numbers)


def split_groups(labels: list[Hashable]) -> list[list[Hashable]]:
    """The groups of each of a column's distinct cells, such as `Comedy|War` or `['a', 'b']`.

    A comma may be part of a name, as in "Acme, Inc.". So it divides groups only if most of the
    parts also come alone.
    """
    texts, separator = {label for label in labels if isinstance(label, str)}, "|"
    if not any("|" in text for text in texts):
        for mark in ";,":
            parts = [part for text in texts if mark in text for part in _parts(text, mark)]
            if sum(part in texts for part in parts) > _ALONE_SHARE * len(parts):
                separator = mark
    return [_parts(label, separator) if isinstance(label, str) else [label] for label in labels]


def _parts(text: str, separator: str) -> list[Hashable]:
    # As pandas writes a list or an array to a file.
    if _WRITTEN_LIST.fullmatch(text):
        return [quoted[1:-1] for quoted in re.findall(_QUOTED, text)]
    if separator not in text:
        return [text]
    return [part for part in map(str.strip, text.split(separator)) if part]


def _limits(name: str, limit: Limit, groups: list[Hashable]) -> np.ndarray:
    """For each group, with ∞ for none."""
    if not isinstance(limit, Mapping | pd.Series):
        return np.full(len(groups), _limit(f"The limit of {name}", limit))
    given = {
        group: _limit(f"The limit of {name} for the group {group!r}", number)
        for group, number in limit.items()
    }
    _check_limits_match(name, list(given), groups)
    return np.array([given.get(group, np.inf) for group in groups])


def _check_limits_match(name: str, limited: list[Hashable], groups: list[Hashable]) -> None:
    """A limit may be for a group that is absent today, but not for a misspelt one."""
    known = set(groups)
    spellings = {str(group).strip().casefold(): group for group in groups}
    absent = [group for group in limited if group not in known]
    for group in absent:
        if (meant := spellings.get(str(group).strip().casefold())) is not None:
            raise ValueError(f"{name} limits {group!r}, but the group is {meant!r}. Spell it so.")
    if groups and absent and len(absent) == len(limited):
        raise ValueError(
            f"The limits of {name} are for none of its groups: they have {absent[0]!r}, and the "
            f"groups are like {groups[0]!r}. Spell them alike."
        )


def _limit(name: str, value: float) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and value >= 0 and value == np.floor(float(value))):
        raise ValueError(f"{name} must be a whole number >= 0; got {value!r:.80}.")
    return float(value)
