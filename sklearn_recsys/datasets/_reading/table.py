"""From a file in any of the usual formats to a frame."""

import io
import json
import os
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import pandas as pd

from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys.datasets._reading.blocks import read_blocks
from sklearn_recsys.datasets._reading.delimited import Delimited, FileTable
from sklearn_recsys.datasets._reading.dialect import HEAD_CHARS, Known, find_dialect
from sklearn_recsys.datasets._reading.files import BINARY, decode, opened, unpack
from sklearn_recsys.datasets._reading.lists import LineLayout, read_lists

# A line that starts an object, and does not go on to other cells.
_JSON_LINE = re.compile(rb'(?:^|[\r\n])[ \t\[]*\{\s*"[^"]+"\s*:(?![^\r\n]*\}\t)')
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")


class Typed(FileTable):
    """A table that is a frame already."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = [str(name).strip() for name in frame.columns]
        self._frame = frame.set_axis(range(frame.shape[1]), axis=1)
        head = self._frame.head(1000).astype(object)
        self.sample = head.where(head.notna(), "").astype(str)

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        return self._frame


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
    with open_table(path, sep, encoding, known, needs_header=True) as table:
        frame = table.load(text=range(len(table.names)))
        return frame.set_axis(table.names, axis=1).dropna(how="all")


@contextmanager
def open_table(
    path: str | os.PathLike,
    sep: str | None,
    encoding: str | None,
    known: Known,
    *,
    needs_header: bool = False,
    one_person: bool = False,
    layout: LineLayout | None = None,
) -> Iterator[FileTable]:
    """Open a file by its contents, whatever its name. A ValueError meanwhile gains that name."""
    if sep is not None and not (isinstance(sep, str) and re.fullmatch('[^\r\n"]+', sep)):
        raise ValueError(
            Message(Argument("sep"), f" must be text such as ',' or '::'; got {sep!r}.")
        )
    sep = {r"\t": "\t", r"\s+": " ", None: None}.get(sep, sep)
    with opened(path) as file:
        start, data = file.peek(), unpack(file)
        binary = BINARY.match(data)
        if binary and binary["parquet"]:
            _refuse_layout(layout, "Parquet")
            yield Typed(_parquet(data))
            return
        if binary:
            data, sep = _workbook(data, known).encode(), ","
        else:
            data = decode(data, encoding).encode()
        head = data[:HEAD_CHARS]
        if len(head) < HEAD_CHARS and not re.search(rb'[^\s,;"]', head):
            raise ValueError("The file is empty.")
        if sep is None and (re.match(rb'\s*(\[\s*)?\{\s*"', head) or _JSON_LINE.search(head)):
            _refuse_layout(layout, "JSON")
            yield Typed(_json(data.decode()))
        elif layout:
            yield Typed(read_lists(data.decode(), layout, sep))
        elif not needs_header and (frame := read_blocks(data, sep, known)) is not None:
            yield Typed(frame)
        else:
            local = os.path.expanduser(path)
            same = data.startswith(start) and len(data) == os.path.getsize(local)
            yield Delimited(
                data,
                local if same else None,
                sep,
                known,
                needs_header=needs_header,
                one_person=one_person,
            )


def _refuse_layout(layout: LineLayout | None, kind: str) -> None:
    if layout:
        problem = f" is for text with a list on each line, and this is {kind}. Leave it out."
        raise ValueError(Message(Argument("layout="), problem))


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'Reading {name} needs the {name} extra. From the source: pip install ".[{name}]"'
        ) from error
    except (KeyError, OSError, SyntaxError, zipfile.BadZipFile) as error:
        raise ValueError(f"The {name} file is damaged ({error}).") from error


def _parquet(data: bytes) -> pd.DataFrame:
    with _extra("parquet"):
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    return frame.set_axis(frame.index + 1)


def _workbook(data: bytes, known: Known) -> str:
    """The first sheet with a known header, or else with cells, as CSV."""
    with _extra("xlsx"):
        sheets = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    texts = {
        name: sheet.to_csv(index=False, header=False)
        for name, sheet in sheets.items()
        if not sheet.empty
    }
    names = [name for name in texts if find_dialect(texts[name], ",", known).named is not None]
    names = names or list(texts)
    if len(names) > 1:
        warn(f"Only the first of the workbook's sheets {names} was read.")
    return texts[names[0]] if names else ""


def _json(text: str) -> pd.DataFrame:
    # pandas' own reader turns a column of integers with a gap into floats, which merges long ids.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    decoder, rows, records = json.JSONDecoder(), [], []
    row, start, end = 1, 0, 0
    while (after := _BETWEEN_OBJECTS.match(text, end)) and after.end() < len(text):
        row, start = row + text.count("\n", start, after.end()), after.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            line = text[start : start + 40].partition("\n")[0]
            raise ValueError(
                f"Row {row} is not JSON ({error.msg}, at line {error.lineno}); it starts with "
                f"{line!r}. The file must hold only whole objects, with no title or comment."
            ) from error
        rows.append(row)
        records.append(value)
    if len(records) == 1 and isinstance(records[0], list):
        rows, records = list(range(1, len(records[0]) + 1)), records[0]
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, dict):
            raise ValueError(f"Row {row} is not a JSON object. Write one object a record.")
    return pd.DataFrame(records, index=rows, dtype=object)
