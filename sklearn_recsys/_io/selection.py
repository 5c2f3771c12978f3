"""The one way in for every table: a log, lists, a catalogue, rules or texts."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from sklearn_recsys._io.delimited import FileTable
from sklearn_recsys._io.dialect import Known
from sklearn_recsys._io.lists import LineLayout
from sklearn_recsys._io.nesting import check_flat
from sklearn_recsys._io.table import open_table
from sklearn_recsys._utils.messages import warn


class Selection(NamedTuple):
    """The columns that a caller wants, by position."""

    places: dict[str, int]  # of each role
    ids: Collection[int]  # integers where that loses nothing, or else text
    text: Collection[int]  # whatever they look like


class Columns(NamedTuple):
    table: FileTable
    places: dict[str, int]
    frame: pd.DataFrame  # all columns, labelled by position; the index counts the rows from 1


def _all_as_text(table: FileTable) -> Selection:
    return Selection({}, [], range(len(table.names)))


@contextmanager
def read_columns(
    path: str | os.PathLike,
    known: Known,
    select: Callable[[FileTable], Selection] = _all_as_text,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    needs_header: bool = True,
    one_person: bool = False,
    layout: LineLayout | None = None,
) -> Iterator[Columns]:
    """Read a table, without its titles and repeats of its header. A ValueError gains its name.

    `known` recognises the names of wanted columns, which helps to find the header. `select` chooses
    columns from the header and the first rows. Empty cells are missing, and those of Parquet and
    JSON keep their types.
    """
    with open_table(
        path, sep, encoding, known, needs_header=needs_header, one_person=one_person, layout=layout
    ) as table:
        places, ids, text = select(table)
        frame = table.load(text, ids)
        for at in places.values() if table.sep is None else ():
            check_flat(frame[at], table.names[at], table.nesting)
        for at in set(ids) & set(table.rounded):
            warn(
                f"Column {table.label(at)!r} has ids such as {table.rounded[at]:.0f}, which are "
                "too long for the file's kind of number and may have lost digits, so different "
                "ids may have merged. Export the column as text."
            )
        header = {at: table.names[at] for at in ids or frame.columns if table.names[at]}
        yield Columns(table, places, drop_repeated_headers(frame, header))


def read_table(
    path: str | os.PathLike,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    known: Known = lambda name: False,
) -> pd.DataFrame:
    """All of `read_columns`, under the columns' names and without empty rows."""
    with read_columns(path, known, sep=sep, encoding=encoding) as (table, _, frame):
        return frame.set_axis(table.names, axis=1).dropna(how="all")


def drop_repeated_headers(frame: pd.DataFrame, header: Mapping[int, str]) -> pd.DataFrame:
    """Files that were joined end to end have their header more than once.

    `header` has the names, by position, of the columns to compare.
    """
    if not header or any(frame.dtypes.iloc[at].kind != "O" for at in header):
        return frame
    rows = np.arange(len(frame))
    for at, name in header.items():
        cells = frame.iloc[:, at] if len(rows) == len(frame) else frame.iloc[rows, at]
        cells = cells.astype(str)
        # Stripping every cell would be several times slower.
        near = cells.str.contains(name, regex=False, na=False).to_numpy(bool)
        # Each of the files may have had a byte-order mark.
        rows = rows[near][(cells[near].str.strip('\ufeff"').str.strip() == name).to_numpy(bool)]
    return frame.iloc[np.delete(np.arange(len(frame)), rows)] if len(rows) else frame
