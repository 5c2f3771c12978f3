"""A user's own file of interactions."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from sklearn_recsys._utils.messages import warn
from sklearn_recsys._utils.typing import Column
from sklearn_recsys.datasets._reading.columns import find_columns, is_known
from sklearn_recsys.datasets._reading.table import open_table
from sklearn_recsys.datasets._reading.values import (
    as_ids,
    as_labels,
    as_ratings,
    as_times,
    check_flat,
)

_ID_DTYPES = {None: None, str: str, "str": str, int: int, "int": int, np.int64: int, "int64": int}


def read_interactions(
    path: str | os.PathLike[str],
    *,
    user: Column = None,
    item: Column = None,
    rating: Column | Literal[False] = None,
    time: Column | Literal[False] = None,
    id_dtype: type[str | int | np.int64] | Literal["str", "int", "int64"] | None = None,
    sep: str | None = None,
    encoding: str | None = None,
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Read a file of ratings, plays or orders.

    Columns are found by their usual names or, without a header, taken as user, item, rating and
    time. Rows with no id or no rating are dropped with a warning. Whatever is ambiguous is an
    error that names the cause.

    Parameters
    ----------
    path : path
        Delimited text or JSON Lines, compressed or not; Parquet; or xlsx.
    user, item, rating, time : str or int, optional
        A column's name, or its position from 0. ``rating=False`` and ``time=False`` leave that
        column out.
    id_dtype : {str, int}, optional
        By default a column of plain integers (also as ``17001.0``) becomes integers, and any
        other keeps its spelling as text (``0042``, ``NA``). `str` always keeps the spelling;
        `int` requires integers.
    sep : str, optional
        The separator. By default it is found among tab, ``::``, ``;``, ``,``, ``|`` and spaces.
    encoding : str, optional
        By default it is found among UTF-8, UTF-16 and Windows-1252.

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
    return read_named(path, choices, id_type, sep, encoding)[:2]


def read_named(
    path: str | os.PathLike,
    choices: dict[str, Column],
    id_type: type | None,
    sep: str | None,
    encoding: str | None,
) -> tuple[pd.DataFrame, np.ndarray | None, dict[str, str | int]]:
    """X, y, and for each role the name of its column or, without a header, its position."""
    with open_table(path, sep, encoding, partial(is_known, choices=choices)) as table:
        places = find_columns(table, choices)
        names = {role: table.names[at] or role for role, at in places.items()}
        ids = [places["user"], places["item"]]
        text = list(ids) if id_type is str else []
        if "rating" in places and table.sep == ";":
            text.append(places["rating"])  # here 1.234 may be a thousand and more
        frame = table.load(text, ids)
        for role in ("user", "item") if table.sep is None else ():
            check_flat(frame[places[role]], names[role])

        with ThreadPoolExecutor(2) as pool:
            labels = dict(
                zip(["user", "item"], pool.map(as_labels, [frame[at] for at in ids]), strict=True)
            )
        keep = (labels["user"][0].notna() & labels["item"][0].notna()).to_numpy(bool, copy=True)
        repeat = _repeated_headers(labels, names)
        keep &= ~repeat
        y = None
        if "rating" in places:
            y = as_ratings(_rows(frame[places["rating"]], keep), names["rating"], table.sep)
            if (unrated := np.isnan(y)).any():
                keep[np.flatnonzero(keep)[unrated]] = False
                y = y[~unrated]
        if not keep.any():
            wanted = ", ".join(repr(names[role]) for role in places if role != "time")
            raise ValueError(f"No row has a value in each of the columns {wanted}.")

        X = {}
        for role, (column, cells) in labels.items():
            if not keep.all():  # a dropped row such as "Total" has no say in the type of the ids
                column, cells = as_labels(column[keep])
            X[role] = as_ids(column, cells, names[role], id_type)
        if "time" in places:
            X["time"] = as_times(_rows(frame[places["time"]], keep), names["time"])
    _report_dropped(frame[~keep & ~repeat], path, "no id" if y is None else "no id or no rating")
    return pd.DataFrame(X, copy=False), y, {r: table.names[at] or at for r, at in places.items()}


def _repeated_headers(
    labels: dict[str, tuple[pd.Series, pd.Index | None]], names: dict[str, str]
) -> np.ndarray:
    """Files that were joined end to end have their header more than once."""
    if all(cells is not None and names[role] in cells for role, (_, cells) in labels.items()):
        return np.all([column.isin([names[role]]) for role, (column, _) in labels.items()], axis=0)
    return np.zeros(len(labels["user"][0]), bool)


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
