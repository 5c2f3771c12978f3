"""A user's own file of interactions."""

import os
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys._utils.typing import Column
from sklearn_recsys.datasets._reading.columns import find_columns, is_known
from sklearn_recsys.datasets._reading.doubts import mention_doubts
from sklearn_recsys.datasets._reading.lists import LineLayout
from sklearn_recsys.datasets._reading.table import open_table
from sklearn_recsys.datasets._reading.values import (
    as_ids,
    as_labels,
    as_ratings,
    as_times,
    check_flat,
    find_spellings,
    from_words,
)

_ID_DTYPES = {None: None, str: str, "str": str, int: int, "int": int, np.int64: int, "int64": int}


def read_interactions(
    path: str | os.PathLike[str],
    *,
    user: Column | Literal[False] = None,
    item: Column = None,
    rating: Column | Literal[False] = None,
    time: Column | bool = None,
    id_dtype: type[str | int | np.int64] | Literal["str", "int", "int64"] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    layout: Literal["lists", "baskets"] | None = None,
    missing: str | float | Collection[str | float] | None = None,
    values: Mapping[str, float] | Mapping[int, float] | None = None,
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Read a file of ratings, plays or orders.

    Columns are found by their usual names or, without a header, taken as user, item, rating and
    time. Rows with no id or no rating are dropped with a warning. Whatever is ambiguous is an
    error that names the cause.

    Parameters
    ----------
    path : path
        Delimited text, the blocks of the Netflix Prize or JSON, compressed or not; Parquet; or
        xlsx.
    user, item, rating, time : str or int, optional
        A column's name, or its position from 0. ``rating=False`` and ``time=False`` leave that
        column out. ``user=False`` says that the file is one person's, who becomes user 0.
    id_dtype : {str, int}, optional
        By default a column of plain integers (also as ``17001.0``) becomes integers, and any
        other keeps its spelling as text (``0042``, ``NA``). `str` always keeps the spelling;
        `int` requires integers.
    sep : str, optional
        The separator. By default it is found among tab, ``::``, ``;``, ``,``, ``|`` and spaces.
    encoding : str, optional
        By default it is found among UTF-8, UTF-16 and Windows-1252.
    layout : {"lists", "baskets"}, optional
        For text that is not a table. With "lists" each line is a user and then their items. With
        "baskets" it is only items, and its number from 1 is the user. ``time=True`` gives each
        item's position in its line, from 0, as its time.
    missing : str, number or list of them, optional
        More spellings of a missing id or rating, such as ``"NA"`` or ``-1``, in any letter case.
    values : dict, optional
        A number for each word of the rating column, such as ``{"view": 1, "purchase": 5}``.

    Returns
    -------
    X : DataFrame
        `user`, `item` and, if the file has times, `time`. Dates, and Unix seconds or
        milliseconds, become datetime64 in UTC; other numbers stay numbers.
    y : ndarray of float, or None if the file has no ratings

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_recsys.datasets import read_interactions
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "ratings.csv")
    ...     _ = path.write_text("Customer ID;SKU;Stars\\n17;0042;4,5\\n18;42;3\\n")
    ...     X, y = read_interactions(path)
    >>> X.assign(y=y)
       user  item    y
    0    17  0042  4.5
    1    18    42  3.0
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be the path of a file; got a {type(path).__name__}.")
    if id_dtype not in list(_ID_DTYPES):
        raise ValueError(f"id_dtype must be str, int or None; got {id_dtype!r}.")
    id_type = _ID_DTYPES[id_dtype]
    choices = {"user": user, "item": item, "rating": rating, "time": time}
    return read_named(path, choices, id_type, sep, encoding, layout, missing, values)[:2]


def read_named(
    path: str | os.PathLike,
    choices: dict[str, Column],
    id_type: type | None,
    sep: str | None,
    encoding: str | None,
    layout: LineLayout | None,
    missing: object,
    values: object,
) -> tuple[pd.DataFrame, np.ndarray | None, dict[str, str | int]]:
    """X, y, and for each role the name of its column or, without a header, its position."""
    spellings, numbers = _check_missing(missing), _check_values(values)
    choices = _check_layout(layout, choices)
    if numbers and choices["rating"] is False:
        raise ValueError(Message(Argument("values="), " needs a column of ratings. Leave it out."))
    known, one_person = partial(is_known, choices=choices), choices["user"] is False
    with open_table(path, sep, encoding, known, one_person=one_person, layout=layout) as table:
        places = find_columns(table, choices, list(numbers))
        names = {role: table.names[at] or role for role, at in places.items()}
        ids = {role: places[role] for role in ("user", "item") if role in places}
        text = list(ids.values()) if id_type is str else []
        if "rating" in places and (numbers or table.sep == ";"):
            text.append(places["rating"])  # beside semicolons, 1.234 may be a thousand and more
        frame = table.load(text, ids.values())
        for role, at in ids.items() if table.sep is None else ():
            check_flat(frame[at], names[role])

        with ThreadPoolExecutor(2) as pool:
            columns = [frame[at] for at in ids.values()]
            labels = dict(zip(ids, pool.map(as_labels, columns), strict=True))
        repeat = _repeated_headers(labels, names)
        keep = np.all([~repeat, *(column.notna() for column, _ in labels.values())], axis=0)
        if spellings:
            keep &= ~_find_missing(frame, places, spellings)
        y = None
        if "rating" in places:
            column, name = _rows(frame[places["rating"]], keep), names["rating"]
            y = (
                from_words(column, name, numbers)
                if numbers
                else as_ratings(column, name, table.sep)
            )
            if (unrated := np.isnan(y)).any():
                keep[np.flatnonzero(keep)[unrated]] = False
                y = y[~unrated]
        if not keep.any():
            wanted = ", ".join(repr(names[role]) for role in places if role != "time")
            problem = f"No row has a value in each of the columns {wanted}. If one is the wrong "
            remedy = Message(
                Argument("user="), ", ", Argument("item="), " or ", Argument("rating=")
            )
            raise ValueError(Message(problem, "column, pass another as ", remedy, "."))

        X = {}
        if one_person:
            X["user"] = as_ids(pd.Series(np.zeros(keep.sum(), np.int64)), None, "user", id_type)
        for role, (column, cells) in labels.items():
            if not keep.all():  # a dropped row such as "Total" has no say in the type of the ids
                column, cells = as_labels(column[keep])
            X[role] = as_ids(column, cells, names[role], id_type)
        if "time" in places:
            X["time"] = as_times(_rows(frame[places["time"]], keep), names["time"])
        log = pd.DataFrame(X, copy=False)
        mention_doubts(table, frame, places, choices, log["item"], None if numbers else y)
    _report_dropped(frame[~keep & ~repeat], path, "no id" if y is None else "no id or no rating")
    return log, y, {role: table.label(at) for role, at in places.items()}


