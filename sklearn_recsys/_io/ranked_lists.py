"""A file of lists that were made elsewhere."""

import re
from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys._data.list_table import RANK_NAME
from sklearn_recsys._data.roles import plain_name
from sklearn_recsys._utils.messages import Tell, count
from sklearn_recsys._utils.typing import Column

from .columns import find_columns, is_known
from .ids import as_ids
from .known_ids import cast
from .selection import Selection, read_columns
from .table import FileTable
from .values import as_labels, as_ratings

_NUMBERS = {"rank": RANK_NAME.pattern, "score": "score"}


def read_ranked_lists(
    path: str, log: pd.DataFrame, columns: dict[str, str | int], tell: Tell
) -> pd.DataFrame:
    """Its users and items, in the types of the log's, and any rank and score.

    `columns` has the names that the roles had in the log's file.
    """
    named = {role: columns.get(role) for role in ("user", "item")}
    known, select = partial(is_known, choices=named), partial(_select, named=named)
    with read_columns(path, known, select) as (table, places, frame):
        cells = pd.DataFrame({role: as_labels(frame[at])[0] for role, at in places.items()})
        cells = cells.dropna(how="all")
        if cells.empty:
            raise ValueError("The file has no rows.")
        lists = pd.DataFrame(
            {
                role: _typed(cells[role], table.names[at], log.get(role), table.sep)
                for role, at in places.items()
            }
        )
    order = f"by {table.names[places['rank']]!r}" if "rank" in places else "in row order"
    sizes = lists["user"].value_counts()
    tell(
        f"Read the lists of {count(len(sizes), 'user')} from {path}, {order}. The longest has "
        f"{count(sizes.max(), 'item')}."
    )
    return lists


def _select(table: FileTable, named: dict[str, Column]) -> Selection:
    places = _find_ids(table, named)
    ids = list(places.values())
    for role, pattern in _NUMBERS.items():
        found = [at for at, n in enumerate(table.names) if re.fullmatch(pattern, plain_name(n))]
        if len(found) > 1:
            names = " or ".join(repr(table.names[at]) for at in found)
            raise ValueError(f"The {role} could be {names}. Keep only one.")
        if found and "rank" not in places:
            places[role] = found[0]
    return Selection(places, ids, text=list(places.values()))


def _find_ids(table: FileTable, named: dict[str, Column]) -> dict[str, int]:
    """Under the names that they have in the log, or else under any usual ones."""
    choices: dict[str, Column] = {
        role: name if name in table.names else None for role, name in named.items()
    }
    try:
        return find_columns(table, choices | {"rating": False, "time": False})
    except ValueError as error:
        raise ValueError(
            "Lists need a header with one column of users and one of items, named as in the log "
            f"or 'user' and 'item'. The columns are {table.names[:40]}.{table.nesting}"
        ) from error


def _typed(column: pd.Series, name: str, logged: pd.Series | None, sep: str | None) -> np.ndarray:
    """Ids like the `logged` ones or, without those, numbers."""
    if column.isna().any():
        raise ValueError(
            f"Column {name!r}, row {column.isna().idxmax()}: the cell is empty. Fill it in or "
            "drop the row."
        )
    if logged is None:
        return as_ratings(column, name, sep, remedy="")
    if logged.dtype.kind != "i":
        codes, texts = pd.factorize(pd.Series(as_ids(*as_labels(column), name, str)))
        return cast(texts.tolist(), np.asarray(logged.unique(), object))[codes]
    ids = np.asarray(as_ids(*as_labels(column), name, None))
    if ids.dtype.kind != "i":
        row = column.astype(str).str.fullmatch(r"0|-?[1-9]\d{0,17}([.,]0+)?").idxmin()
        raise ValueError(
            f"Column {name!r}, row {row}: {str(column[row])[:80]!r} is not a plain integer, as "
            "the log's ids are. Spell the ids alike in both files."
        )
    return ids
