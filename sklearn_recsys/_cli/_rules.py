"""The rules of `recommend`, read from their files once and handed out a batch at a time."""

import argparse
import re
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._utils.messages import warn
from sklearn_recsys.datasets._reading.columns import plain_name

from ._ids import cast, some
from ._keyed import Key, as_words, read_keyed
from ._options import positive
from ._terminal import count, tell

_GROUP = "(item|product)?(group|category)(id|name|code)?"


def add_rule_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "rules", "Each FILE is a table, in any format that fit reads."
    )
    group.add_argument("--items", metavar="FILE", help="list only these items, such as the stock")
    group.add_argument(
        "--exclude-pairs", metavar="FILE", help="rows of a user, and an item never to offer them"
    )
    group.add_argument("--groups", metavar="FILE", help="rows of an item and its group")
    group.add_argument(
        "--max-per-group", type=positive, metavar="N", help="the most items of a group in a list"
    )


class Rules:
    """The rules for the lists of `users`, whom the model need not know."""

    def __init__(self, args: argparse.Namespace, model: Any, users: np.ndarray) -> None:
        self._shared: dict[str, Any] = {}
        self._bans: _Bans | None = None
        # How many ids the model must look up again for every batch.
        self.size = 0
        if args.items is not None:
            self._shared["items"] = _read_items(args.items, model.item_ids_)
            self.size += len(self._shared["items"])
        if args.groups is not None:
            groups = _read_groups(args.groups, model.item_ids_)
            self._shared |= {"groups": groups, "max_per_group": args.max_per_group}
            self.size += len(groups)
        if args.exclude_pairs is not None:
            self._bans = _Bans(args.exclude_pairs, model, users)

    def of(self, part: slice, aliases: np.ndarray) -> dict[str, Any]:
        """The arguments for users[part], whom the model is to know as `aliases`."""
        if self._bans is None:
            return self._shared
        return self._shared | {"exclude_pairs": self._bans.of(part, aliases)}


class _Bans:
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


def _read_items(path: str, known: np.ndarray) -> np.ndarray:
    item = read_keyed(path, {"item": known}, 1).keys["item"]
    if not len(item.codes):
        raise ValueError(f"{path} has no items, so every list would be empty.")
    allowed = known[np.unique(item.places[item.places >= 0])]
    tell(f"{path}: {count(len(allowed), 'item')} to choose from, of the column {item.name!r}.")
    _mention_unknown(path, item, "item")
    return allowed


def _names_group(name: str) -> bool:
    return bool(re.fullmatch(_GROUP, plain_name(name)))


def _read_groups(path: str, known: np.ndarray) -> pd.Series:
    table = read_keyed(path, {"item": known}, 2, _names_group)
    item, names = table.keys["item"], list(table.rest.columns)
    exact = [name for name in names if plain_name(name) == "group"]
    chosen = exact or list(filter(_names_group, names)) or list(filter(None, names))
    if len(chosen) != 1:
        raise ValueError(
            f"{path}: cannot tell which column holds the groups, of {[item.name, *names][:40]}. "
            "Name it 'group'."
        )
    labels = as_words(table.rest[chosen[0]])
    rows = pd.DataFrame({"item": item.rows, "group": labels}).dropna()
    rows = rows[rows["item"] >= 0].drop_duplicates()
    if rows.empty:
        raise ValueError(f"{path} gives none of the model's items a group, so nothing is capped.")
    if (again := rows["item"].duplicated()).any():
        raise ValueError(
            f"{path}, row {rows.index[again][0]}: the item {some(known[rows['item'][again][:1]])} "
            "has a second group. Keep one row an item."
        )
    rows = rows.sort_values("item")
    codes, groups = pd.factorize(rows["group"])
    tell(
        f"{path}: {count(len(groups), 'group')}, of the column {chosen[0]!r}, for {len(rows):,} "
        f"of {count(len(known), 'item')}."
    )
    _mention_unknown(path, item, "item")
    return pd.Series(codes, pd.Index(known[rows["item"]], name="item"))


def _mention_unknown(path: str, key: Key, role: str) -> None:
    if len(unknown := key.ids[~key.matched]):
        warn(f"{path}: ignored {count(len(unknown), f'unknown {role}')}: {some(unknown)}")
