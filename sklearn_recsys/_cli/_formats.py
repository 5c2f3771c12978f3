"""Frames as an aligned table, CSV, JSON Lines or Parquet, a batch of rows at a time."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
import pandas as pd

from sklearn_recsys._io import FORMULA
from sklearn_recsys._utils.messages import printable

# One very long cell should not push every other row off the screen.
_MAX_PADDING = 60
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def _cells(column: pd.Series, render: Callable[[Any], str], missing: str) -> list[str]:
    codes, distinct = pd.factorize(column)
    return np.array([*map(render, distinct.tolist()), missing], object)[codes].tolist()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)


def write_table(frames: Iterable[pd.DataFrame], file: IO[str]) -> None:
    widths: dict[str, int] = {}
    for batch, frame in enumerate(frames):
        columns = []
        for name, column in frame.items():
            is_measure = column.dtype.kind == "f" and name not in ("user", "item", "because")
            digits = 2 if name == "seconds" else 4
            render = f"{{:.{digits}f}}".format if is_measure else lambda v: printable(str(v))
            cells = [name] * (batch == 0) + _cells(column, render, "-")
            sizes = list(map(_width, cells))
            width = widths[name] = min(max([widths.get(name, 0), *sizes]), _MAX_PADDING)
            pad = str.rjust if column.dtype.kind in "iuf" else str.ljust
            columns.append([pad(c, width + len(c) - s) for c, s in zip(cells, sizes, strict=True)])
        file.writelines("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))


def write_csv(frames: Iterable[pd.DataFrame], file: IO[str], *, exact: bool = False) -> None:
    """`exact` keeps control characters, for a file that no terminal will show."""

    def render(value: Any) -> str:
        if not isinstance(value, str):
            return str(value)
        text = value if exact else printable(value)
        if FORMULA.match(text) and not _NUMBER.fullmatch(text):
            text = "'" + text
        # The csv module would leave semicolons and tabs bare, and spreadsheets may split there.
        return '"' + text.replace('"', '""') + '"' if re.search('[,;"\t\r\n]', text) else text

    for batch, frame in enumerate(frames):
        columns = [[name] * (batch == 0) + _cells(frame[name], render, "") for name in frame]
        file.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))


def write_jsonl(frames: Iterable[pd.DataFrame], file: IO[str]) -> None:
    for frame in frames:
        line = "{" + ", ".join(f'"{name}": %s' for name in frame) + "}\n"
        columns = [_cells(frame[name], json.dumps, "null") for name in frame]
        file.writelines(line % row for row in zip(*columns, strict=True))


def write_parquet(frames: Iterable[pd.DataFrame], file: IO[bytes]) -> None:
    """A column that is not all of one numeric type is written as text."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    def text(value: Any) -> str:
        return str(value).encode(errors="backslashreplace").decode()

    def array(column: pd.Series) -> pa.Array:
        if column.dtype.kind in "biuf":
            return pa.array(column)
        return pa.array(_cells(column, text, ""), pa.string(), column.isna().to_numpy())

    with ExitStack() as stack:
        for batch, frame in enumerate(frames):
            table = pa.table({name: array(column) for name, column in frame.items()})
            if batch == 0:
                writer = stack.enter_context(ParquetWriter(file, table.schema))
            writer.write_table(table)
