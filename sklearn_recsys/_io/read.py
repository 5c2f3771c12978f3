"""A user's own file of interactions."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Literal, cast

import numpy as np
import pandas as pd

from sklearn_recsys._io.columns import Choice, find_columns, is_known
from sklearn_recsys._io.lists import LineLayout
from sklearn_recsys._io.log import as_log
from sklearn_recsys._io.selection import Columns, Selection, read_columns
from sklearn_recsys._io.table import FileTable
from sklearn_recsys._io.values import as_labels
from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys._utils.typing import Column


def read_interactions(
    path: str | os.PathLike[str],
    *,
    user: Column | Literal[False] = None,
    item: Column = None,
    rating: Column | Literal[False] = None,
    time: Column | Sequence[str | int] | bool = None,
    time_format: str | None = None,
    event: Column | Literal[False] = None,
    id_dtype: type[str | int] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    layout: Literal["lists", "baskets"] | None = None,
    missing: str | float | Collection[str | float] | None = None,
    values: Mapping[str, float] | Mapping[int, float] | None = None,
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Read a file of ratings, plays or orders.

    Columns are found by their usual names or, without a header, taken as user, item, rating and
    time. Rows with no id, rating or time are dropped with a warning. Whatever is ambiguous is an
    error that names the cause.

    Parameters
    ----------
    path : path
        Delimited text, the blocks of the Netflix Prize or JSON, compressed or not; Parquet; or
        a workbook (xlsx or xls).
    user, item, rating, time : str or int, optional
        A column's name, or its position from 0. ``rating=False`` and ``time=False`` leave that
        column out. ``user=False`` says that the file is one person's, who becomes user 0.
        `time` may also be a list of columns to join: a date and a time of day, or year, month, day
        and perhaps hour, minute and second.
    time_format : str, optional
        A `strptime` pattern for the times, such as ``"%d/%m/%Y"``. Several columns are joined by
        spaces. Without a year in the pattern, the year is 2000.
    event : str or int, optional
        The column of event types, such as view and purchase, which is kept as ``X["event"]``. Words
        that differ only in letter case are one type, and a missing type is an error.
        ``event=False`` leaves the column out.
    id_dtype : {str, int}, optional
        By default a column of plain integers (also as ``17001.0``) becomes integers, and any
        other keeps its spelling as text (``0042``, ``NA``). `str` gives text in both cases
        (``"17001"``); `int` requires integers.
    sep : str, optional
        The separator. By default it is found among tab, ``::``, ``;``, ``,``, ``|`` and spaces.
    encoding : str, optional
        By default it is found among UTF-8, UTF-16 and Windows-1252.
    sheet : str, optional
        The name of a workbook's sheet. By default the visible sheets that have users and items are
        joined, and must have the same header.
    layout : {"lists", "baskets"}, optional
        For text that is not a table. With "lists" each line is a user and then their items. With
        "baskets" it is only items, and its number from 1 is the user. ``time=True`` gives each
        item's position in its line, from 0, as its time.
    missing : str, number or list of them, optional
        More spellings of a missing id or rating, such as ``"NA"`` or ``-1``, in any letter case.
    values : dict, optional
        A number for each word of the rating column, such as ``{"view": 1, "purchase": 5}``.
        With `event` and no `rating`, the words are the event types.

    Returns
    -------
    X : DataFrame
        `user`, `item` and, if the file has times, `time`. Dates, and Unix seconds or
        milliseconds, become datetime64 in UTC; other numbers stay numbers. If the file has event
        types, also `event`.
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
    if id_dtype not in (None, str, int):
        raise ValueError(f"id_dtype must be str, int or None; got {id_dtype!r}.")
    times = cast(Choice, list(time) if isinstance(time, tuple) else time)
    choices = {"user": user, "item": item, "rating": rating, "time": times, "event": event}
    X, y, _ = read_named(
        path,
        choices,
        id_type=id_dtype,
        time_format=time_format,
        sep=sep,
        encoding=encoding,
        layout=layout,
        missing=missing,
        values=values,
        sheet=sheet,
    )
    return X, y


def read_named(
    path: str | os.PathLike,
    choices: dict[str, Choice],
    *,
    id_type: type | None,
    time_format: str | None,
    sep: str | None,
    encoding: str | None,
    layout: LineLayout | None,
    missing: object,
    values: object,
    sheet: str | None = None,
) -> tuple[pd.DataFrame, np.ndarray | None, dict[str, str | int]]:
    """X, y, and for each role the name of its column or, without a header, its position.

    `choices` has the roles user, item, rating and time, and may have event.
    """
    spellings, word_values = _check_missing(missing), _check_values(values)
    _check_time(choices["time"], time_format, layout)
    choices = _check_layout(layout, choices)
    if word_values and choices["rating"] is False:
        raise ValueError(Message(Argument("values="), " needs a column of ratings. Leave it out."))
    with read_columns(
        path,
        partial(is_known, choices=choices),
        partial(_select, choices, list(word_values), id_type, time_format),
        sep=sep,
        encoding=encoding,
        sheet=sheet,
        needs_header=False,
        one_person=choices["user"] is False,
        layout=layout,
    ) as columns:
        X, y, kept = as_log(columns, id_type, time_format, spellings, word_values)
    if not kept.all():
        _report_dropped(columns, kept, path)
    return X, y, {role: columns.table.label(at) for role, at in columns.places.items()}


def _select(
    choices: dict[str, Choice],
    words: list[str],
    id_type: type | None,
    time_format: str | None,
    table: FileTable,
) -> Selection:
    """`words` are what the rating column holds in place of numbers."""
    places = find_columns(table, choices, words)
    ids = [places[role] for role in ("user", "item") if role in places]
    text = list(ids) if id_type is str else []
    if "rating" in places and (words or table.sep == ";"):
        text.append(places["rating"])  # beside semicolons, 1.234 may be a thousand and more
    if "event" in places:
        text.append(places["event"])
    times = [at for role, at in places.items() if role.startswith("time")]
    if time_format is not None and not times:
        problem = Message(" needs a column of times. Pass one as ", Argument("time="), ".")
        raise ValueError(Message(Argument("time_format="), problem))
    if time_format is not None or len(times) > 1:
        text += times
    return Selection(places, ids, text)


def _check_time(time: Choice, time_format: object, layout: object) -> None:
    if isinstance(time, list) and not 1 <= len(time) <= 6:
        raise ValueError(Message(Argument("time"), f" can join 1 to 6 columns; got {time!r}."))
    if time_format is None:
        return
    if not (isinstance(time_format, str) and "%" in time_format):
        rule = f" must be a strptime pattern, such as '%d/%m/%Y'; got {time_format!r}."
        raise ValueError(Message(Argument("time_format"), rule))
    if layout is not None:
        problem = Message(" is for a table, and does not go with ", Argument("layout="), ".")
        raise ValueError(Message(Argument("time_format="), problem))


def _check_missing(missing: object) -> list[str] | None:
    if missing is None:
        return None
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


def _check_layout(layout: object, choices: dict[str, Choice]) -> dict[str, Choice]:
    """The choices, which with a layout are among the columns that `lists_of_cells` makes."""
    if layout not in ("lists", "baskets", None):
        raise ValueError(f"layout must be 'lists', 'baskets' or None; got {layout!r}.")
    if layout is None:
        if choices["time"] is True:
            problem = " takes the position in a line as the time, so it needs "
            raise ValueError(Message(Argument("time=True"), problem, Argument("layout="), "."))
        return choices
    for role, choice in choices.items():
        allowed = {"rating": [False], "event": [False], "time": [False, True]}.get(role, [])
        if choice is not None and not any(choice is value for value in allowed):
            problem = Message(" is for a table, and does not go with ", Argument("layout="), ".")
            raise ValueError(Message(Argument(f"{role}={choice!r}"), problem))
    return {"user": 0, "item": 1, "rating": False, "time": 2 if choices["time"] else False}


def _report_dropped(columns: Columns, kept: np.ndarray, path: str | os.PathLike) -> None:
    rows = columns.frame[~kept]
    filled = np.any([as_labels(rows[at])[0].notna() for at in rows], axis=0)
    lacks = " or ".join(["no id", *(f"no {r}" for r in ("rating", "time") if r in columns.places)])
    if count := filled.sum():
        warn(
            f"{os.fspath(path)}: dropped {count:,} row{'s' if count > 1 else ''} with {lacks}, "
            f"the first of them row {rows.index[filled][0]}."
        )
