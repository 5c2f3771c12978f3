"""Delimited text, parsed by pandas without losing the spelling of ids."""

import io
import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from sklearn_recsys._utils.messages import Argument, Message, warn
from sklearn_recsys.datasets._reading.dialect import (
    HEAD_CHARS,
    UNIT,
    Known,
    find_dialect,
    has_header,
)
from sklearn_recsys.datasets._reading.files import BLOCK


class Delimited:
    """A table in UTF-8 text.

    `names` has the header's cells, or empty ones unless `headed`. `sample` has the first rows as
    text. Its columns, and those of loaded frames, are labelled by position. `path` is a file that
    holds exactly `data`, if there is one.
    """

    def __init__(
        self, data: bytes, path: str | None, sep: str | None, known: Known, needs_header: bool
    ) -> None:
        text = data[: 5 * HEAD_CHARS].decode(errors="ignore")
        dialect = find_dialect(text, sep, known)
        if (
            needs_header
            and sep is None
            and dialect.sep == " "
            and not dialect.named
            and dialect.first
        ):
            dialect = find_dialect(text, ",", known)  # one column of short texts, not of words
        if not dialect.width:
            raise ValueError(f"No row of a table ends within the first {HEAD_CHARS:,} characters.")
        first = dialect.first
        rows = [row for row in dialect.rows[first:] if any(row)]
        headed = needs_header or dialect.named is not None or has_header(rows, known)
        if headed is None and len(rows[0]) == 2:
            doubt = f"The first row, {rows[0]}, was read as data. If it is a header, pass its names"
            warn(Message(doubt, " as ", Argument("user="), " and ", Argument("item="), "."))
        self.sep, self.headed, self._quoting = dialect.sep, bool(headed), dialect.quoting
        self._width = max(map(len, rows))
        if self.headed:
            self.names = rows.pop(0)
        else:
            filled = (at for row in rows for at, cell in enumerate(row) if cell)
            self.names = [""] * min(dialect.width, 1 + max(filled))
        size = len(self.names)
        if self.sep == " " and size > dialect.width:
            problem = f"The header {self.names} has more names than the rows have cells. "
            remedy = "Quote names that hold spaces, or pass "
            raise ValueError(Message(problem, remedy, Argument("sep="), "."))
        rows = [(row + [""] * size)[:size] for row in rows]
        self.sample = pd.DataFrame(rows, columns=range(size), dtype=object)

        self._skipped = first + self.headed
        above = text[: [0, *dialect.ends][self._skipped]].encode()
        self._data, self._start, self._mark = data, len(above), self.sep
        if len(self.sep.encode()) > 1:
            data = data[self._start :].replace(self.sep.encode(), UNIT.encode())
            self._data, self._start, self._mark = data, 0, UNIT
        # pandas can use several cores only when given a path, and then it skips lines itself.
        simple = self._skipped <= 1 and re.fullmatch(rb"([^\r\n]*\r?\n)?", above)
        self._path = path if simple and self._mark == self.sep else None

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        """Read `text` columns as text, and `ids` as integers where that loses nothing, or as text.

        The index counts the file's rows from 1.
        """
        # Leaving the types to pandas is several times faster than asking for text, so ids are
        # asked for as text only where the first rows, or the result, show that it is needed.
        text, unsure = set(text), set(ids) - set(text)
        numbers = {at for at in unsure if _all_match(self.sample[at], r"[-+.\d]*")}
        text |= {at for at in numbers if not _all_match(self.sample[at], r"(0|-?[1-9]\d*)?")}
        if numbers - text and _has_padded_number(self._data, self._mark):
            text |= numbers
        frame = self._parse(text)
        lossy = {
            at
            for at in unsure - text
            if pd.api.types.infer_dtype(frame[at]) != "string"
            and not (at in numbers and frame[at].dtype == np.int64)
        }
        if lossy:
            del frame
            frame = self._parse(text | lossy)
        frame.index += self._skipped + 1
        for at in range(len(self.names), self._width):
            surplus = frame.pop(at).dropna().astype(str).str.strip()
            if len(rows := surplus.index[surplus != ""]):
                raise self._too_many_cells(rows[0])
        return frame

    def _parse(self, text: set[int]) -> pd.DataFrame:
        file = io.BytesIO(self._data)
        file.seek(self._start)
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                # Every column is read: with `usecols`, pandas lets a row with shifted cells pass.
                frame = pd.read_csv(
                    self._path or file,
                    skiprows=self._skipped if self._path else 0,
                    compression=None,
                    sep=r"\s+" if self._mark == " " else self._mark,
                    names=range(self._width),
                    dtype=dict.fromkeys(text, str) or None,
                    keep_default_na=False,
                    na_values=[""],
                    quoting=self._quoting,
                    skipinitialspace=b'"' in self._data,
                    skip_blank_lines=False,
                )
        except pd.errors.ParserError as error:
            unseen = 0 if self._path else self._skipped
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_many_cells(unseen + int(found[1])) from error
            if found := re.search(r"string starting at row (\d+)", str(error)):
                row = unseen + int(found[1]) + 1
                raise ValueError(f"A quote in row {row} is never closed. Correct it.") from error
            raise
        if not isinstance(frame.index, pd.RangeIndex):  # pandas made the surplus cells an index
            raise self._too_many_cells(self._skipped + 1)
        return frame

    def _too_many_cells(self, row: int) -> ValueError:
        problem = (
            f"Row {row} has more cells than the table's {len(self.names)} columns. Put quotes "
            f"around cells that hold the separator {self.sep!r}, or pass another as "
        )
        return ValueError(Message(problem, Argument("sep="), "."))


def _all_match(cells: pd.Series, pattern: str) -> bool:
    return all(map(re.compile(pattern).fullmatch, cells))


def _has_padded_number(contents: bytes, sep: str) -> bool:
    """Whether any cell may be like 007, +7 or -07, which would lose its spelling as an integer."""
    border = np.zeros(256, bool)
    border[list(b' \t\r\n"\v\f' + sep.encode())] = True
    for start in range(0, len(contents), BLOCK):
        # One byte before the block, and enough after it to finish a number.
        data = (contents[start - 1 : start] or b"\n") + contents[start : start + BLOCK + 32]
        chars = np.frombuffer(data + b"\n\n", np.uint8)
        digit = chars - np.uint8(ord("0")) < 10
        padded = chars[1:-1] == ord("0")
        if b"+" in data:
            padded |= chars[1:-1] == ord("+")
        if b"-" in data:
            minus = chars == ord("-")
            padded = padded & ~minus[:-2] | minus[1:-1] & (chars[2:] == ord("0"))
        padded &= digit[2:] > digit[:-2]
        if sep != ":" and b":" in data:  # saves looking at each time of day below
            padded &= chars[:-2] != ord(":")
        at = np.flatnonzero(padded[:BLOCK])
        at = at[border[chars[at]]] + 2
        # Only a cell of digits alone counts, which leaves out 09:30 and 01/02/2024.
        while len(at):
            if border[chars[at]].any():
                return True
            at = at[digit[at]] + 1
    return False
