"""Warnings about a reading that succeeded, but may not be what the file means."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklearn_recsys._data.column_kinds import (
    TIME_NAMES,
    are_dates,
    looks_like_times,
    names_ids,
    plain_name,
)
from sklearn_recsys._data.event_types import listed_types
from sklearn_recsys._data.roles import names_counts
from sklearn_recsys._io.cells import as_numbers
from sklearn_recsys._io.columns import (
    EVENT_NAME,
    Choice,
    is_known,
)
from sklearn_recsys._io.delimited import FileTable
from sklearn_recsys._io.dialect import NUMBER
from sklearn_recsys._io.time_parts import named_parts, unit_of
from sklearn_recsys._io.values import as_labels
from sklearn_recsys._utils.messages import Argument, Message, warn

_EVENT_TYPE = re.compile(
    "(page|product|item)?(view|click|detail|impression|(addto|removefrom)?(cart|basket)"
    "|purchase|transaction|checkout|(dis)?like|wishlist|fav(ou?rite)?|skip|play)(e?d|s|item)?"
    "|pv|buy|bought"
)
_CLOCK = re.compile(r"\d\d?:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[AaPp][Mm])?")
_CLOCK_NAME = re.compile("|".join([*TIME_NAMES, "timeofday"]))
_AFTER_MIDNIGHT = re.compile(r"[1-9]\d?:|:\d?[1-9]")
_MOST_EVENT_TYPES = 50
_MOST_COLUMNS = 200  # that are looked at, since each takes some milliseconds
_OR_POSITIONS = Message("pass the columns as ", Argument("user="), " and ", Argument("item="), ".")


def mention_doubts(
    table: FileTable,
    frame: pd.DataFrame,
    places: dict[str, int],
    choices: dict[str, Choice],
    items: pd.Series,
    y: np.ndarray | None,
) -> None:
    """`frame` is the whole of `table`, and `items` and `y` are what was read from it."""
    unused = [at for at in range(len(table.names)) if at not in places.values()][:_MOST_COLUMNS]
    if remedy := _event_remedy(choices):
        unused = [at for at in unused if not _mention_events(table, at, frame[at], remedy)]
    lacking = [role for role in ("rating", "time") if choices[role] is None and role not in places]
    _mention_unused(table, unused, lacking)
    for role in ("user", "item"):
        if role in places and not isinstance(choices[role], str):
            _mention_unlike_ids(table, role, places[role])
    if not table.headed and choices["user"] is None:
        _mention_index(table.cells(places["user"]))
    # Beside a column of plausible ratings, a handful of items is just a small catalogue.
    if choices["item"] is None and (y is None or not 0 < np.ptp(y) <= 10):
        _mention_small_items(items, table.label(places["item"]))
    if y is not None and not names_counts(table.names[places["rating"]]):
        _mention_unrated(y, table.label(places["rating"]))
    if y is not None and not table.headed and choices["rating"] is None and y[:1000].min() > 1e13:
        doubt = (
            f"Column {places['rating']} was read as the rating, but holds numbers such as "
            f"{y[0]:.0f}. If they are times, pass its position as "
        )
        warn(Message(doubt, Argument("time="), "."))


def _are_events(cells: list[str]) -> bool:
    usual = [bool(_EVENT_TYPE.fullmatch(plain_name(cell))) for cell in cells[:100]]
    return 2 * sum(usual) > len(usual)


def _event_remedy(choices: dict[str, Choice]) -> str:
    """What to do about unused event types. Empty if the choices show that it is known."""
    can_keep = "event" in choices
    if choices.get("event") is not None or choices["rating"] is False:
        return ""
    keep = Message("To keep them, pass it as ", Argument("event="), ". ") if can_keep else ""
    if choices["rating"] is not None:
        return keep and Message(keep, "To go without, pass ", Argument("event=False"), ".")
    return Message(
        keep, "To give each a number, pass it as ", Argument("rating="), " with ",
        Argument("values="), "; to count them alike, pass ", Argument("rating=False"), ".",
    )  # fmt: skip


def _mention_events(table: FileTable, at: int, column: pd.Series, remedy: str) -> bool:
    """Warn if an unused column holds event types, and say whether it does."""
    if not (EVENT_NAME.fullmatch(plain_name(table.names[at])) or _are_events(table.cells(at))):
        return False
    kinds = as_labels(column)[0].dropna().unique().tolist()
    if not 1 < len(kinds) <= _MOST_EVENT_TYPES:
        return False
    doubt = (
        f"Column {table.label(at)!r} looks like event types ({str(kinds[:5])[1:-1][:200]}), which "
        "were all read alike. "
    )
    warn(Message(doubt, remedy))
    return True


def check_types_have_values(events: ArrayLike, y: np.ndarray, name: str) -> None:
    """Shops often record a quantity or a price for purchases alone."""
    largest = pd.Series(np.abs(y)).groupby(np.asarray(events)).max()
    remedy = Message("To read the rows without values, pass ", Argument("rating=False"), ".")
    if largest.isna().any():
        types = listed_types(largest.index[largest.isna()].to_numpy())
        problem = f"Column {name!r} is empty in every row of the type {types}. "
        raise ValueError(Message(problem, remedy))
    if (largest == 0).any():
        types = listed_types(largest.index[largest == 0].to_numpy())
        doubt = (
            f"Column {name!r} is 0 in every row of the type {types}, so no model will take those "
            "for a sign of interest. "
        )
        warn(Message(doubt, remedy))


def _mention_unused(table: FileTable, unused: list[int], lacking: list[str]) -> None:
    """Going without a rating or a time changes every result, so say if one may have been missed."""
    if "time" in lacking and (parts := named_parts([table.names[at] for at in unused])):
        both, none = Argument(f"time={parts}"), Argument("time=False")
        doubt = "No time was read, but its parts may be in several columns. Pass "
        warn(Message(doubt, both, " to join them, or ", none, " to go without."))
        lacking = [role for role in lacking if role != "time"]
    likely: dict[str, list[str | int]] = {"rating": [], "time": []}
    for at in unused if lacking else ():
        cells, name = table.cells(at), table.names[at] if table.headed else str(at)
        has_meaning = names_ids(name) or is_known(name, {}) or unit_of(name)
        if looks_like_times(name, cells):
            likely["time"].append(table.label(at))
        elif cells and NUMBER.fullmatch(cells[0]) and not has_meaning and ":" not in cells[0]:
            likely["rating"].append(table.label(at))
    for role in lacking:
        if names := likely[role][:10]:
            doubt = f"No {role} was read, but it may be among the columns {names}. Pass one as "
            one, none = Argument(f"{role}="), Argument(f"{role}=False")
            warn(Message(doubt, one, ", or ", none, " to go without."))


def mention_times_of_day(table: FileTable, places: dict[str, int]) -> None:
    """Warn if the time is a date alone, and an unused column has the rest of it."""
    date, dates = table.names[places["time"]], table.cells(places["time"])
    for at, clock in enumerate(table.names[:_MOST_COLUMNS]):
        cells = [] if at in places.values() else table.cells(at)
        is_clock = _CLOCK_NAME.fullmatch(plain_name(clock)) and _CLOCK.match("".join(cells[:1]))
        if not (is_clock or (cells and unit_of(clock) == "hour")):
            continue
        if are_dates(dates) and not any(map(_AFTER_MIDNIGHT.search, dates)):
            doubt = f"The time was read from {date!r}, without the times of day in {clock!r}. "
            warn(Message(doubt, "To use both, pass ", Argument(f"time={[date, clock]}"), "."))
        return


def _mention_unlike_ids(table: FileTable, role: str, at: int) -> None:
    cells = table.cells(at)
    kinds = {
        "dates": are_dates(cells),
        "times of day": bool(cells) and all(map(_CLOCK.fullmatch, cells)),
        "event types": not table.headed and _are_events(cells),
    }
    for kind in filter(kinds.get, kinds):
        doubt = f"Column {table.label(at)!r} was read as the {role}, but holds {kind} such as "
        warn(Message(doubt, f"{cells[0][:80]!r}. If that is wrong, ", _OR_POSITIONS))


def _mention_index(cells: list[str]) -> None:
    if len(cells) > 5 and cells == list(map(str, range(len(cells)))):
        doubt = "The first column counts the rows from 0, and was read as the user. "
        warn(Message(doubt, "If it is an index, ", _OR_POSITIONS))


def _mention_small_items(items: pd.Series, label: str | int) -> None:
    def small(some: pd.Series) -> bool:
        numbers = as_numbers([str(item) for item in some.unique()[:22]])
        return len(numbers) <= 21 and bool(np.isin(numbers, np.arange(0, 10.5, 0.5)).all())

    # The first rows settle most files, without a pass over all.
    if small(items.head(1000)) and small(items) and 3 <= items.nunique() <= len(items) / 2:
        doubt = (
            f"Column {label!r} was read as the item, but holds only {items.nunique()} numbers up "
            "to 10, which look like ratings. To settle it, "
        )
        warn(Message(doubt, _OR_POSITIONS))


def _mention_unrated(y: np.ndarray, label: str | int) -> None:
    # A scale that really goes below 0 is symmetric, or has values between -1 and 0.
    if len(y) > 6 and y.min() == -1 and 4 <= y.max() <= 100 and not ((y > -1) & (y < 0)).any():
        doubt = (
            f"Column {label!r} has -1 in {(y == -1).sum():,} of its rows, beside values up to "
            f'{y.max():g}. That was read as a value. If it means "not rated", pass '
        )
        warn(Message(doubt, Argument("missing=-1"), "."))
