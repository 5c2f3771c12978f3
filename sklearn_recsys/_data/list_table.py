"""A table of lists that were made elsewhere, checked and put in order."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .._utils.messages import warn
from .._utils.threads import Threads
from .ids import Ids, encode
from .pairs import arrange
from .table import Table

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


def read_ranked(frame: Any, label: str) -> tuple[Ids, Ids, np.ndarray]:
    """The rows' users and items, and the rows from the lowest rank or else the highest score."""
    users, items, columns = read_listed(frame, label)
    if "rank" in columns:
        keys = _ranks(users, columns, label)
    elif "score" in columns:
        keys = -as_numbers(columns["score"])
        if np.isnan(keys).any():
            raise ValueError(
                f"The score at row {np.isnan(keys).argmax()} of {label} is missing or not a "
                "number. Correct it, or drop the row."
            )
    else:
        raise ValueError(
            f"The lists of {label} need a column 'rank' or 'score'. For rows that "
            "are in order, add rank=lists.groupby('user').cumcount()."
        )
    _refuse_repeats(users, items, label)
    return users, items, np.argsort(keys, kind="stable")


def as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    table = Table(frame)
    return pd.DataFrame({name: table.column(at) for at, name in enumerate(table.names or ())})


def as_numbers(column: Any) -> np.ndarray:
    """NaN stands for whatever is no number."""
    return pd.to_numeric(pd.Series(column), errors="coerce").to_numpy(np.float64, na_value=np.nan)


def read_listed(frame: Any, label: str) -> tuple[Ids, Ids, dict[str, Any]]:
    """The rows' users and items, and the columns that give an order, by their lower-case names."""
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
    columns = {
        name: table.column(at)
        for at, name in enumerate(names)
        if name == "score" or RANK_NAME.fullmatch(name)
    }
    return users, items, columns


def _columns(frame: Any, label: str) -> tuple[Ids, Ids, np.ndarray | None]:
    users, items, columns = read_listed(frame, label)
    if "rank" not in columns:
        orders = {
            f"{name!r} does not rise": as_numbers(columns[name])
            for name in filter(RANK_NAME.fullmatch, columns)
        }
        if "score" in columns:
            orders["their scores do not fall"] = -as_numbers(columns["score"])
        if isinstance(frame, pd.DataFrame) and frame.index.name == "rank":
            orders["the index 'rank' does not rise"] = pd.factorize(frame.index, sort=True)[0]
        for fault, values in orders.items():
            if (pd.Series(values).groupby(users.codes).diff() < 0).any():
                warn(
                    f"The lists of {label} have no rank, so they are taken in row order, in which "
                    f"{fault}. Sort the rows best first, or add a column 'rank'."
                )
        return users, items, None
    return users, items, _ranks(users, columns, label)


def _ranks(users: Ids, columns: dict[str, Any], label: str) -> np.ndarray:
    ranks = as_numbers(columns["rank"])
    if np.isnan(ranks).any():
        raise ValueError(
            f"The rank at row {np.isnan(ranks).argmax()} of {label} is missing or not a number. "
            "Correct it, or drop the column to keep the order of the rows."
        )
    if "score" in columns and _are_reversed(users.codes, ranks, as_numbers(columns["score"])):
        warn(
            f"In the lists of {label}, scores rise with the rank, and the lowest rank was taken "
            "for the best. If it is the worst, negate the column 'rank'."
        )
    return ranks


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
