"""A reader for each kind of rule file. Each tells what it took from the file."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.roles import plain_name
from sklearn_recsys._io import as_ratings
from sklearn_recsys._utils.messages import warn

from ._ids import cast, some
from ._keyed import Key, KeyedTable, as_words, read_keyed
from ._terminal import count, tell

# The usual names of a column, under the one that messages ask for.
_NAMES = {
    "group": "(item|product)?(group|category)(id|name|code)?",
    "boost": "boost(factor)?|factor|multiplier",
}
# The name of a column of stock, and a cell of it that says there is none.
_STOCK = r"\w*(stock|onhand|availab|inventory|quantity|qty)\w*"
_NOTHING = r"0+([.,]0+)?|false|no?|out of stock|sold out"
_YES_OR_NO = r"[01]([.,]0+)?|true|false|y(es)?|no?"


class Bans:
    """The banned items, sorted by user."""

    def __init__(self, path: str, model: Any, users: np.ndarray) -> None:
        known = {"user": model.user_ids_, "item": model.item_ids_}
        # Spelt as the file's will be: a history may keep as text what the model has as numbers.
        asked = users if users is known["user"] else cast(map(str, users.tolist()), known["user"])
        user, item = read_keyed(path, known, 2, visitors=asked).keys.values()
        if len(item.codes):
            pairs = count(len(item.codes), "pair")
            tell(f"{path}: {pairs} to exclude, of the columns {user.name!r} and {item.name!r}.")
        else:
            warn(f"{path} has no rows, so no pair is excluded.")
        _mention_unknown(path, user, "user")
        _mention_unknown(path, item, "item")

        # 7 and 7.0 may both be in the file, and are one user.
        numbers, distinct = pd.factorize(user.ids)
        kept = item.rows >= 0
        owners = numbers[user.codes][kept]
        order = np.argsort(owners)
        self._items = model.item_ids_[item.rows[kept][order]]
        at = pd.Index(distinct, object).get_indexer(pd.Index(asked, object))
        self._starts, self._stops = np.searchsorted(owners[order], [at, at + 1])

    def of(self, part: slice, aliases: np.ndarray) -> dict[Any, np.ndarray]:
        each = zip(aliases.tolist(), self._starts[part], self._stops[part], strict=True)
        return {alias: self._items[start:stop] for alias, start, stop in each if start < stop}


def read_items(path: str, known: np.ndarray) -> np.ndarray:
    table = read_keyed(path, {"item": known}, 1)
    if not len(table.keys["item"].codes):
        raise ValueError(f"{path} has no items, so every list would be empty.")
    allowed = _known_items(path, table, known, "to choose from")
    for name, cells in table.rest.items():
        if _is_named(_STOCK, str(name)) and (n_sold_out := _count_nothing(as_words(cells))):
            warn(
                f"{path}: the column {name!r} shows {count(n_sold_out, 'item')} as sold out, but "
                "every item of the file may be listed. Leave out those rows."
            )
    return allowed


def read_quota(path: str, known: np.ndarray) -> np.ndarray:
    table = read_keyed(path, {"item": known}, 1)
    if not len(table.keys["item"].codes):
        warn(f"{path} has no rows, so its quota is left out.")
        return known[:0]
    members = _known_items(path, table, known, "for the quota")
    for name, cells in table.rest.items():
        words = as_words(cells).dropna()
        is_flag = bool(name) and words.str.fullmatch(_YES_OR_NO, case=False).all()
        if is_flag and (n_denied := _count_nothing(words)):
            warn(
                f"{path}: the column {name!r} says no for {count(n_denied, 'item')}, but every "
                "item of the file counts for the quota. Leave out any rows that should not."
            )
    return members


def read_boost(path: str, known: np.ndarray) -> pd.Series:
    table = read_keyed(path, {"item": known}, 2, partial(_is_named, _NAMES["boost"]))
    item, chosen = table.keys["item"], _value_column(path, table, "boost")
    try:
        factors = as_ratings(table.rest[chosen], chosen, table.sep, remedy="")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if (wrong := ~(factors > 0)).any():
        factor = "no factor" if np.isnan(first := factors[wrong][0]) else f"the factor {first:g}"
        raise ValueError(
            f"{path}, row {table.rest.index[wrong][0]}: the item "
            f"{some(item.ids[item.codes[wrong][:1]])} has {factor}. A factor is above 0, and 1 "
            "changes nothing."
        )
    boost = _by_item(path, item, pd.Series(factors, table.rest.index), known, "factor")
    if boost.empty:
        warn(f"{path} has no rows, so no item is boosted.")
        return boost
    tell(
        f"{path}: factors from {boost.min():g} to {boost.max():g}, of the column {chosen!r}, for "
        f"{len(boost):,} of {count(len(known), 'item')}."
    )
    _mention_unknown(path, item, "item")
    return boost


def read_groups(path: str, known: np.ndarray) -> pd.Series:
    table = read_keyed(path, {"item": known}, 2, partial(_is_named, _NAMES["group"]))
    item, chosen = table.keys["item"], _value_column(path, table, "group")
    groups = _by_item(path, item, as_words(table.rest[chosen]), known, "group")
    if groups.empty:
        raise ValueError(f"{path} gives none of the model's items a group, so nothing is capped.")
    tell(
        f"{path}: {count(groups.nunique(), 'group')}, of the column {chosen!r}, for "
        f"{len(groups):,} of {count(len(known), 'item')}."
    )
    _mention_unknown(path, item, "item")
    return groups


def _is_named(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, plain_name(name)))


def _count_nothing(words: pd.Series) -> int:
    return int(words.str.fullmatch(_NOTHING, case=False, na=False).sum())


def _known_items(path: str, table: KeyedTable, known: np.ndarray, purpose: str) -> np.ndarray:
    item = table.keys["item"]
    items = known[np.unique(item.places[item.places >= 0])]
    tell(f"{path}: {count(len(items), 'item')} {purpose}, of the column {item.name!r}.")
    _mention_unknown(path, item, "item")
    return items


def _value_column(path: str, table: KeyedTable, role: str) -> str:
    """The column named `role`; or else the one with a usual name; or else the only other one."""
    names = list(table.rest.columns)
    exact = [name for name in names if plain_name(name) == role]
    usual = [name for name in names if _is_named(_NAMES[role], name)]
    chosen = exact or usual or list(filter(None, names))
    if len(chosen) != 1:
        raise ValueError(
            f"{path}: cannot tell which column holds the {role}s, of "
            f"{[table.keys['item'].name, *names][:40]}. Name it {role!r}."
        )
    return chosen[0]


def _by_item(path: str, item: Key, values: pd.Series, known: np.ndarray, what: str) -> pd.Series:
    """The one value of each known item that has any. `values` is indexed by the file's rows."""
    rows = pd.DataFrame({"item": item.rows, "value": values}).dropna()
    rows = rows[rows["item"] >= 0].drop_duplicates()
    if (again := rows["item"].duplicated()).any():
        raise ValueError(
            f"{path}, row {rows.index[again][0]}: the item {some(known[rows['item'][again][:1]])} "
            f"has a second {what}. Keep one row an item."
        )
    return rows["value"].set_axis(pd.Index(known[rows["item"]], name="item"))


def _mention_unknown(path: str, key: Key, role: str) -> None:
    if len(unknown := key.ids[~key.matched]):
        warn(f"{path}: ignored {count(len(unknown), f'unknown {role}')}: {some(unknown)}")
