"""A shop's rules for its lists, from users' frames, dicts and Series to positions."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .ids import Ids, encode_argument, is_collection, locate
from .pairs import Pattern
from .table import IdColumns, Table


def read_pairs(rule: Any, name: str, columns: IdColumns) -> tuple[Ids, Ids]:
    """The users and the items of a table of pairs, or of a mapping from user to items."""
    labels = f"{name} (users)", f"{name} (items)"
    if isinstance(rule, Mapping | pd.Series):
        keys, values = (rule.index, rule) if isinstance(rule, pd.Series) else (rule, rule.values())
        each = [_as_sized(items) for items in values]
        users = encode_argument(list(keys), labels[0])
        users = Ids(users.distinct, np.repeat(users.codes, [len(items) for items in each]))
        if len({getattr(items, "dtype", None) for items in each}) == 1 and all(
            isinstance(items, np.ndarray) for items in each
        ):
            return users, encode_argument(np.concatenate(each), labels[1])
        return users, encode_argument(chain.from_iterable(each), labels[1])
    try:
        table = Table(list(rule) if isinstance(rule, set | frozenset) else rule)
        user, item = columns.find(table, "the model") if table.n_columns else (None, None)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a frame of (user, item) or a dict of user to items. For one list that "
            f"holds for every user, use items= or exclude=. Read as X would be: {error}"
        ) from None
    if user is None or item is None:
        return encode_argument([], name), encode_argument([], name)
    return (
        encode_argument(table.column(user), labels[0]),
        encode_argument(table.column(item), labels[1]),
    )


def _as_sized(items: Any) -> Any:
    if isinstance(items, list | tuple | np.ndarray):
        return items
    if isinstance(items, Mapping):
        return encode_argument(items, "a user's items").values
    return list(items) if is_collection(items) else [items]


def pairs_pattern(
    pairs: tuple[Ids, Ids], name: str, user_ids: np.ndarray, item_ids: np.ndarray
) -> Pattern:
    """The pairs whose ids are among these. The cost does not grow with the catalogue."""
    users = locate(pairs[0].distinct, user_ids, "user", name)[pairs[0].codes]
    items = locate(pairs[1].distinct, item_ids, "item", name)[pairs[1].codes]
    # In place, since there may be millions. A pair with an unknown id has a negative key.
    keys = users.astype(np.int64)
    keys <<= 32
    keys |= items
    keys.sort()
    kept = keys >= 0
    kept[1:] &= keys[1:] != keys[:-1]
    keys = keys[kept]
    indptr = np.searchsorted(keys, np.arange(len(user_ids) + 1, dtype=np.int64) << 32)
    return Pattern(indptr, keys.astype(np.int32), len(item_ids))


def read_groups(groups: Any, item_ids: np.ndarray) -> np.ndarray:
    """Each item's group as a number from 0, or −1 if it has none."""
    if not isinstance(groups, Mapping | pd.Series):
        raise TypeError(
            f"groups must be a pandas Series or a dict from item to group; got "
            f"{type(groups).__name__}. From a table, pass frame.set_index('item')['category']."
        )
    if isinstance(groups, pd.Series):
        keys, values = groups.index, groups
    else:
        keys, values = list(groups), np.fromiter(groups.values(), object, len(groups))
    items = encode_argument(keys, "groups (items)")
    try:
        codes = pd.factorize(values)[0]
    except TypeError:
        raise TypeError(
            "groups must give each item one group, and it holds a list or the like. Choose one "
            "for each item, such as the first."
        ) from None
    of_item = np.empty(len(items.distinct), np.int32)
    of_item[items.codes] = codes
    if (clash := of_item[items.codes] != codes).any():
        raise ValueError(
            f"groups gives the item {items.values[clash][:1].tolist()[0]!r} more than one group. "
            "Keep one row an item."
        )
    rows = locate(items.distinct, item_ids, "item", "groups")
    n_known = np.count_nonzero(rows >= 0)
    if len(rows) and not n_known:
        raise ValueError(
            f"groups has none of the model's items: it has {items.distinct[:1].tolist()[0]!r}, and "
            f"they are like {item_ids[:1].tolist()[0]!r}. Its index or keys must be the item ids."
        )
    unnamed = isinstance(keys, pd.RangeIndex) and keys.name is None and keys.start == 0
    if unnamed and 0 < n_known < len(item_ids):
        warn(
            "groups is indexed 0, 1, 2 and so on, and these are taken as item ids. If they are row "
            "numbers, pass frame.set_index('item')['category']."
        )
    numbered = np.full(len(item_ids), -1, np.int32)
    numbered[rows[rows >= 0]] = of_item[rows >= 0]
    return numbered
