"""The rules of `recommend`, read from their files once and handed out a batch at a time."""

import argparse
import re
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.column_kinds import plain_name
from sklearn_recsys._utils.messages import warn

from ._ids import cast, some
from ._keyed import Key, as_words, read_keyed
from ._options import positive
from ._terminal import count, tell

_GROUP = "(item|product)?(group|category)(id|name|code)?"
# The name of a column of stock, and a cell of it that says there is none.
_STOCK = r"\w*(stock|onhand|availab|inventory|quantity|qty)\w*"
_NOTHING = r"0+([.,]0+)?|false|no?|out of stock|sold out"


def add_rule_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "rules", "Each FILE is a table, in any format that fit reads."
    )
    for flag, meaning in [
        ("--items", "list only these items, such as the stock"),
        ("--exclude-pairs", "rows of a user, and an item never to offer them; may be repeated"),
        ("--groups", "rows of an item and its group"),
    ]:
        # Were only the last of a repeated flag kept, a rule would be lost.
        group.add_argument(flag, metavar="FILE", action="append", default=[], help=meaning)
    group.add_argument(
        "--max-per-group", type=positive, metavar="N", help="the most items of a group in a list"
    )


def rule_files(args: argparse.Namespace) -> list[str]:
    """The paths of all the rules. Refuses flags that do not go together."""
    for flag, paths in [("--items", args.items), ("--groups", args.groups)]:
        if len(paths) > 1:
            raise ValueError(f"{flag} takes one file, and got {len(paths)}. Join them.")
    if bool(args.groups) != (args.max_per_group is not None):
        raise ValueError("--groups and --max-per-group work together. Pass both, or neither.")
    return [*args.items, *args.exclude_pairs, *args.groups]


class Rules:
    """The rules for the lists of `users`, whom the model need not know."""

    def __init__(self, args: argparse.Namespace, model: Any, users: np.ndarray) -> None:
        self._shared: dict[str, Any] = {}
        # How many ids the model must look up again for every batch.
        self.size = 0
        if args.items:
            self._shared["items"] = _read_items(args.items[0], model.item_ids_)
            self.size += len(self._shared["items"])
        if args.groups:
            groups = _read_groups(args.groups[0], model.item_ids_)
            self._shared |= {"groups": groups, "max_per_group": args.max_per_group}
            self.size += len(groups)
        self._bans = [_Bans(path, model, users) for path in args.exclude_pairs]

    def of(self, part: slice, aliases: np.ndarray) -> dict[str, Any]:
        """The arguments for users[part], whom the model is to know as `aliases`."""
        banned: dict[Any, np.ndarray] = {}
        for bans in self._bans:
            for user, items in bans.of(part, aliases).items():
                banned[user] = np.concatenate([banned[user], items]) if user in banned else items
        return self._shared | {"exclude_pairs": banned or None}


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
    table = read_keyed(path, {"item": known}, 1)
    item = table.keys["item"]
    if not len(item.codes):
        raise ValueError(f"{path} has no items, so every list would be empty.")
    allowed = known[np.unique(item.places[item.places >= 0])]
    tell(f"{path}: {count(len(allowed), 'item')} to choose from, of the column {item.name!r}.")
    _mention_unknown(path, item, "item")
    for name, cells in table.rest.items():
        if re.fullmatch(_STOCK, plain_name(str(name))):
            sold_out = as_words(cells).str.fullmatch(_NOTHING, case=False, na=False)
            if sold_out.any():
                warn(
                    f"{path}: the column {name!r} shows {count(sold_out.sum(), 'item')} as sold "
                    "out, but every item of the file may be listed. Leave out those rows."
                )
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
