"""Delimited text, parsed by pandas without losing the spelling of ids."""

import io
import re
import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from sklearn_recsys._io.dialect import HEAD_CHARS, UNIT, find_dialect
from sklearn_recsys._io.files import Bytes
from sklearn_recsys._io.header import NUMBER, Grid, Known, Top
from sklearn_recsys._io.padding import padded_columns
from sklearn_recsys._utils.messages import Argument, Message

# Where pandas keeps text in Arrow arrays, asking for those spares it a Python string for each cell.
_IN_ARROW = getattr(pd.Series(dtype=str).dtype, "storage", None) == "pyarrow"
_TEXT = "large_string[pyarrow]" if _IN_ARROW else str


class Delimited(Grid):
    """A table in UTF-8 text. `path` is a file that holds exactly `data`, if there is one."""

    sep: str

    def __init__(
        self,
        data: Bytes,
        path: str | None,
        sep: str | None,
        known: Known,
        *,
        needs_header: bool = False,
        one_person: bool = False,
    ) -> None:
        text = data[: 5 * HEAD_CHARS].decode(errors="ignore")
        dialect = find_dialect(text, sep, known)
        if (
            sep is None
            and dialect.sep == " "
            and _is_one_column(dialect.top, needs_header, one_person)
        ):
            dialect = find_dialect(text, ",", known)
        top = dialect.top
        if not top.width:
            raise ValueError(f"No row of a table ends within the first {HEAD_CHARS:,} characters.")
        super().__init__(top, needs_header)
        self.sep, self._quoting = dialect.sep, dialect.quoting
        self._width = max(map(len, filter(any, top.rows[top.first :])))
        if self.sep == " " and len(self.names) > top.width:
            problem = f"The header {self.names} has more names than the rows have cells. "
            remedy = "Quote names that hold spaces, or pass "
            raise ValueError(Message(problem, remedy, Argument("sep="), "."))

        above = text[: [0, *dialect.ends][self.skipped]].encode()
        self._data, self._start, self._mark = data, len(above), self.sep
        if len(self.sep.encode()) > 1:
            data = data[self._start :].replace(self.sep.encode(), UNIT.encode())
            self._data, self._start, self._mark = data, 0, UNIT
        # pandas can use several cores only when given a path, and then it skips lines itself.
        is_simple = self.skipped <= 1 and re.fullmatch(rb"([^\r\n]*\r?\n)?", above)
        self._path = path if is_simple and self._mark == self.sep else None

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        # Leaving the types to pandas is several times faster than asking for text, so ids are
        # asked for as text only where the first rows, or the result, show that it is needed.
        text, unsure = set(text), set(ids) - set(text)
        numbers = {at for at in unsure if _all_match(self.sample[at], r"[-+.\d]*")}
        text |= {at for at in numbers if not _all_match(self.sample[at], r"(0|-?[1-9]\d*)?")}
        if numbers - text:
            text |= padded_columns(self._data, self._start, self._mark, numbers - text)
        frame = self._parse(text)
        # The columns of ids that pandas took for something other than text or plain integers.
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


def _is_one_column(top: Top, needs_header: bool, one_person: bool) -> bool:
    """Whether the spaces only part the words of short texts, or of one person's titles."""
    if top.known_header is not None:
        return False
    seconds = [row[1] for row in top.rows[top.first :] if len(row) > 1]
    are_words = 2 * sum(not NUMBER.fullmatch(cell) for cell in seconds) > len(seconds)
    header_is_one_word = needs_header and top.first > 0
    return header_is_one_word or (one_person and are_words)


def _all_match(cells: pd.Series, pattern: str) -> bool:
    return all(map(re.compile(pattern).fullmatch, cells))
