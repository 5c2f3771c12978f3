"""From a file in any of the usual formats to a frame."""

import io
import json
import os
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_recsys._warnings import warn
from sklearn_recsys.datasets._files import decode, unpack
from sklearn_recsys.datasets._layout import HEAD_CHARS, UNIT, Known, find_layout, has_header


def read_table(
    path: str | os.PathLike,
    *,
    sep: str | None = None,
    encoding: str | None = None,
    known: Known = lambda name: False,
) -> pd.DataFrame:
    """Read a table that has a header, without its title rows and empty rows.

    Cells of delimited files and workbooks are text, and empty ones are missing; Parquet and JSON
    keep their types. The index counts the file's rows from 1. `known` recognises the names of
    wanted columns, which helps to find the header.
    """
    with naming(path):
        table = open_table(path, sep, encoding, known, needs_header=True)
        frame = table.load(text=range(len(table.names)))
        return frame.set_axis(table.names, axis=1).dropna(how="all")


@contextmanager
def naming(path: str | os.PathLike) -> Iterator[None]:
    """Put the file's name before the message of any ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from error


class Table:
    """A table whose cells are typed already. Frames are indexed by row and by column position."""

    sep: str | None = None
    headed = True

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = [str(name).strip() for name in frame.columns]
        self._frame = frame.set_axis(range(frame.shape[1]), axis=1)
        self.sample = self._frame.head(1000).astype(object).fillna("").astype(str)

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        """Read `text` columns as text, and `ids` as integers only where that loses nothing."""
        return self._frame


class _Delimited(Table):
    def __init__(self, text: str, sep: str | None, known: Known, needs_header: bool) -> None:
        layout = find_layout(text, sep, known)
        if not layout.width:
            raise ValueError(f"No row of a table ends within the first {HEAD_CHARS:,} characters.")
        first = layout.first
        rows = [row for row in layout.rows[first:] if any(row)]
        headed = needs_header or layout.named is not None or has_header(rows, known)
        if headed is None and len(rows[0]) == 2:
            warn(
                f"The first row, {rows[0]}, was read as data. If it is a header, pass its names "
                "as user= and item=."
            )
        self.sep, self.headed, self._quoting = layout.sep, bool(headed), layout.quoting
        self._width = max(map(len, rows))
        if self.headed:
            self.names = rows.pop(0)
        else:
            filled = (at for row in rows for at, cell in enumerate(row) if cell)
            self.names = [""] * min(layout.width, 1 + max(filled))
        if self.sep == " " and len(self.names) > layout.width:
            raise ValueError(
                f"The header {self.names} has more names than the rows have cells. "
                "Quote names that hold spaces, or pass sep=."
            )
        self.sample = pd.DataFrame(rows).reindex(columns=range(len(self.names))).fillna("")
        self._skipped = first + self.headed
        self._data = text.encode()
        self._start = len(text[: [0, *layout.ends][self._skipped]].encode())
        self._mark = self.sep
        if len(self.sep.encode()) > 1:
            self._data = self._data[self._start :].replace(self.sep.encode(), UNIT.encode())
            self._start, self._mark = 0, UNIT

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        # Parsing integers is several times faster than making strings, so it is tried first.
        numeric = {at for at in ids if self.sample[at].astype(str).str.fullmatch(r"-?\d*").all()}
        if numeric and _has_padded_number(self._data, self._mark):
            numeric = set()
        frame = self._parse({*text, *(set(ids) - numeric)})
        if wrong := {at for at in numeric - set(text) if frame[at].dtype.kind != "i"}:
            del frame
            frame = self._parse({*text, *(set(ids) - numeric), *wrong})
        frame.index += self._skipped + 1
        surplus = frame.iloc[:, len(self.names) :].replace(r"^\s*$", None, regex=True)
        if len(rows := surplus.dropna(how="all").index):
            raise self._too_many_cells(rows[0])
        return frame.iloc[:, : len(self.names)]

    def _parse(self, text: set[int]) -> pd.DataFrame:
        file = io.BytesIO(self._data)
        file.seek(self._start)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                # Every column is read: with `usecols`, pandas lets a row with shifted cells pass.
                return pd.read_csv(
                    file,
                    sep=r"\s+" if self._mark == " " else self._mark,
                    names=range(self._width),
                    dtype=dict.fromkeys(text, str),
                    dtype_backend="numpy_nullable",
                    keep_default_na=False,
                    na_values=[""],
                    quoting=self._quoting,
                    skipinitialspace=True,
                    skip_blank_lines=False,
                )
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_many_cells(self._skipped + int(found[1])) from error
            if found := re.search(r"string starting at row (\d+)", str(error)):
                row = self._skipped + int(found[1]) + 1
                raise ValueError(f"A quote in row {row} is never closed. Correct it.") from error
            raise

    def _too_many_cells(self, row: int) -> ValueError:
        return ValueError(
            f"Row {row} has more cells than the table's {len(self.names)} columns. Put quotes "
            f"around cells that hold the separator {self.sep!r}, or pass another as sep=."
        )


def _has_padded_number(data: bytes, sep: str) -> bool:
    """Whether any cell may be like 007, +7 or -07, which would lose its spelling as an integer."""
    border = np.zeros(256, bool)
    border[list(b' \t\r\n"\v\f' + sep.encode())] = True
    step, reach = 2**18, 24
    for start in range(0, len(data), step):
        before = data[start - 1 : start] or b"\n"
        chars = np.frombuffer(before + data[start : start + step + reach] + b"\n" * 2, np.uint8)
        digit = chars - np.uint8(ord("0")) < 10
        zero = chars == ord("0")
        padded = (zero | (chars == ord("+")))[1:-1] & digit[2:] & ~digit[:-2]
        padded |= (chars == ord("-"))[1:-1] & zero[2:]
        at = np.flatnonzero(padded[:step])
        at = at[border[chars[at]]] + 2
        # Only a cell of digits alone counts, which leaves out 09:30 and 01/02/2024.
        while len(at):
            if border[chars[at]].any():
                return True
            at = at[digit[at]] + 1
    return False


def open_table(
    path: str | os.PathLike,
    sep: str | None,
    encoding: str | None,
    known: Known,
    needs_header: bool = False,
) -> Table:
    """Find a file's format from its contents, whatever its name."""
    if sep is not None and not (isinstance(sep, str) and re.fullmatch('[^\r\n"]+', sep)):
        raise ValueError(f"sep must be text such as ',' or '::'; got {sep!r}.")
    with Path(path).expanduser().open("rb") as file:
        data = unpack(file if file.seekable() else io.BytesIO(file.read()))
    if data.startswith(b"PAR1") and b"\0" in data[:1000]:
        return Table(_parquet(data))
    if data.startswith(b"PK\x03\x04"):
        text, sep = _workbook(data), ","
    else:
        text = decode(data, encoding)
    del data
    if not re.search(r"\w", text):
        raise ValueError("The file is empty.")
    if sep is None and re.match(r'\s*(\[\s*)?\{\s*"', text):
        return Table(_json(text))
    return _Delimited(text, sep, known, needs_header)


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(f'To read {name}: pip install "sklearn-recsys[{name}]"') from error
    except (KeyError, OSError, SyntaxError, zipfile.BadZipFile) as error:
        raise ValueError(f"The {name} file is damaged ({error}).") from error


