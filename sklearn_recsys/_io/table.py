"""From a file in any of the usual formats to a frame."""

import io
import json
import mmap
import os
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sklearn_recsys._io.blocks import read_blocks
from sklearn_recsys._io.delimited import Delimited, FileTable
from sklearn_recsys._io.dialect import HEAD_CHARS, Known, find_dialect
from sklearn_recsys._io.files import (
    BINARY,
    Contents,
    decode,
    is_plain_utf8,
    opened,
    unpack,
)
from sklearn_recsys._io.lists import LineLayout, read_lists
from sklearn_recsys._io.nesting import describe_nesting
from sklearn_recsys._utils.messages import Argument, Message, warn

# A line that starts an object, and does not go on to other cells.
_JSON_LINE = re.compile(rb'(?:^|[\r\n])[ \t\[]*\{\s*"[^"]+"\s*:(?![^\r\n]*\}\t)')
_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
# Excel keeps 15 digits of a number.
_ROUNDED_BY_EXCEL = 1e15


class Typed(FileTable):
    """A table that is a frame already."""

    def __init__(self, frame: pd.DataFrame, nesting: str = "") -> None:
        self.nesting = nesting
        self.names = [str(name).strip() for name in frame.columns]
        self._frame = frame.set_axis(range(frame.shape[1]), axis=1)
        head = self._frame.head(1000).astype(object)
        self.sample = head.where(head.notna(), "").map(str)

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        return self._frame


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
    with opened(path) as file, ExitStack() as stack:
        data: Contents
        rounded: dict[int, float] = {}
        if in_place := encoding in (None, "utf-8") and is_plain_utf8(file):
            data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        elif not (binary := BINARY.match(data := unpack(file))):
            data = decode(data, encoding).encode()
        elif binary["parquet"]:
            _refuse_layout(layout, "Parquet")
            yield _parquet(data)
            return
        else:
            text, rounded = _workbook(data, known)
            data, sep = text.encode(), ","
        head = data[:HEAD_CHARS]
        if len(head) < HEAD_CHARS and not re.search(rb'[^\s,;"]', head):
            raise ValueError("The file is empty.")
        table: FileTable
        if sep is None and (re.match(rb'\s*(\[\s*)?\{\s*"', head) or _JSON_LINE.search(head)):
            frame = _json(str(data, "utf-8"))
            table = Typed(frame, describe_nesting(frame))
            _refuse_layout(layout, "JSON", table.nesting)
        elif layout:
            table = Typed(read_lists(str(data, "utf-8"), layout, sep))
            # The cells of any column of a sheet may be items.
            rounded = {1: next(iter(rounded.values()))} if rounded else {}
        elif not needs_header and (frame := read_blocks(data, sep, known)) is not None:
            table = Typed(frame)
        else:
            source = os.path.expanduser(path) if in_place else None
            table = Delimited(
                data, source, sep, known, needs_header=needs_header, one_person=one_person
            )
        table.rounded = rounded
        yield table


def _refuse_layout(layout: LineLayout | None, kind: str, nesting: str = "") -> None:
    if layout:
        problem = f" is for text with a list on each line, and this is {kind}. Leave it out."
        raise ValueError(Message(Argument("layout="), problem, nesting))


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


def _parquet(data: bytes) -> Typed:
    with _extra("parquet"):
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable")
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    rounded = {}
    for at, (_, column) in enumerate(frame.items()):
        if column.dtype.kind == "f":
            # pandas 2 does not take a NaN for missing in its nullable floats.
            numbers = column.to_numpy(np.float64, na_value=np.nan)
            frame.isetitem(at, numbers)
            exact_below = 2 ** (np.finfo(f"f{column.dtype.itemsize}").nmant + 1)
            if len(long := numbers[np.abs(numbers) >= exact_below]):
                rounded[at] = long[0]
        elif column.dtype == object and infer_dtype(column) == "bytes":
            frame.isetitem(at, _bytes_as_text(column))
    table = Typed(frame.set_axis(frame.index + 1), describe_nesting(frame))
    table.rounded = rounded
    return table


def _bytes_as_text(column: pd.Series) -> pd.Series:
    """Some programs store text as bytes. Other bytes, such as those of a UUID, become hex."""
    try:
        return column.map(bytes.decode, na_action="ignore")
    except UnicodeDecodeError:
        return column.map(bytes.hex, na_action="ignore")


def _workbook(data: bytes, known: Known) -> tuple[str, dict[int, float]]:
    """The first sheet with a known header, or else with cells, as CSV; and its `rounded`."""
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
    if not names:
        return "", {}
    rounded = {
        at: cell
        for at, column in sheets[names[0]].items()
        for cell in column
        if isinstance(cell, int | float) and abs(cell) >= _ROUNDED_BY_EXCEL
    }
    return texts[names[0]], rounded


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
