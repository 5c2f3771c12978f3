"""The separator, the header and the first rows of a delimited file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sklearn_recsys._data.times import is_date

if TYPE_CHECKING:
    from _csv import Reader

HEAD_CHARS = 100_000  # under the csv module's limit on a field
UNIT = "\x1f"  # stands in for a longer separator, which pandas' fast parser does not take
SEPARATORS = ["\t", "::", ";", ",", "|", " "]
_TITLE_ROWS = 50
NUMBER = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")  # or a date: at any rate, not a column's name

Known = Callable[[str], bool]


@dataclass
class Dialect:
    sep: str
    quoting: int
    rows: list[list[str]]  # the first rows of the file, empty ones included
    ends: list[int]  # the offset in characters at which each row ends
    width: int  # the usual number of cells in a row
    share: float  # of the rows that have that width
    named: int | None  # the first row with two known names

    @property
    def first(self) -> int:
        """The header or, without one, the first row of data. Above it are titles."""
        if self.named is not None:
            return self.named
        filled = [sum(map(bool, row)) for row in self.rows]
        usual = _commonest([count for count in filled if count])
        return next(
            at
            for at, (row, count) in enumerate(zip(self.rows, filled, strict=True))
            if count == usual or (len(row) >= self.width and count > usual / 2)
        )

    @property
    def ragged(self) -> bool:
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


def find_dialect(text: str, sep: str | None, known: Known) -> Dialect:
    """`known` tells whether a cell is the name of a column that the caller looks for."""
    if sep is not None:
        return _split(text, sep, known)
    present = [sep for sep in SEPARATORS if sep in (",", " ") or sep in text[:HEAD_CHARS]]
    *dialects, spaces = (_split(text, sep, known) for sep in present)
    plausible = [dialect for dialect in dialects if _merit(dialect) >= (False, 0.5, 2)]
    # Spaces also occur inside cells, so they come last, except beside decimal commas.
    if spaces.width > 2 and not re.search(r"(?<!\d),|,(?!\d+(\s|$))", text[:1000]):
        plausible = [dialect for dialect in plausible if dialect.sep != ","]
    if not plausible and _merit(spaces) >= (False, 0.6, 2):
        return spaces
    return max(plausible, key=_merit, default=dialects[present.index(",")])


def _merit(dialect: Dialect) -> tuple[bool, float, int]:
    return dialect.named is not None, dialect.share * (dialect.width > 1), dialect.width


def _split(text: str, sep: str, known: Known) -> Dialect:
    head = text[:HEAD_CHARS]
    lines = list(io.StringIO(head, newline=""))
    # Files with these separators often have no quoting, and titles such as: "Heroes" (live)
    bare = re.escape(sep)
    stray = rf'(?m)(?:^|{bare})"(?:[^"\n]|"")*+"(?! *(?:{bare}|\r|$))'
    literal = sep in ("\t", "::", "|") and re.search(stray, head)
    quoting = csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL
    reader = split_cells(lines, sep, quoting)
    rows: list[list[str]] = []
    ends, end, line = [], 0, 0
    for row in reader:
        end += sum(map(len, lines[line : reader.line_num]))
        line = reader.line_num
        if end == HEAD_CHARS < len(text) or len(rows) == 1000:
            break
        rows.append([cell.strip() for cell in row[sep == " " and row[:1] == ["#"] :]])
        ends.append(end)
    widths = [len(row) for row in rows if any(row)]
    width = _commonest(widths)
    # A title such as "Ratings by user and item" has known names too, but not the table's width.
    # A row of data may have them as ids, but then usually has a number as well.
    named = (
        at
        for at, row in enumerate(rows[:_TITLE_ROWS])
        if sum(map(known, row)) >= 2
        and (sep != " " or len(row) == width)
        and not any(map(NUMBER.fullmatch, row))
    )
    share = widths.count(width) / max(len(widths), 1)
    return Dialect(sep, quoting, rows, ends, width, share, next(named, None))


def split_cells(lines: Iterable[str], sep: str, quoting: int = csv.QUOTE_MINIMAL) -> "Reader":
    """A CSV reader for a separator of any length. A space stands for any run of spaces and tabs."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif len(sep) > 1:
        lines = (line.replace(sep, UNIT) for line in lines)
    mark = sep if len(sep) == 1 else UNIT
    return csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=True)  # type: ignore[arg-type]


def _commonest(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda pair: pair[::-1], default=(0,))[0]


def has_header(rows: list[list[str]], known: Known) -> bool | None:
    """Whether the first of `rows` names the columns; None if nothing shows it either way."""
    first, *rest = rows
    if first[0] == "" and first[1:] == [str(place) for place in range(len(first) - 1)]:
        return True  # as pandas saves a frame whose columns have no names
    columns = [[row[at] for row in rest if at < len(row) and row[at]] for at in range(len(first))]
    if known(first[0]) and (len(first) > 4 or (rest and all(map(NUMBER.fullmatch, columns[0])))):
        return True  # of a wide table, whose other names are item ids
    if any(map(NUMBER.fullmatch, first)) or any(map(is_date, first[:10])):
        return False
    if any(map(known, first)):
        return True
    if any(name in column for name, column in zip(first, columns, strict=True)):
        return False
    return any(column and all(map(NUMBER.match, column)) for column in columns) or None
