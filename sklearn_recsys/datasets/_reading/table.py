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
from sklearn_recsys.datasets._reading.delimited import Delimited
from sklearn_recsys.datasets._reading.dialect import HEAD_CHARS, Known, find_dialect
from sklearn_recsys.datasets._reading.files import BINARY, decode, opened, unpack


class Typed:
    """A table whose cells have types already, with the attributes of `Delimited`."""

    sep = None
    headed = True

    def __init__(self, frame: pd.DataFrame) -> None:
        self.names = [str(name).strip() for name in frame.columns]
        self._frame = frame.set_axis(range(frame.shape[1]), axis=1)
        head = self._frame.head(1000).astype(object)
        self.sample = head.where(head.notna(), "").astype(str)

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        return self._frame


FileTable = Typed | Delimited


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
    needs_header: bool = False,
) -> Iterator[FileTable]:
    """Open a file by its contents, whatever its name. A ValueError meanwhile gains that name."""
    if sep is not None and not (isinstance(sep, str) and re.fullmatch('[^\r\n"]+', sep)):
        raise ValueError(
            Message(Argument("sep"), f" must be text such as ',' or '::'; got {sep!r}.")
        )
    with opened(path) as file:
        start, data = file.peek(), unpack(file)
        binary = BINARY.match(data)
        if binary and binary["parquet"]:
            yield Typed(_parquet(data))
            return
        if binary:
            data, sep = _workbook(data, known).encode(), ","
        else:
            data = decode(data, encoding).encode()
        head = data[:HEAD_CHARS]
        if len(head) < HEAD_CHARS and not re.search(rb'[^\s,;"]', head):
            raise ValueError("The file is empty.")
        if sep is None and re.match(rb'\s*(\[\s*)?\{\s*"', head):
            yield Typed(_json(data))
        else:
            local = os.path.expanduser(path)
            unchanged = data.startswith(start) and len(data) == os.path.getsize(local)
            yield Delimited(data, local if unchanged else None, sep, known, needs_header)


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


def _json(data: bytes) -> pd.DataFrame:
    # pandas' own reader turns a column of integers with a gap into floats, which merges long ids.
    if re.match(rb"\s*\[", data):
        records = dict(enumerate(json.loads(data), 1))
    else:
        records = {}
        for row, line in enumerate(data.splitlines(), 1):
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
