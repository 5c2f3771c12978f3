"""A table of lists that were made elsewhere, checked and put in order."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.messages import warn
from .._utils.threads import Threads
from .._utils.typing import TableLike
from .ids import Ids, encode
from .pairs import arrange
from .table import Table

RANK_NAME = re.compile("rank|ranking|position|pos|slot")
# What other libraries call a score. It may also be a mere attribute, such as an item's rating.
_SCORE_NAME = re.compile(
    r".+score|scores|pred(ict\w*)?|est(imate)?|rating|prob(a|ability)?|relevance|similarity"
)


def read_list_table(frame: TableLike, label: str) -> tuple[Ids, Ids]:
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


def read_ranked(frame: TableLike, label: str) -> tuple[Ids, Ids, np.ndarray]:
    """The rows' users and items, and the rows from the lowest rank or else the highest score."""
    users, items, columns = read_listed(frame, label)
    if "rank" in columns:
        keys = _ranks(users, columns, label)
    elif "score" in columns:
        keys = _minus_scores(columns, label)
    else:
        raise ValueError(
            f"The lists of {label} need a column 'rank' or 'score'. For rows that "
            "are in order, add rank=lists.groupby('user').cumcount()."
        )
    _refuse_repeats(users, items, label)
    return users, items, np.argsort(keys, kind="stable")


def as_pandas(frame: TableLike) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    table = Table(frame)
    return pd.DataFrame({name: table.column(at) for at, name in enumerate(table.names or ())})


def as_numbers(column: ArrayLike) -> np.ndarray:
    """NaN stands for whatever is no number."""
    return pd.to_numeric(pd.Series(column), errors="coerce").to_numpy(np.float64, na_value=np.nan)


def read_listed(frame: TableLike, label: str) -> tuple[Ids, Ids, dict[str, ArrayLike]]:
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
        if name == "score" or RANK_NAME.fullmatch(name) or _SCORE_NAME.fullmatch(name)
    }
    return users, items, columns


def _columns(frame: TableLike, label: str) -> tuple[Ids, Ids, np.ndarray | None]:
    """The users, the items, and what puts a list in order if the rows do not."""
    users, items, columns = read_listed(frame, label)
    if isinstance(frame, pd.DataFrame) and frame.index.name == "rank":
        columns = {"rank": frame.index.to_numpy()} | columns
    if "rank" in columns:
        return users, items, _ranks(users, columns, label)
    for name in filter(RANK_NAME.fullmatch, columns):
        if not np.isnan(as_numbers(columns[name])).all():
            return users, items, _ranks(users, columns | {"rank": columns[name]}, label)
    if "score" not in columns:
        for name in filter(_SCORE_NAME.fullmatch, columns):
            if _rise_anywhere(users, as_numbers(columns[name])):
                raise ValueError(
                    f"The lists of {label} have no rank, and are not in the order of {name!r}. "
                    "If that gives their order, rename it 'score'. If the rows do, drop it."
                )
        return users, items, None
    scores, rows = as_numbers(columns["score"]), np.arange(len(users.codes))
    if not _rise_anywhere(users, scores):
        return users, items, None
    if _are_reversed(users.codes, rows, scores):
        raise ValueError(
            f"The lists of {label} have no rank, and their scores rise down the rows, so either "
            "end may be the best. Add a column 'rank', or sort the rows by falling score."
        )
    rows[np.argsort(_minus_scores(columns, label), kind="stable")] = rows.copy()
    return users, items, rows


def _rise_anywhere(users: Ids, scores: np.ndarray) -> bool:
    return bool((pd.Series(scores).groupby(users.codes).diff() > 0).any())


def _minus_scores(columns: dict[str, ArrayLike], label: str) -> np.ndarray:
    keys = -as_numbers(columns["score"])
    if np.isnan(keys).any():
        raise ValueError(
            f"The score at row {np.isnan(keys).argmax()} of {label} is missing or not a "
            "number. Correct it, or drop the row."
        )
    return keys


def _ranks(users: Ids, columns: dict[str, ArrayLike], label: str) -> np.ndarray:
    ranks = as_numbers(columns["rank"])
    if np.isnan(ranks).any():
        raise ValueError(
            f"The rank at row {np.isnan(ranks).argmax()} of {label} is missing or not a number. "
            "Correct it, or drop the column to keep the order of the rows."
        )
    if "score" in columns and _are_reversed(users.codes, ranks, as_numbers(columns["score"])):
        raise ValueError(
            f"In the lists of {label}, scores rise with the rank. If the lowest rank is the worst, "
            "as with pandas' rank(), negate the column 'rank'. If it is the best, drop 'score'."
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