def _check_missing(missing: object) -> list[str]:
    if missing is None:
        return []
    several = isinstance(missing, Iterable) and not isinstance(missing, str | bytes | Mapping)
    spellings = list(missing) if several else [missing]  # type: ignore[call-overload]
    if not all(isinstance(spelling, str | Real) for spelling in spellings):
        raise ValueError(f"missing must be texts or numbers, such as ['NA', -1]; got {missing!r}.")
    return list(map(str, spellings))


def _check_values(values: object) -> dict[str, float]:
    if values is None:
        return {}
    if not (
        isinstance(values, Mapping)
        and values
        and all(isinstance(n, Real) and np.isfinite(float(n)) for n in values.values())
    ):
        rule = f" must give each word a finite number, such as view 1; got {values!r}."
        raise ValueError(Message(Argument("values"), rule))
    return {str(word): float(number) for word, number in values.items()}


def _check_layout(layout: object, choices: dict[str, Column]) -> dict[str, Column]:
    """The choices, which with a layout are among the columns that `read_lists` makes."""
    if layout not in ("lists", "baskets", None):
        raise ValueError(f"layout must be 'lists', 'baskets' or None; got {layout!r}.")
    if layout is None:
        if choices["time"] is True:
            problem = " takes the position in a line as the time, so it needs "
            raise ValueError(Message(Argument("time=True"), problem, Argument("layout="), "."))
        return choices
    for role, choice in choices.items():
        allowed = {"rating": [False], "time": [False, True]}.get(role, [])
        if choice is not None and not any(choice is value for value in allowed):
            problem = Message(" is for a table, and does not go with ", Argument("layout="), ".")
            raise ValueError(Message(Argument(f"{role}={choice!r}"), problem))
    return {"user": 0, "item": 1, "rating": False, "time": 2 if choices["time"] else False}


def _find_missing(frame: pd.DataFrame, places: dict[str, int], spellings: list[str]) -> np.ndarray:
    """The rows in which an id or the rating is one of the spellings."""
    found = {r: find_spellings(frame[at], spellings) for r, at in places.items() if r != "time"}
    # 0 or 99 for "not rated" is likely to be somebody's id as well.
    numbers = [spelling for spelling in spellings if spelling.isdigit()]
    if numbers and "rating" in found and found["rating"].any():
        for role in (role for role in found if role != "rating"):
            if (lost := find_spellings(frame[places[role]], numbers) & ~found["rating"]).any():
                doubt = (
                    f" applies to ids too, and dropped {lost.sum():,} of the rated rows for their "
                    f"{role}. If that is a real id, leave the option out and filter y."
                )
                warn(Message(Argument("missing="), doubt))
    return np.any(list(found.values()), axis=0)


def _repeated_headers(
    labels: dict[str, tuple[pd.Series, pd.Index | None]], names: dict[str, str]
) -> np.ndarray:
    """Files that were joined end to end have their header more than once."""
    if all(cells is not None and names[role] in cells for role, (_, cells) in labels.items()):
        return np.all([column.isin([names[role]]) for role, (column, _) in labels.items()], axis=0)
    return np.zeros(len(labels["item"][0]), bool)


def _rows(column: pd.Series, keep: np.ndarray) -> pd.Series:
    return column if keep.all() else column[keep]


def _report_dropped(rows: pd.DataFrame, path: str | os.PathLike, reason: str) -> None:
    filled = np.zeros(len(rows), bool)
    for at in rows:
        filled |= as_labels(rows[at])[0].notna().to_numpy()
    if count := filled.sum():
        warn(
            f"{os.fspath(path)}: dropped {count:,} row{'s' if count > 1 else ''} with {reason}, "
            f"the first of them row {rows.index[filled][0]}."
        )
