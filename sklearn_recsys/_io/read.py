"""A user's own file of interactions."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from sklearn_recsys._io.columns import Choice, find_columns, is_known
from sklearn_recsys._io.delimited import FileTable
from sklearn_recsys._io.doubts import (
    check_types_have_values,
    mention_doubts,
    mention_times_of_day,
)
from sklearn_recsys._io.lists import LineLayout
from sklearn_recsys._io.selection import Selection, read_columns
from sklearn_recsys._io.time_parts import join_times
from sklearn_recsys._io.values import (
    as_events,
    as_id_labels,
    as_ids,
    as_labels,
    as_ratings,
    as_times,
    find_spellings,
    from_words,
)
from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys._utils.typing import Column

_ID_DTYPES = {None: None, str: str, "str": str, int: int, "int": int, np.int64: int, "int64": int}
# A row that lacks one of these is dropped.
_REQUIRED = ["user", "item", "rating"]


def read_interactions(
    path: str | os.PathLike[str],
    *,
    user: Column | Literal[False] = None,
    item: Column = None,
    rating: Column | Literal[False] = None,
    time: Column | Sequence[str | int] | bool = None,
    time_format: str | None = None,
    event: Column | Literal[False] = None,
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
        `time` may also be a list of columns to join: a date and a time of day, or year, month, day
        and perhaps hour, minute and second.
    time_format : str, optional
        A `strptime` pattern for the times, such as ``"%d/%m/%Y"``. Several columns are joined by
        spaces. Without a year in the pattern, the year is 2000.
    event : str or int, optional
        A column of event types, such as view and purchase, to keep as ``X["event"]``. Words that
        differ only in letter case are one type, and a missing type is an error. ``event=False``
        reads no event types, and silences the warning about a column that looks like them.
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
        With `event` and no `rating`, the words are the event types.

    Returns
    -------
    X : DataFrame
        `user`, `item` and, if the file has times, `time`. Dates, and Unix seconds or
        milliseconds, become datetime64 in UTC; other numbers stay numbers. With `event`, also
        `event`.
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
    choices: dict[str, Any] = {"user": user, "item": item, "rating": rating}
    choices |= {"time": list(time) if isinstance(time, tuple) else time, "event": event}
    X, y, _ = read_named(
        path,
        choices,
        id_type=id_type,
        time_format=time_format,
        sep=sep,
        encoding=encoding,
        layout=layout,
        missing=missing,
        values=values,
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
) -> tuple[pd.DataFrame, np.ndarray | None, dict[str, str | int]]:
    """X, y, and for each role the name of its column or, without a header, its position.

    `choices` has the roles user, item, rating and time, and may have event.
    """
    spellings, numbers = _check_missing(missing), _check_values(values)
    _check_time(choices["time"], time_format, layout)
    choices = _check_layout(layout, choices)
    if numbers and choices["rating"] is False:
        raise ValueError(Message(Argument("values="), " needs a column of ratings. Leave it out."))
    one_person = choices["user"] is False
    with read_columns(
        path,
        partial(is_known, choices=choices),
        partial(_select, choices=choices, words=list(numbers), id_type=id_type, form=time_format),
        sep=sep,
        encoding=encoding,
        needs_header=False,
        one_person=one_person,
        layout=layout,
    ) as (table, places, frame):
        names = {role: table.names[at] or role for role, at in places.items()}
        cells = {role: frame[at].rename(names[role]) for role, at in places.items()}
        ids = {role: cells[role] for role in ("user", "item") if role in cells}
        label = as_id_labels if table.sep and id_type is not int else as_labels
        with ThreadPoolExecutor(2) as pool:
            labels = dict(zip(ids, pool.map(label, ids.values()), strict=True))
        keep = np.all([column.notna() for column, _ in labels.values()], axis=0)
        if spellings:
            keep &= ~_find_missing(cells, spellings)
        # Before the rows with no rating are dropped, since the types may give the ratings.
        events = None
        if "event" in cells and keep.any():
            events = as_events(_rows(cells["event"], keep), names["event"], spellings)
        y = None
        if "rating" in cells:
            column, name = _rows(cells["rating"], keep), names["rating"]
            y = (
                from_words(column, name, numbers)
                if numbers
                else as_ratings(column, name, table.sep)
            )
            if events is not None and not numbers:
                check_types_have_values(events, y, name)
            if (unrated := np.isnan(y)).any():
                keep[np.flatnonzero(keep)[unrated]] = False
                y, events = y[~unrated], None if events is None else events[~unrated]
        if not len(keep):
            raise ValueError("There is a header, and no rows.")
        if not keep.any():
            raise _no_rows([names[role] for role in _REQUIRED if role in names])

        X = {}
        if one_person:
            X["user"] = as_ids(pd.Series(np.zeros(keep.sum(), np.int64)), None, "user", id_type)
        for role, (column, distinct) in labels.items():
            if not keep.all():  # a dropped row such as "Total" has no say in the type of the ids
                column, distinct = label(column[keep])
            X[role] = as_ids(column, distinct, names[role], id_type)
        if parts := [_rows(cells[role], keep) for role in cells if role.startswith("time")]:
            times = join_times(parts, time_format is not None) if parts[1:] else parts[0]
            X["time"] = as_times(times, " + ".join(part.name for part in parts), time_format)
        if events is not None:
            X["event"] = events
        log = pd.DataFrame(X, copy=False)
        mention_doubts(table, frame, places, choices, log["item"], None if numbers else y)
    if not keep.all():
        _report_dropped(frame[~keep], path, "no id" if y is None else "no id or no rating")
    return log, y, {role: table.label(at) for role, at in places.items()}


def _select(
    table: FileTable,
    choices: dict[str, Choice],
    words: list[str],
    id_type: type | None,
    form: str | None,
) -> Selection:
    """`words` stand for ratings, and `form` is the format of the times."""
    places = find_columns(table, choices, words)
    if choices["time"] is None and "time" in places:
        mention_times_of_day(table, places)
    ids = [places[role] for role in ("user", "item") if role in places]
    text = list(ids) if id_type is str else []
    if "rating" in places and (words or table.sep == ";"):
        text.append(places["rating"])  # beside semicolons, 1.234 may be a thousand and more
    if "event" in places:
        text.append(places["event"])
    times = [at for role, at in places.items() if role.startswith("time")]
    if form is not None and not times:
        problem = Message(" needs a column of times. Pass one as ", Argument("time="), ".")
        raise ValueError(Message(Argument("time_format="), problem))
    if form is not None or len(times) > 1:
        text += times
    return Selection(places, ids, text)


def _no_rows(names: list[str]) -> ValueError:
    problem = f"No row has a value in each of the columns {', '.join(map(repr, names))}. "
    remedy = Message(Argument("user="), ", ", Argument("item="), " or ", Argument("rating="))
    return ValueError(Message(problem, "If one is the wrong column, pass another as ", remedy, "."))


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


def _check_layout(layout: object, choices: dict[str, Choice]) -> dict[str, Choice]:
    """The choices, which with a layout are among the columns that `read_lists` makes."""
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


def _find_missing(cells: dict[str, pd.Series], spellings: list[str]) -> np.ndarray:
    """The rows in which an id or the rating is one of the spellings."""
    found = {role: find_spellings(cells[role], spellings) for role in _REQUIRED if role in cells}
    # 0 or 99 for "not rated" is likely to be somebody's id as well.
    numbers = [spelling for spelling in spellings if spelling.isdigit()]
    if numbers and "rating" in found and found["rating"].any():
        for role in (role for role in found if role != "rating"):
            if (lost := find_spellings(cells[role], numbers) & ~found["rating"]).any():
                doubt = (
                    f" applies to ids too, and dropped {lost.sum():,} of the rated rows for their "
                    f"{role}. If that is a real id, leave the option out and filter y."
                )
                warn(Message(Argument("missing="), doubt))
    return np.any(list(found.values()), axis=0)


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
