"""From the cells of a log's columns to X and y."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklearn_recsys._data.event_types import listed_types
from sklearn_recsys._data.roles import check_not_placeholder, names_counts, names_ratings
from sklearn_recsys._io.ids import as_events, as_ids, check_no_line_breaks, id_labels
from sklearn_recsys._io.selection import Columns
from sklearn_recsys._io.values import as_labels, as_ratings, as_times, find_spellings, from_words
from sklearn_recsys._utils.messages import Argument, Message

# How surveys and exports write "not rated".
_LOW_CODES, _HIGH_CODES = (-1, -9, -99, -999, -9999), (99, 999, 9999)


def as_log(
    columns: Columns,
    id_type: type | None,
    time_format: str | None,
    missing: list[str] | None,
    values: Mapping[str, float],
) -> tuple[pd.DataFrame, np.ndarray | None, np.ndarray]:
    """X, y, and which rows of the frame they are. A row that lacks a value is left out."""
    table, places, frame = columns
    if not len(frame):
        raise ValueError("There is a header, and no rows.")
    cells = {role: frame[at].rename(table.names[at] or role) for role, at in places.items()}
    id_roles = [role for role in ("user", "item") if role in cells]
    label = partial(id_labels, delimited=bool(table.sep) and id_type is not int)
    with ThreadPoolExecutor(2) as pool:
        labels = dict(zip(id_roles, pool.map(label, [cells[r] for r in id_roles]), strict=True))
    has_ids = np.all([column.notna() for column, _ in labels.values()], axis=0)
    if missing:
        has_ids &= ~_spelt_as_missing(cells, missing)
    _check_some(has_ids, cells, id_roles)
    cells = {role: _rows(column, has_ids) for role, column in cells.items()}

    events = None
    if "event" in cells:
        events = as_events(cells["event"], cells["event"].name, missing or [])
    y, is_complete = None, np.ones(has_ids.sum(), bool)
    if (rating := cells.get("rating")) is not None and values:
        y = from_words(rating, rating.name, values)
    elif rating is not None:
        y = as_ratings(rating, rating.name, table.sep)
        if missing is None:
            _check_no_code_for_unrated(y, rating.name)
    if y is not None:
        is_complete = ~np.isnan(y)
        _check_no_type_is_lost(is_complete, "rating", cells, events)
    if times := [column for role, column in cells.items() if role.startswith("time")]:
        is_dated = np.any([column.notna() for column in times], axis=0)
        _check_no_type_is_lost(is_dated, "time", cells, events)
        if is_dated.mean() < 0.5:
            raise table.doubt("time", f"Column {times[0].name!r} is empty in most rows.")
        is_complete &= is_dated
    _check_some(is_complete, cells, [role for role in ("rating", "time") if role in cells])
    kept = has_ids.copy()
    kept[has_ids] = is_complete

    X = {}
    if "user" not in labels:
        X["user"] = as_ids(pd.Series(np.zeros(kept.sum(), np.int64)), None, "user", id_type)
    for role, (column, text) in labels.items():
        if not kept.all():  # a dropped row such as "Total" has no say in the type of the ids
            column, text = (column[kept], None) if text is None else as_labels(column[kept])
        if table.sep:
            check_no_line_breaks(column, text, column.name)
        X[role] = ids = as_ids(column, text, column.name, id_type)
        if len(ids) > 1 and ids[0] == ids[-1] and (ids == ids[0]).all():
            check_not_placeholder(table, role, places[role], ids[0], len(ids))
    if times:
        X["time"] = as_times([_rows(column, is_complete) for column in times], time_format)
    if events is not None:
        X["event"] = _rows(events, is_complete)
    return pd.DataFrame(X, copy=False), None if y is None else _rows(y, is_complete), kept


def _rows(column: pd.Series, kept: np.ndarray) -> pd.Series:
    return column if kept.all() else column[kept]


def _spelt_as_missing(cells: dict[str, pd.Series], spellings: list[str]) -> np.ndarray:
    """The rows in which an id or the rating is one of the spellings."""
    found, of_ids = [], spellings
    if "rating" in cells:
        found = [find_spellings(cells["rating"], [spelling]) for spelling in spellings]
        # 0 or 99 for "not rated" is likely to be somebody's id as well.
        pairs = zip(spellings, found, strict=True)
        of_ids = [spelling for spelling, rows in pairs if not (spelling.isdigit() and rows.any())]
    found += [find_spellings(cells[role], of_ids) for role in ("user", "item") if role in cells]
    return np.any(found, axis=0)


def _check_some(kept: np.ndarray, cells: dict[str, pd.Series], roles: Sequence[str]) -> None:
    if not kept.any():
        names = " and ".join(repr(cells[role].name) for role in roles)
        remedy = Message(*(part for role in roles for part in (" or ", Argument(f"{role}="))))
        problem = f"No row has a value in {names}. If that is the wrong column, pass another as "
        raise ValueError(Message(problem, *remedy.parts[1:], "."))


def _check_no_type_is_lost(
    is_filled: np.ndarray, role: str, cells: dict[str, pd.Series], events: ArrayLike | None
) -> None:
    """Shops often record a quantity or a date for purchases alone."""
    if events is not None and is_filled.any() and not is_filled.all():
        by_type = pd.Series(is_filled).groupby(np.asarray(events)).any()
        if not by_type.all():
            types = listed_types(by_type.index[~by_type].to_numpy())
            problem = f"Column {cells[role].name!r} is empty in every row of the type {types}. "
            keep, drop = Argument(f"{role}=False"), Argument("event=False")
            remedy = Message("To keep those rows, pass ", keep, "; to drop them, ", drop, ".")
            raise ValueError(Message(problem, remedy))


def _check_no_code_for_unrated(y: np.ndarray, name: str) -> None:
    """Refuse a number such as -1 or 99 that stands apart from a scale of ratings."""
    if names_counts(name) or len(y) <= 6 or np.isnan(lowest := np.fmin.reduce(y)):
        return
    highest = np.fmax.reduce(y)
    if lowest in _LOW_CODES:
        # A scale that really goes below 0 is symmetric, or has other negative values.
        code, others = lowest, y[y > lowest]
        is_code = len(others) > 0 and others.min() >= 0 and 4 <= highest <= 100
        is_code = is_code and highest != -lowest
    elif highest in _HIGH_CODES:
        code, others = highest, y[y < highest]
        is_code = names_ratings(name) and len(others) > 0 and 4 <= others.max() <= 10
    else:
        return
    if is_code:
        problem = (
            f"Column {name!r} has {code:g} in {(y == code).sum():,} of its rows, beside values up "
            f'to {others.max():g}. If it means "not rated", pass '
        )
        drop, keep = Argument(f"missing={code:g}"), Argument("missing=''")
        raise ValueError(Message(problem, drop, "; if it is a value, ", keep, "."))
