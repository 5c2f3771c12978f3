"""A shop's rules for its lists, from users' frames, dicts and Series to positions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .._utils.typing import IdsLike, PairsLike
from .catalogue import Catalogue
from .id_arguments import read_ids
from .ids import Ids, encode_argument, is_collection, is_text, locate
from .list_table import as_numbers
from .pairs import Pattern
from .table import IdColumns, Table


def read_pairs(rule: PairsLike, name: str, columns: IdColumns) -> tuple[Ids, Ids]:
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


def _id_columns(rule: PairsLike, columns: IdColumns) -> tuple[Any, Any]:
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


def _by_user(
    rule: Mapping[Any, IdsLike] | pd.Series, columns: IdColumns
) -> tuple[list[Any], Any, list[int]]:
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


def _may_have_row_numbers(series: pd.Series) -> bool:
    return series.index.name is None and series.index.dtype.kind in "iu" and len(series) > 0


def refuse_row_numbers(by_item: object, name: str) -> None:
    """A Series with a name is a frame's column, whose row numbers survive filtering and sorting."""
    if (
        isinstance(by_item, pd.Series)
        and _may_have_row_numbers(by_item)
        and by_item.name is not None
    ):
        raise _row_numbers_error(name)


def _row_numbers_error(name: str) -> ValueError:
    return ValueError(
        f"The index of {name} has no name, and may hold row numbers in place of item ids. From a "
        "table, pass frame.set_index('item')[column]. If they are ids, pass "
        "series.rename_axis('item')."
    )


def counts_from_zero(by_item: object) -> bool:
    """Whether the index is 0, 1, 2 and so on, in any order. Only a catalogue can judge it."""
    if not (isinstance(by_item, pd.Series) and _may_have_row_numbers(by_item)):
        return False
    return by_item.index.min() == 0 and by_item.index.max() == by_item.index.nunique() - 1


def warn_if_all_unknown(
    pairs: tuple[Ids, Ids], name: str, users: list[np.ndarray], items: np.ndarray
) -> None:
    """For a rule whose ids are of the right type and all unknown, as when they are misspelt.

    `users` has the arrays of the users whom it may name, and is empty if it may name anyone.
    """
    for kind, given, known in [("user", pairs[0], users), ("item", pairs[1], [items])]:
        found = any((locate(given.distinct, ids, kind) >= 0).any() for ids in known)
        if known and len(given.codes) and not found:
            if kind == "item":
                refuse_other_spelling(given.distinct, items, name)
            warn(f"{none_known(name, kind, given.distinct, known[0])} Check their spelling.")
            return


def refuse_other_spelling(given: np.ndarray, item_ids: np.ndarray, name: str) -> None:
    """For a rule with no known item. To respell a whole catalogue would slow a single list."""
    some = given[:100].tolist() if is_text(given) else []
    for respell in (str.strip, str.lower, str.upper, str.title):
        spelt = np.array([respell(item.strip()) for item in some], object)
        if (found := locate(spelt, item_ids, "item") >= 0).any():
            raise ValueError(
                f"{name} has none of the model's items: it has {some[found.argmax()]!r}, where "
                f"the model has {spelt[found.argmax()]!r}. Spell the ids as in fit."
            )


def none_known(name: str, kind: str, given: np.ndarray, known: np.ndarray) -> str:
    # Other users' ids are private.
    like = f", and they are like {known[:1].tolist()[0]!r}" if kind == "item" else ""
    return f"{name} has none of the model's {kind}s: it has {given[:1].tolist()[0]!r}{like}."


