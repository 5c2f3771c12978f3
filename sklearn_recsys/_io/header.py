"""Where the titles end and the table starts, in the first rows of delimited text or of a sheet."""

import re
from collections import Counter
from collections.abc import Callable

import pandas as pd

from sklearn_recsys._data.times import is_date
from sklearn_recsys._io.table import FileTable

NUMBER = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")  # or a date: at any rate, not a column's name
_TITLE_ROWS = 50

# Whether a cell is the name of a column that the caller looks for.
Known = Callable[[str], bool]


class Top:
    """A file's first rows, as cells of text. Empty rows are among them.

    If `spaced`, the cells were split at spaces, so the words of a title are cells too.
    """

    def __init__(self, rows: list[list[str]], known: Known, spaced: bool = False) -> None:
        self.rows, self._known = rows, known
        widths = [len(row) for row in rows if any(row)]
        self.width = _commonest(widths)
        self.usual_share = widths.count(self.width) / max(len(widths), 1)
        # "Ratings by user and item" has known names too, but not the table's width.
        # A row of data may have them as ids, but then usually has a number as well.
        headers = (
            at
            for at, row in enumerate(rows[:_TITLE_ROWS])
            if sum(map(known, row)) >= 2
            and (not spaced or len(row) == self.width)
            and not any(map(NUMBER.fullmatch, row))
        )
        self.known_header = next(headers, None)

    @property
    def first(self) -> int:
        """The position of the header or, without one, of the first row of data.

        Titles above it are known by having fewer filled cells than the rows below.
        """
        if self.known_header is not None:
            return self.known_header
        filled = [sum(map(bool, row)) for row in self.rows]
        usual = _commonest([count for count in filled if count])
        return next(
            at
            for at, (row, count) in enumerate(zip(self.rows, filled, strict=True))
            if count == usual or (len(row) >= self.width and count > usual / 2)
        )

    @property
    def is_ragged(self) -> bool:
        """Whether the lines differ in length more than empty cells and a footer would explain."""
        first = self.first
        rows = [
            row
            for at, row in enumerate(self.rows)
            if any(row) and (at >= first or NUMBER.fullmatch(row[0]))
        ]
        lengths = [len(row) for row in rows]
        if len(set(lengths)) == 1:  # a spreadsheet fills the lines up with empty cells
            lengths = [max(at for at, cell in enumerate(row) if cell) for row in rows]
            if len(set(lengths)) < 3:
                return False
        return len(rows) - lengths.count(_commonest(lengths)) >= max(2, len(rows) / 10)

    def has_header(self) -> bool | None:
        """Whether the `first` row names the columns; None if nothing shows it either way."""
        if self.known_header is not None:
            return True
        first, *rest = filter(any, self.rows[self.first :])
        if first[0] == "" and first[1:] == [str(at) for at in range(len(first) - 1)]:
            return True  # as pandas saves a frame whose columns have no names
        columns = [[r[at] for r in rest if at < len(r) and r[at]] for at in range(len(first))]
        is_wide = len(first) > 4 or (rest and all(map(NUMBER.fullmatch, columns[0])))
        if self._known(first[0]) and is_wide:
            return True  # of a users × items table, whose other names are item ids
        if any(map(NUMBER.fullmatch, first)) or any(map(is_date, first[:10])):
            return False
        if any(map(self._known, first)):
            return True
        if any(name in column for name, column in zip(first, columns, strict=True)):
            return False
        return any(column and all(map(NUMBER.match, column)) for column in columns) or None


class Grid(FileTable):
    """A table that may have titles above it, and may lack a header."""

    def __init__(self, top: Top, needs_header: bool) -> None:
        self.headed = needs_header or top.has_header()
        self.ragged = not self.headed and top.is_ragged
        self.skipped = top.first + bool(self.headed)
        rows = list(filter(any, top.rows[top.first :]))
        if self.headed:
            self.names = rows.pop(0)
        else:
            filled = (at for row in rows for at, cell in enumerate(row) if cell)
            self.names = [""] * min(top.width, 1 + max(filled))
        size = len(self.names)
        rows = [(row + [""] * size)[:size] for row in rows]
        self.sample = pd.DataFrame(rows, columns=range(size), dtype=object)


def _commonest(counts: list[int]) -> int:
    """Of two that are equally common, the larger."""
    return max(Counter(counts).items(), key=lambda pair: pair[::-1], default=(0,))[0]
