"""A reader for each kind of rule file. Each says what it took from the file, through `tell`."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.roles import names_codes, plain_name
from sklearn_recsys._utils.messages import Tell, count, warn

from .._data.caps import split_groups
from .keyed import Key, KeyedTable, as_words, read_keyed
from .known_ids import cast, some
from .values import as_ratings

# The usual names of a column, under the one that messages ask for.
_NAMES = {
    "group": "(item|product)?(group|category)(id|name|code)?",
    "boost": "boost(factor)?|factor|multiplier",
}
# Plain names of a column that says whether an item can be had, or that it cannot.
_STOCK = "stock|onhand|available|availability|inventory|quantity|qty"
_IN_STOCK = (
    f"(is|in|units|current|total)*({_STOCK})((in|on)?({_STOCK})|level|count|status|left|units)*"
    "|(is)?(active|enabled|published|listed|forsale)"
)
_SOLD_OUT = "(is)?(outofstock|soldout|unavailable|notavailable|discontinued|inactive)"
_YES = "true|t|y(es)?|x|ja|oui|s[ií]|wahr|vrai"
_NO = "false|f|no?|nein|non|falsch|faux"
_PRESENT = r"in.?stock|available|(low|limited)(.?stock)?|[1-9]\d*\+|> ?\d+"
_GONE = "out.?of.?stock|sold.?out|(un|not.?)available|discontinued"
_ABSENT = f"{_GONE}|none"


class Bans:
    """The banned items, sorted by user."""

    def __init__(
        self, path: str, known: dict[str, np.ndarray], users: np.ndarray, tell: Tell
    ) -> None:
        """`known` has the model's ids by role, and `users` are those who get lists."""
        # Spelt as the file's will be: a history may keep as text what the model has as numbers.
        asked = users if users is known["user"] else cast(map(str, users.tolist()), known["user"])
        user, item = read_keyed(path, known, 2, visitors=asked).keys.values()
        if len(item.codes):
            pairs = count(len(item.codes), "pair")
            tell(f"{path}: {pairs} to exclude, of the columns {user.name!r} and {item.name!r}.")
        else:
            tell(f"{path} has no rows, so no pair is excluded.")
        _mention_unknown(path, user, "user")
        _mention_unknown(path, item, "item")

        # 7 and 7.0 may both be in the file, and are one user.
        numbers, distinct = pd.factorize(user.ids)
        kept = item.rows >= 0
        owners = numbers[user.codes][kept]
        order = np.argsort(owners)
        self._items = known["item"][item.rows[kept][order]]
        at = pd.Index(distinct, object).get_indexer(pd.Index(asked, object))
        self._starts, self._stops = np.searchsorted(owners[order], [at, at + 1])

    def of(self, part: slice, aliases: np.ndarray) -> dict[Any, np.ndarray]:
        each = zip(aliases.tolist(), self._starts[part], self._stops[part], strict=True)
        return {alias: self._items[start:stop] for alias, start, stop in each if start < stop}


def read_items(path: str, known: np.ndarray, tell: Tell) -> np.ndarray:
    """The items that may be listed: all of the file's, but those that it shows as sold out."""
    table = read_keyed(path, {"item": known}, 1)
    if not len(table.keys["item"].codes):
        raise ValueError(f"{path} has no items, so every list would be empty.")
    rest = _of_known_items(table)
    stock = [name for name in rest if _is_named(f"{_IN_STOCK}|{_SOLD_OUT}", name)]
    for name in rest.columns.difference(stock):
        if len(gone := rest[name][rest[name].str.fullmatch(_GONE, na=False)]):
            raise ValueError(
                f"{path}, row {gone.index[0]}: the column {name!r} says {gone.iloc[0]!r}. Remove "
                "such rows or, if those items may be listed, the column."
            )
    for name in [] if stock else rest:
        if _is_named(rf"\w*({_STOCK})\w*", name):
            is_doubtful = (rest[name].str.fullmatch(f"0|{_NO}|{_ABSENT}", na=False)).any()
        else:
            is_doubtful = len(rest.columns) == 1 and _says_no(rest[name])
        if is_doubtful:
            raise ValueError(
                f"{path}: the column {name!r} has zeros or says no. If those items are not to be "
                "listed, name it 'stock'. Otherwise remove it."
            )
    answers = [_answers(path, rest[name], table.sep) for name in stock]
    amounts = [at for at, name in enumerate(stock) if re.search("quantity|qty", plain_name(name))]
    if len(amounts) > 1 and any((answers[at] != answers[amounts[0]]).any() for at in amounts):
        raise ValueError(f"{path}: the stock could be in any of {stock}. Keep one of them.")
    allowed = _chosen_items(
        path, table, known, "to choose from", dict(zip(stock, answers, strict=True)), tell
    )
    if not len(allowed):
        raise ValueError(f"{path} shows every item as sold out, so every list would be empty.")
    return allowed


def read_quota(path: str, known: np.ndarray, tell: Tell) -> np.ndarray:
    """The file's items, but those for which a column of yes and no says no."""
    table = read_keyed(path, {"item": known}, 1)
    if not len(table.keys["item"].codes):
        tell(f"{path} has no rows, so its quota is left out.")
        return known[:0]
    rest = _of_known_items(table)
    flags = [name for name in rest if _says_no(rest[name])]
    flags = [name for name in rest if plain_name(name) == "quota"] or flags
    if len(flags) > 1:
        raise ValueError(
            f"{path}: any of the columns {flags} may say which items count. Name that one 'quota'."
        )
    answers = {name: _answers(path, rest[name], table.sep) for name in flags}
    return _chosen_items(path, table, known, "for the quota", answers, tell)


