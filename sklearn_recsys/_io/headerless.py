"""The columns of a file without a header: user, item, rating and time, in that order.

Event types and times are known by their cells, and are found wherever they stand.
"""

import re
from collections.abc import Iterator

import numpy as np

from sklearn_recsys._data.roles import (
    are_dates,
    are_numbers,
    are_ratings,
    are_stars,
    are_times,
    as_numbers,
    check_may_be_ids,
    find_role,
)
from sklearn_recsys._data.times import epoch_unit
from sklearn_recsys._io.table import FileTable
from sklearn_recsys._utils.messages import Argument, Message

LAYOUTS = Message(
    "If each line is a user and then their items, pass ", Argument("layout='lists'"),
    "; if it is a basket of items, ", Argument("layout='baskets'"), ".",
)  # fmt: skip
_POSITIONS = Message("positions as ", Argument("user="), " and ", Argument("item="), ".")


def check_is_table(table: FileTable, one_person: bool, has_words: bool) -> None:
    """Refuse lists, blocks, and a first row that may as well be a header."""
    if table.ragged and not (one_person or has_words or _ends_in_values(table)):
        problem = "The lines differ in length, so they look like lists and not like a table. "
        raise ValueError(Message(problem, LAYOUTS, " For a table, pass ", _POSITIONS))
    if table.headed is None and len(table.names) == 2 - one_person:
        problem = (
            f"The first row, {table.sample.iloc[0].tolist()}, may be a header or data. Pass the "
            "columns' names if it is a header, and otherwise their "
        )
        item = Message("position as ", Argument("item="), ".")
        raise ValueError(Message(problem, item if one_person else _POSITIONS))
    if table.sep == "" and any(re.fullmatch(r"\d+:", cell) for cell in table.cells(0)):
        raise ValueError("Blocks under lines such as '77:' are read from text. Save it as CSV.")


def _ends_in_values(table: FileTable) -> bool:
    """Whether what some lines lack is a rating or a time, and not more items."""
    extras = [table.cells(at) for at in range(2, len(table.names))]
    if len(extras) <= 2 and any(map(are_times, extras)):
        return True
    if len(extras) != 1:
        return False
    return are_ratings(extras[0]) or (
        are_numbers(extras[0]) and not {*extras[0]} & {*table.cells(1)}
    )


def find_by_place(
    table: FileTable, wanted: list[str], free: list[int], one_person: bool
) -> Iterator[tuple[str, list[int]]]:
    """Each of the `wanted` roles, with its column among the `free` ones or an empty list."""
    n_ids = 2 - one_person
    # A wider table has no usual order.
    is_short = len(table.names) <= n_ids + 2
    times = [at for at in free if are_times(table.cells(at))] if is_short else []
    not_ids = [at for at in times if are_dates(table.cells(at))]
    if "item" in wanted and "time" in wanted and _time_stands_early(table, times, n_ids):
        not_ids = times
    # Event types go first, since they would pass for ids.
    for role in sorted(wanted, key=lambda role: role != "event"):
        if role == "event" or not is_short:
            found = find_role(table, role, free)
        elif role == "time":
            found = [at for at in free if at in times] or [at for at in free if at == n_ids + 1]
        else:
            found = [at for at in free if at not in (times if role == "rating" else not_ids)]
        for at in found[:1]:
            _check_fits(table, role, at)
            free = [other for other in free if other != at]
        yield role, found[:1]


def _check_fits(table: FileTable, role: str, at: int) -> None:
    cells, n_columns = table.cells(at), len(table.names)
    if role in ("user", "item"):
        check_may_be_ids(table, role, at)
    counts_rows = len(cells) > 5 and cells == list(map(str, range(len(cells))))
    if role == "user" and counts_rows and n_columns > 2 and not are_stars(table.cells(2)):
        raise table.doubt(role, "The first column counts the rows, so it may not be the user.")
    is_last_id = role == "item" and not any(map(are_ratings, map(table.cells, range(2, n_columns))))
    if is_last_id and are_stars(cells) and len(cells) >= 2 * len(set(cells)):
        raise table.doubt(role, f"Column {at} holds ratings, it seems, where the item belongs.")
    if role == "rating" and are_numbers(cells) and as_numbers(cells).min() > 1e13:
        raise table.doubt("time", f"Column {at} may be the time: it holds {cells[0]!r}.")


def _time_stands_early(table: FileTable, times: list[int], n_ids: int) -> bool:
    """Whether numbers such as Unix times, where an id belongs, are the time.

    Ids can be such numbers too. They are, if they recur or if ratings stand in their usual place.
    """
    if len(table.names) <= n_ids or len(times) != 1 or (at := times[0]) >= n_ids:
        return False
    if not are_numbers(cells := table.cells(at)):
        return False
    numbers = as_numbers(cells)
    usual_rating, *later = (table.cells(at) for at in range(n_ids, len(table.names)))
    rated = are_ratings(usual_rating) and not any(map(are_ratings, later))
    # The time of an order comes with one user. Whole days and hours recur as ids do.
    n_pairs = len(table.sample[list(range(n_ids))].drop_duplicates())
    is_fine = epoch_unit(numbers) is not None and (numbers % 3600).any()
    recurs = is_fine and n_pairs > 1.1 * len(set(numbers))
    steps = np.diff(numbers)
    in_order = len(steps) > 10 and (steps >= 0).all()

    if not (recurs or rated) and np.isnan(as_numbers(usual_rating)).all():
        return True  # words are no ratings, so they are the last id
    if recurs and (rated or steps.max() > 60):
        return False
    # One sign is not enough for sorted numbers: times may recur within a busy second, or stand
    # before a few items that pass for ratings.
    if (recurs or rated) and not in_order:
        return False
    problem = f"Column {at} holds numbers such as {cells[0]}, which may be times or ids. Pass "
    raise ValueError(Message(problem, "the ids' ", _POSITIONS))