def pairs_pattern(
    pairs: tuple[Ids, Ids], name: str, user_ids: np.ndarray, catalogue: Catalogue
) -> Pattern:
    """The pairs whose ids are among these. The cost does not grow with the catalogue."""
    users = locate(pairs[0].distinct, user_ids, "user", name)[pairs[0].codes]
    items = catalogue.locate(pairs[1].distinct, name)[pairs[1].codes]
    # In place, since there may be millions. A pair with an unknown id has a negative key.
    keys = users.astype(np.int64)
    keys <<= 32
    keys |= items
    keys.sort()
    kept = keys >= 0
    kept[1:] &= keys[1:] != keys[:-1]
    keys = keys[kept]
    indptr = np.searchsorted(keys, np.arange(len(user_ids) + 1, dtype=np.int64) << 32)
    return Pattern(indptr, keys.astype(np.int32), len(catalogue))


@dataclass(frozen=True)
class ByItem:
    """A value for each of the sorted, distinct `ids`."""

    ids: np.ndarray
    values: np.ndarray
    may_be_rows: bool = False

    @classmethod
    def of(cls, items: Ids, values: np.ndarray, name: str, what: str, given: object) -> "ByItem":
        of_item = np.empty(len(items.distinct), values.dtype)
        of_item[items.codes] = values
        if (clash := of_item[items.codes] != values).any():
            raise ValueError(
                f"{name} gives the item {items.values[clash][:1].tolist()[0]!r} more than one "
                f"{what}. Keep one row an item."
            )
        return cls(items.distinct, of_item, counts_from_zero(given))

    def check_ids(self, item_ids: np.ndarray, name: str, is_whole: bool = True) -> None:
        """Row numbers pass for ids only where a catalogue, or a part of one, counts likewise."""
        if self.may_be_rows and len(item_ids):
            is_inside = not is_text(item_ids) and (locate(item_ids, self.ids, "item") >= 0).all()
            if not is_inside or (is_whole and item_ids[0] != 0):
                raise _row_numbers_error(name)

    def index(self) -> pd.Index:
        """The ids, as the index of a Series that would be read as this."""
        return pd.Index(self.ids, name=None if self.may_be_rows else "item")

    def spread(self, rows: np.ndarray, n_items: int, default: float) -> np.ndarray:
        """A value for each item of a catalogue, in which the ids are at `rows`, or else −1."""
        values = np.full(n_items, default, self.values.dtype)
        values[rows[rows >= 0]] = self.values[rows >= 0]
        return values


def items_and_cells(given: object, name: str, what: str, column: str) -> tuple[Ids, Any]:
    if isinstance(given, pd.Series):
        refuse_row_numbers(given, name)
        return encode_argument(given.index, f"{name} (items)"), given
    if isinstance(given, Mapping):
        cells = np.fromiter(given.values(), object, len(given))
        return encode_argument(list(given), f"{name} (items)"), cells
    raise TypeError(
        f"{name} must be a pandas Series or a dict from item to {what}; got "
        f"{type(given).__name__}. From a table, pass frame.set_index('item')[{column!r}]."
    )


def rule_pairs(
    given: Iterable[Sequence[Any]] | None, name: str, form: str
) -> Iterator[tuple[str, Any, Any]]:
    """The pairs of a list of rules, each after its name for messages."""
    is_list = is_collection(given) and not isinstance(given, Mapping | pd.Series | pd.DataFrame)
    for number, pair in enumerate(() if given is None else given if is_list else [None]):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(f"{name} must be a list of pairs, as in {name}=[{form}].")
        yield f"{name}[{number}]", pair[0], pair[1]


def read_numbers(
    given: object, name: str, what: str, column: str, positive: bool = False
) -> ByItem:
    """A finite number for each item. `what` it is, and its likely `column`, are for messages."""
    items, cells = items_and_cells(given, name, what, column)
    numbers = as_numbers(cells)
    if (wrong := ~np.isfinite(numbers) | (positive & (numbers <= 0))).any():
        raise ValueError(
            f"{name} gives the item {items.values[wrong][:1].tolist()[0]!r} the {what} "
            f"{cells[wrong].tolist()[0]!r:.80}, which is no finite number{' above 0' * positive}. "
            "Correct it."
        )
    return ByItem.of(items, numbers, name, what, given)
