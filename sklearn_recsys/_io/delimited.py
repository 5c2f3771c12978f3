"""Delimited text, parsed by pandas without losing the spelling of ids."""

import io
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from types import MappingProxyType

import numpy as np
import pandas as pd

from sklearn_recsys._io.dialect import (
    HEAD_CHARS,
    NUMBER,
    UNIT,
    Known,
    find_dialect,
    has_header,
)
from sklearn_recsys._io.files import Contents
from sklearn_recsys._io.padding import padded_columns
from sklearn_recsys._utils.messages import Argument, Message, warn

# Where pandas keeps text in Arrow arrays, asking for those spares it a Python string for each cell.
_IN_ARROW = getattr(pd.Series(dtype=str).dtype, "storage", None) == "pyarrow"
_TEXT = "large_string[pyarrow]" if _IN_ARROW else str


class FileTable(ABC):
    """A file's table. The columns of `sample` and of loaded frames are labelled by position."""

    names: list[str]  # the header's cells, or empty ones unless `headed`
    sample: pd.DataFrame  # the first rows, as text
    headed = True
    ragged = False
    sep: str | None = None  # None unless it is delimited text or a workbook
    skipped = 0  # the rows above the data, with the header
    # For each column with a number too long for its format to hold exactly, that number.
    rounded: Mapping[int, float] = MappingProxyType({})
    # If cells hold objects or lists, a sentence on how to flatten them.
    nesting = ""

    @abstractmethod
    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        """Read `text` columns as text, and `ids` as integers where that loses nothing, or as text.

        The index counts the file's rows from 1.
        """

    def cells(self, at: int) -> list[str]:
        """The first cells of a column, without the empty ones."""
        return [cell for cell in self.sample[at].tolist() if cell]

    def label(self, at: int) -> str | int:
        return self.names[at] or at


class Delimited(FileTable):
    """A table in UTF-8 text. `path` is a file that holds exactly `data`, if there is one."""

    sep: str

    def __init__(
        self,
        data: Contents,
        path: str | None,
        sep: str | None,
        known: Known,
        *,
        needs_header: bool = False,
        one_person: bool = False,
    ) -> None:
        text = data[: 5 * HEAD_CHARS].decode(errors="ignore")
        dialect = find_dialect(text, sep, known)
        if sep is None and dialect.sep == " " and not dialect.named:
            # Where one column is enough, these may be the words of short texts or names.
            seconds = [row[1] for row in dialect.rows[dialect.first :] if len(row) > 1]
            words = 2 * sum(not NUMBER.fullmatch(cell) for cell in seconds) > len(seconds)
            if (needs_header and dialect.first) or (one_person and words and dialect.named is None):
                dialect = find_dialect(text, ",", known)
        if not dialect.width:
            raise ValueError(f"No row of a table ends within the first {HEAD_CHARS:,} characters.")
        first = dialect.first
        rows = [row for row in dialect.rows[first:] if any(row)]
        headed = needs_header or dialect.named is not None or has_header(rows, known)
        self.ragged = not headed and dialect.ragged
        if headed is None and len(rows[0]) == 2 - one_person and not self.ragged:
            doubt = f"The first row, {rows[0]}, was read as data. If it is a header, pass its names"
            roles = "" if one_person else Message(Argument("user="), " and ")
            warn(Message(doubt, " as ", roles, Argument("item="), "."))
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

        self.skipped = first + self.headed
        above = text[: [0, *dialect.ends][self.skipped]].encode()
        self._data, self._start, self._mark = data, len(above), self.sep
        if len(self.sep.encode()) > 1:
            data = data[self._start :].replace(self.sep.encode(), UNIT.encode())
            self._data, self._start, self._mark = data, 0, UNIT
        # pandas can use several cores only when given a path, and then it skips lines itself.
        simple = self.skipped <= 1 and re.fullmatch(rb"([^\r\n]*\r?\n)?", above)
        self._path = path if simple and self._mark == self.sep else None

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        # Leaving the types to pandas is several times faster than asking for text, so ids are
        # asked for as text only where the first rows, or the result, show that it is needed.
        text, unsure = set(text), set(ids) - set(text)
        numbers = {at for at in unsure if _all_match(self.sample[at], r"[-+.\d]*")}
        text |= {at for at in numbers if not _all_match(self.sample[at], r"(0|-?[1-9]\d*)?")}
        if numbers - text:
            text |= padded_columns(self._data, self._start, self._mark, numbers - text)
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
        frame.index += self.skipped + 1
        for at in range(len(self.names), self._width):
            surplus = frame.pop(at).dropna().astype(str).str.strip()
            if len(rows := surplus.index[surplus != ""]):
                raise self._too_many_cells(rows[0])
        return frame

    def _parse(self, text: set[int]) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                # Every column is read: with `usecols`, pandas lets a row with shifted cells pass.
                frame = pd.read_csv(
                    self._path or self._as_file(),
                    skiprows=self.skipped if self._path else 0,
                    compression=None,
                    sep=r"\s+" if self._mark == " " else self._mark,
                    names=range(self._width),
                    dtype=dict.fromkeys(text, _TEXT) or None,
                    keep_default_na=False,
                    na_values=[""],
                    quoting=self._quoting,
                    skipinitialspace=self._data.find(b'"', self._start) >= 0,
                    skip_blank_lines=False,
                )
        except pd.errors.ParserError as error:
            unseen = 0 if self._path else self.skipped
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise self._too_many_cells(unseen + int(found[1])) from error
            if found := re.search(r"string starting at row (\d+)", str(error)):
                row = unseen + int(found[1]) + 1
                raise ValueError(f"A quote in row {row} is never closed. Correct it.") from error
            raise
        if not isinstance(frame.index, pd.RangeIndex):  # pandas made the surplus cells an index
            raise self._too_many_cells(self.skipped + 1)
        for at in text if _IN_ARROW else ():
            frame[at] = frame[at].astype(str)
        return frame

    def _as_file(self) -> io.BytesIO:
        file = io.BytesIO(self._data)
        file.seek(self._start)
        return file

    def _too_many_cells(self, row: int) -> ValueError:
        problem = (
            f"Row {row} has more cells than the table's {len(self.names)} columns. Put quotes "
            f"around cells that hold the separator {self.sep!r}, or pass another as "
        )
        return ValueError(Message(problem, Argument("sep="), "."))


def _all_match(cells: pd.Series, pattern: str) -> bool:
    return all(map(re.compile(pattern).fullmatch, cells))
