"""A user's own file of interactions."""

import os
from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys._warnings import warn
from sklearn_recsys.datasets._columns import find_columns, is_known
from sklearn_recsys.datasets._table import naming, open_table
from sklearn_recsys.datasets._values import as_ids, as_labels, as_ratings, as_times

_ID_DTYPES = {None: None, str: str, "str": str, int: int, "int": int, np.int64: int, "int64": int}


def read_interactions(
    path: str | os.PathLike,
    *,
    user: str | int | None = None,
    item: str | int | None = None,
    rating: str | int | None = None,
    time: str | int | None = None,
    id_dtype: type | str | None = None,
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
    with naming(path):
        table = open_table(path, sep, encoding, partial(is_known, choices=choices))
        places = find_columns(table, choices)
        names = {role: table.names[at] or role for role, at in places.items()}
        text = [places["user"], places["item"]] if id_type is str else []
        if "rating" in places and table.sep == ";":
            text.append(places["rating"])  # here 1.234 may be a thousand and more
        frame = table.load(text, ids=[places["user"], places["item"]])
        sep = table.sep
        del table

        users, items = as_labels(frame[places["user"]]), as_labels(frame[places["item"]])
        keep = (users.notna() & items.notna()).to_numpy(bool, copy=True)
        # Files that were joined end to end repeat their header.
        repeat = _equals(users, names["user"]) & _equals(items, names["item"])
        keep &= ~repeat
        y = None
        if "rating" in places:
            ratings = as_ratings(_rows(frame[places["rating"]], keep), names["rating"], sep)
            rated = ~np.isnan(ratings)
            keep[keep.copy()] = rated
            y = ratings[rated]
        if not keep.any():
            wanted = " and ".join(repr(names[role]) for role in places if role != "time")
            raise ValueError(f"No row has a value in each of the columns {wanted}.")

        X = {
            "user": as_ids(_rows(users, keep), names["user"], id_type),
            "item": as_ids(_rows(items, keep), names["item"], id_type),
        }
        if "time" in places:
            X["time"] = as_times(_rows(frame[places["time"]], keep), names["time"])
    _report_dropped(frame[~keep & ~repeat], path, "no id" if y is None else "no id or no rating")
    return pd.DataFrame(X), y


def _equals(labels: pd.Series, text: str) -> np.ndarray:
    return np.zeros(len(labels), bool) if labels.dtype.kind == "i" else (labels == text).to_numpy()


def _rows(column: pd.Series, keep: np.ndarray) -> pd.Series:
    return column if keep.all() else column[keep]


def _report_dropped(rows: pd.DataFrame, path: str | os.PathLike, reason: str) -> None:
    filled = np.zeros(len(rows), bool)
    for at in rows:
        filled |= as_labels(rows[at]).notna().to_numpy()
    if count := filled.sum():
        warn(
            f"{os.fspath(path)}: dropped {count:,} row{'s' if count > 1 else ''} with {reason}, "
            f"the first of them row {rows.index[filled][0]}."
        )
