"""A shop's rules for its lists, from users' frames, dicts and Series to positions."""

from collections.abc import Iterator, Mapping, Set
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .id_arguments import read_ids
from .ids import Ids, encode_argument, is_collection, locate
from .pairs import Pattern
from .table import IdColumns, Table


def read_pairs(rule: Any, name: str, columns: IdColumns) -> tuple[Ids, Ids]:
    """The users and the items of a table of pairs, or of a mapping from user to items."""
    labels = f"{name} (users)", f"{name} (items)"
    try:
        if isinstance(rule, Mapping | pd.Series):
            owners, items, counts = _by_user(rule, columns)
        else:
            (owners, items), counts = _id_columns(rule, columns), None
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a frame of (user, item) or a dict of user to items. {error} For one "
            "list that holds for every user, use items= or exclude=."
        ) from None
    users = encode_argument(owners, labels[0])
    if counts is not None:
        users = Ids(users.distinct, np.repeat(users.codes, counts))
    return users, encode_argument(items, labels[1])


def _id_columns(rule: Any, columns: IdColumns) -> tuple[Any, Any]:
    """Stricter than `predict`: a rule read from the wrong columns would silently do nothing."""
    rule = list(rule) if isinstance(rule, Set | Iterator | pd.MultiIndex) else rule
    if len(getattr(rule, "shape", ())) == 1 or (
        isinstance(rule, list | tuple) and rule and not is_collection(rule[0])
    ):
        raise ValueError("It is a flat list.")
    table = Table(rule)
    if not table.n_columns:
        return [], []
    if not table.names and table.n_columns != 2:
        raise ValueError(
            f"It has {table.n_columns} unnamed columns. For a row of items for each user, pass "
            "dict(zip(users, rows))."
        )
    if table.names and not any(set(ids) <= set(table.names) for ids in columns.id_names()):
        raise ValueError(f"It has the columns {table.names}: name two of them 'user' and 'item'.")
    user, item = columns.find(table, "the model")
    return table.column(user), table.column(item)


def _by_user(rule: Any, columns: IdColumns) -> tuple[list[Any], Any, list[int]]:
    """The users, all their items end to end, and how many each has."""
    if isinstance(rule, pd.Series):
        if _may_have_row_numbers(rule):
            raise ValueError(
                "The index of this Series has no name, and row numbers are not taken for users. "
                "If it holds users, pass series.rename_axis('user')."
            )
        users, values = list(rule.index), rule
    elif any(all(name in rule for name in names) for names in columns.id_names()):
        raise ValueError("Its keys are the names of columns: pass pandas.DataFrame(columns).")
    else:
        users, values = list(rule), rule.values()
    each = [_as_sized(items) for items in values]
    alike = len({getattr(items, "dtype", None) for items in each}) == 1
    if alike and all(isinstance(items, np.ndarray) for items in each):
        return users, np.concatenate(each), list(map(len, each))
    return users, chain.from_iterable(each), list(map(len, each))


def _as_sized(items: Any) -> Any:
    if len(getattr(items, "shape", ())) > 1:
        raise ValueError(f"A user's items must be a flat list; got shape {items.shape}.")
    if isinstance(items, np.ndarray):
        return np.atleast_1d(items)
    if isinstance(items, list | tuple):
        return items
    if isinstance(items, Mapping | pd.Series):
        return read_ids(items, "A user's list", "item").values
    return list(items) if is_collection(items) else [items]


def _may_have_row_numbers(rule: Any) -> bool:
    unnamed = isinstance(rule, pd.Series) and rule.index.name is None
    return unnamed and rule.index.dtype.kind in "iu" and len(rule) > 0


def warn_of_row_numbers(by_item: Any, name: str, column: str, likely: bool = False) -> None:
    """A Series with a name is a frame's column, whose row numbers survive filtering and sorting."""
    if _may_have_row_numbers(by_item) and (likely or by_item.name is not None):
        warn(
            f"The index of {name} has no name, and is taken as item ids. If it holds row numbers, "
            f"pass frame.set_index('item')[{column!r}]; if ids, {name}.rename_axis('item')."
        )


def warn_if_all_unknown(
    pairs: tuple[Ids, Ids], name: str, users: list[np.ndarray], items: np.ndarray
) -> None:
    """For a rule whose ids are of the right type and all unknown, as when they are misspelt.

    `users` has the arrays of the users whom it may name, and is empty if it may name anyone.
    """
    for kind, given, known in [("user", pairs[0], users), ("item", pairs[1], [items])]:
        found = any((locate(given.distinct, ids, kind) >= 0).any() for ids in known)
        if known and len(given.codes) and not found:
            warn(f"{_none_known(name, kind, given.distinct, known[0])} Check their spelling.")
            return


def _none_known(name: str, kind: str, given: np.ndarray, known: np.ndarray) -> str:
    return (
        f"{name} has none of the model's {kind}s: it has {given[:1].tolist()[0]!r}, and they are "
        f"like {known[:1].tolist()[0]!r}."
    )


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
        problem = _none_known("groups", "item", items.distinct, item_ids)
        raise ValueError(f"{problem} Its index or keys must be the item ids.")
    from_zero = isinstance(keys, pd.RangeIndex) and keys.start == 0 and n_known < len(item_ids)
    warn_of_row_numbers(groups, "groups", "category", from_zero)
    numbered = np.full(len(item_ids), -1, np.int32)
    numbered[rows[rows >= 0]] = of_item[rows >= 0]
    return numbered
