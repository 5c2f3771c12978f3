"""A table of lists that were made elsewhere, checked and put in order."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .._data.ids import Ids, encode
from .._data.pairs import arrange
from .._data.table import Table
from .._utils.messages import warn
from .._utils.threads import Threads

RANK_NAME = re.compile("rank|ranking|position|pos|slot")


def read_list_table(frame: Any, label: str) -> tuple[Ids, Ids]:
    """The rows' users and items, by user and best first."""
    users, items, ranks = _columns(frame, label)
    _refuse_repeats(users, items, label)
    if not len(users.codes):
        return users, items
    levels, codes = np.zeros(1), np.zeros(len(users.codes), np.int32)
    if ranks is not None:
        codes, levels = pd.factorize(ranks, sort=True)
    with Threads(1) as threads:
        shape = len(users.distinct), len(levels)
        lists, listed = arrange(users.codes, codes.astype(np.int32), items.codes, shape, threads)
    rows = lists.rows()
    if ranks is not None and ((np.diff(rows) == 0) & (np.diff(lists.indices) == 0)).any():
        warn(f"Some lists in {label} have items of equal rank. Those are taken in row order.")
    return Ids(users.distinct, rows), Ids(items.distinct, listed)


def _columns(frame: Any, label: str) -> tuple[Ids, Ids, np.ndarray | None]:
    if not hasattr(frame, "columns"):
        raise TypeError(
            f"The lists of {label} must be a frame with the columns 'user' and 'item'; got a "
            f"{type(frame).__name__}."
        )
    table = Table(frame)
    if not table.n_rows and not table.n_columns:
        table = Table(pd.DataFrame(columns=["user", "item"]))
    names = [str(name).lower() for name in table.names or ()]
    if names.count("user") != 1 or names.count("item") != 1 or names.count("rank") > 1:
        raise ValueError(
            f"The lists of {label} need one column 'user' and one 'item', and may have one "
            f"'rank'; got the columns {table.names or list(range(table.n_columns))}. Rename them."
        )
    if table.n_rows and pd.api.types.is_list_like(next(iter(table.column(names.index("item"))))):
        raise TypeError(
            f"The column 'item' of {label} holds whole lists. Give each item a row, with "
            "explode('item')."
        )
    users, items = (
        encode(table.column(names.index(name)), f"The column {name!r} of {label}")
        for name in ("user", "item")
    )

    def numbers(name: str) -> np.ndarray:
        column = pd.to_numeric(pd.Series(table.column(names.index(name))), errors="coerce")
        return column.to_numpy(np.float64, na_value=np.nan)

    if "rank" not in names:
        orders = {
            f"{name!r} does not rise": numbers(name) for name in filter(RANK_NAME.fullmatch, names)
        }
        if "score" in names:
            orders["their scores do not fall"] = -numbers("score")
        if isinstance(frame, pd.DataFrame) and frame.index.name == "rank":
            orders["the index 'rank' does not rise"] = pd.factorize(frame.index, sort=True)[0]
        for fault, values in orders.items():
            if (pd.Series(values).groupby(users.codes).diff() < 0).any():
                warn(
                    f"The lists of {label} have no rank, so they are taken in row order, in which "
                    f"{fault}. Sort the rows best first, or add a column 'rank'."
                )
        return users, items, None
    ranks = numbers("rank")
    if np.isnan(ranks).any():
        raise ValueError(
            f"The rank at row {np.isnan(ranks).argmax()} of {label} is missing or not a number. "
            "Correct it, or drop the column to keep the order of the rows."
        )
    if "score" in names and _are_reversed(users.codes, ranks, numbers("score")):
        warn(
            f"In the lists of {label}, scores rise with the rank, and the lowest rank was taken "
            "for the best. If it is the worst, negate the column 'rank'."
        )
    return users, items, ranks


def _are_reversed(users: np.ndarray, ranks: np.ndarray, scores: np.ndarray) -> bool:
    """As pandas' `rank` makes them by default. Re-ranked lists go both ways."""
    some = np.flatnonzero(np.isin(users, users[:100]))
    some = some[np.lexsort((ranks[some], users[some]))]
    steps = np.diff(scores[some])[np.diff(users[some]) == 0]
    return bool((steps > 0).sum() > 2 and not (steps < 0).any())


def _refuse_repeats(users: Ids, items: Ids, label: str) -> None:
    """A repeated item could be a hit twice."""
    keys = np.sort(users.codes.astype(np.int64) << 32 | items.codes)
    if len(repeated := keys[1:][keys[1:] == keys[:-1]]):
        user, item = divmod(int(repeated[0]), 2**32)
        raise ValueError(
            f"The item {items.distinct[[item]].tolist()[0]!r} is more than once in the list of the "
            f"user {users.distinct[[user]].tolist()[0]!r} in {label}. Keep one list for each "
            "user, with each item once."
        )