def _parquet(data: bytes) -> pd.DataFrame:
    with _extra("parquet"):
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return frame.set_axis(frame.index + 1)


def _workbook(data: bytes) -> str:
    """The first sheet with cells, as CSV, so that its titles and header are found alike."""
    with _extra("xlsx"), pd.ExcelFile(io.BytesIO(data), engine="openpyxl") as book:
        sheets = book.parse(None, header=None, dtype=object, na_filter=False)
    names = [name for name, sheet in sheets.items() if not sheet.empty]
    if len(names) > 1:
        warn(f"Only the first of the workbook's sheets {names} was read.")
    return sheets[names[0]].to_csv(index=False, header=False) if names else ""


def _json(text: str) -> pd.DataFrame:
    # pandas' own reader turns a column of integers with a gap into floats, which merges long ids.
    if text.lstrip().startswith("["):
        records = dict(enumerate(json.loads(text), 1))
    else:
        records = {}
        for row, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            try:
                if line.strip():
                    records[row] = json.loads(line)
            except json.JSONDecodeError as error:
                raise ValueError(
                    f"Row {row} is not JSON ({error.msg}). Write one whole object a line."
                ) from error
    for row, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f"Row {row} is not a JSON object. Write one object a record.")
    return pd.DataFrame(list(records.values()), index=list(records), dtype=object)
