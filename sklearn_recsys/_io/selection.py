"""The one way in for every table: a log, lists, a catalogue, rules or texts."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from sklearn_recsys._io.blocks import read_blocks
from sklearn_recsys._io.columns import NoIdsError
from sklearn_recsys._io.contents import Contents, open_contents
from sklearn_recsys._io.delimited import Delimited
from sklearn_recsys._io.dialect import HEAD_CHARS
from sklearn_recsys._io.header import Known
from sklearn_recsys._io.lists import LineLayout, lists_of_cells, lists_of_text
from sklearn_recsys._io.records import JSON_START, read_json, read_parquet
from sklearn_recsys._io.table import FileTable
from sklearn_recsys._io.workbook import Sheet, join_sheets, read_sheets, sheet_rows
from sklearn_recsys._utils.messages import Argument, Message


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
    sheet: str | None = None,
    needs_header: bool = True,
    one_person: bool = False,
    layout: LineLayout | None = None,
) -> Iterator[Columns]:
    """Read a table, without its titles and repeats of its header. A ValueError gains its name.

    `known` recognises the names of wanted columns, which helps to find the header. `select` chooses
    columns from the header and the first rows. Empty cells are missing, and those of Parquet and
    JSON keep their types.
    """
    sep = _check_sep(sep)
    with open_contents(path, encoding) as contents:
        kind = contents.kind
        if kind == "text" and sep is None and JSON_START.search(contents.data[:HEAD_CHARS]):
            kind = "JSON"
        _check_options_fit(kind, sheet, layout)
        table: FileTable
        if kind == "Parquet":
            table = read_parquet(contents.data[:])
        elif kind == "JSON":
            table = read_json(str(contents.data, "utf-8"))
        elif kind == "text":
            table = _text_table(contents, sep, known, layout, needs_header, one_person)
        elif layout:
            table = lists_of_cells(sheet_rows(read_sheets(contents.data[:], sheet)), layout, sep)
        else:
            sheets = read_sheets(contents.data[:], sheet)
            tables = {name: Sheet(cells, known, needs_header) for name, cells in sheets.items()}
            table = join_sheets(tables, partial(_has_ids, select))
        places, ids, text = select(table)
        frame = table.load(text, ids)
        header = {at: table.names[at] for at in ids or frame.columns if table.names[at]}
        yield Columns(table, places, drop_repeated_headers(frame, header))


def _check_sep(sep: object) -> str | None:
    if sep is None:
        return None
    if not (isinstance(sep, str) and re.fullmatch('[^\r\n"]+', sep)):
        rule = f" must be text such as ',' or '::'; got {sep!r}."
        raise ValueError(Message(Argument("sep"), rule))
    return "\t" if sep == r"\t" else sep  # as it is typed in a shell


def _check_options_fit(kind: str, sheet: str | None, layout: LineLayout | None) -> None:
    if layout and kind in ("Parquet", "JSON"):
        problem = f" is for text with a list on each line, and this is {kind}. Leave it out."
        raise ValueError(Message(Argument("layout="), problem))
    if sheet is not None and kind != "workbook":
        problem = f" is for a workbook, and this is {kind}. Leave it out."
        raise ValueError(Message(Argument("sheet="), problem))


def _text_table(
    contents: Contents,
    sep: str | None,
    known: Known,
    layout: LineLayout | None,
    needs_header: bool,
    one_person: bool,
) -> FileTable:
    data = contents.data
    if len(data) < HEAD_CHARS and not re.search(rb'[^\s,;"]', data[:]):
        raise ValueError("The file is empty.")
    if layout:
        return lists_of_text(str(data, "utf-8"), layout, sep)
    if not needs_header and (blocks := read_blocks(data, sep, known)):
        return blocks
    return Delimited(
        data, contents.path, sep, known, needs_header=needs_header, one_person=one_person
    )


def _has_ids(select: Callable[[FileTable], Selection], table: FileTable) -> bool:
    try:
        select(table)
    except ValueError as error:
        return not isinstance(error, NoIdsError)
    return True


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