def _of_known_items(table: KeyedTable) -> pd.DataFrame:
    """The named columns as words, in the rows whose item is known."""
    rest = table.rest[table.keys["item"].rows >= 0]
    # A column without a name is the row number that pandas saves.
    rest = rest.loc[:, [bool(name) and name != "Unnamed: 0" for name in rest]]
    rest = rest.loc[:, rest.notna().any()]
    if rest.columns.has_duplicates:
        rest = rest.set_axis([f"{name}{' ' * at}" for at, name in enumerate(rest)], axis=1)
    return pd.DataFrame({name: as_words(rest[name]) for name in rest}, rest.index)


def _is_flag(words: pd.Series) -> bool:
    return bool(words.dropna().str.fullmatch(f"[01]|{_YES}|{_NO}").all())


def _says_no(words: pd.Series) -> bool:
    """Whether this is a column of yes and no, in which some row is not a yes."""
    is_label = names_codes(str(words.name))
    return not is_label and _is_flag(words) and not words.str.fullmatch(f"1|{_YES}", na=False).all()


def _answers(path: str, words: pd.Series, sep: str | None) -> np.ndarray:
    """Whether each row's item is let through. An amount says yes if it is above 0."""
    name = str(words.name)
    cells = words.replace({f"^({_YES})$": "1", f"^({_NO})$": "0"}, regex=True)
    is_inverse = _is_named(_SOLD_OUT, name)
    present, absent = ("0", "1") if is_inverse else ("1", "0")
    cells = cells.replace({f"^({_PRESENT})$": present, f"^({_ABSENT})$": absent}, regex=True)
    # Only the sign matters, so 1.200 is not ambiguous here.
    cells = cells.str.replace(r"(?<=\d)[.,](?=\d)", "", regex=True)
    try:
        amounts = as_ratings(cells, name, sep, ", or write yes or no")
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    # Where only some rows are ticked, the empty ones say no.
    is_ticked = _is_flag(words) and not (_is_named(_IN_STOCK, name) and (amounts == 0).any())
    if np.isnan(amounts).any() and not is_ticked:
        raise ValueError(
            f"{path}, row {words.index[np.isnan(amounts)][0]}: the column {name!r} is empty. "
            "Fill it in, with 0 if the item is sold out."
        )
    return (amounts > 0) != is_inverse


def _chosen_items(
    path: str,
    table: KeyedTable,
    known: np.ndarray,
    purpose: str,
    answers: dict[str, np.ndarray],
    tell: Tell,
) -> np.ndarray:
    """The known items that have a row in which all the `answers` are yes."""
    item = table.keys["item"]
    places = item.rows[item.rows >= 0]
    chosen = np.unique(places[np.all([places >= 0, *answers.values()], axis=0)])
    n_left = len(np.unique(places)) - len(chosen)
    left = f"; {n_left:,} left out by {' and '.join(map(repr, answers))}" * bool(n_left)
    tell(f"{path}: {count(len(chosen), 'item')} {purpose}, of the column {item.name!r}{left}.")
    _mention_unknown(path, item, "item")
    return known[chosen]


def read_boost(path: str, known: np.ndarray, tell: Tell) -> pd.Series:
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
        tell(f"{path} has no rows, so no item is boosted.")
        return boost
    tell(
        f"{path}: factors from {boost.min():g} to {boost.max():g}, of the column {chosen!r}, for "
        f"{len(boost):,} of {count(len(known), 'item')}."
    )
    _mention_unknown(path, item, "item")
    return boost


def read_groups(path: str, known: np.ndarray, tell: Tell) -> pd.Series:
    table = read_keyed(path, {"item": known}, 2, partial(_is_named, _NAMES["group"]))
    item, chosen = table.keys["item"], _value_column(path, table, "group")
    words = as_words(table.rest[chosen])
    split = dict(zip(labels := words.unique().tolist(), split_groups(labels), strict=True))
    rows = _known_rows(item, words.map(split).explode().fillna(""))
    rows = rows[rows["value"] != ""]
    groups = rows["value"].set_axis(pd.Index(known[rows["item"]], name="item"))
    if groups.empty:
        raise ValueError(f"{path} gives none of the model's items a group, so nothing is capped.")
    tell(
        f"{path}: {count(groups.nunique(), 'group')}, of the column {chosen!r}, for "
        f"{groups.index.nunique():,} of {count(len(known), 'item')}."
    )
    _mention_unknown(path, item, "item")
    return groups


def _is_named(pattern: str, name: str) -> bool:
    return bool(re.fullmatch(pattern, plain_name(name)))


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


def _known_rows(item: Key, values: pd.Series) -> pd.DataFrame:
    """Distinct pairs of a known item's position and a value. `values` may repeat a file's row."""
    rows = values.dropna().to_frame("value")
    rows["item"] = pd.Series(item.rows, values.index.unique())
    return rows[rows["item"] >= 0].drop_duplicates()


def _by_item(path: str, item: Key, values: pd.Series, known: np.ndarray, what: str) -> pd.Series:
    """The one value of each known item that has any. `values` is indexed by the file's rows."""
    rows = _known_rows(item, values)
    if (again := rows["item"].duplicated()).any():
        raise ValueError(
            f"{path}, row {rows.index[again][0]}: the item {some(known[rows['item'][again][:1]])} "
            f"has a second {what}. Keep one row an item."
        )
    return rows["value"].set_axis(pd.Index(known[rows["item"]], name="item"))


def _mention_unknown(path: str, key: Key, role: str) -> None:
    if len(unknown := key.ids[~key.matched]):
        # Whoever asks for one user's list should not see others' ids.
        shown = f": {some(unknown)}" if role == "item" else "."
        warn(f"{path}: ignored {count(len(unknown), f'unknown {role}')}{shown}")
