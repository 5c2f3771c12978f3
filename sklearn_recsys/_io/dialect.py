"""The separator and the quoting of delimited text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from sklearn_recsys._data.roles import SAMPLE_ROWS
from sklearn_recsys._io.header import Known, Top

if TYPE_CHECKING:
    from _csv import Reader

HEAD_CHARS = 100_000  # under the csv module's limit on a field
UNIT = "\x1f"  # stands in for a longer separator, which pandas' fast parser does not take
SEPARATORS = ["\t", "::", ";", ",", "|", " "]


class Dialect(NamedTuple):
    sep: str
    quoting: int
    top: Top  # the first rows, split in this way
    ends: list[int]  # the offset in characters at which each of them ends

    def splits(self, share: float) -> bool:
        """Whether it shows a known header, or gives this share of the rows one width over 1."""
        top = self.top
        return top.known_header is not None or (top.width > 1 and top.usual_share >= share)

    def merit(self) -> tuple[bool, float, int]:
        return self.top.known_header is not None, self.top.usual_share, self.top.width


def find_dialect(text: str, sep: str | None, known: Known) -> Dialect:
    if sep is not None:
        return _split(text, sep, known)
    present = [sep for sep in SEPARATORS if sep in (",", " ") or sep in text[:HEAD_CHARS]]
    *dialects, spaces = (_split(text, sep, known) for sep in present)
    plausible = [dialect for dialect in dialects if dialect.splits(0.5)]
    # Spaces also occur inside cells, so they come last, except beside decimal commas.
    if spaces.top.width > 2 and not re.search(r"(?<!\d),|,(?!\d+(\s|$))", text[:1000]):
        plausible = [dialect for dialect in plausible if dialect.sep != ","]
    if not plausible and spaces.splits(0.6):
        return spaces
    return max(plausible, key=Dialect.merit, default=dialects[present.index(",")])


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
        if end == HEAD_CHARS < len(text) or len(rows) == SAMPLE_ROWS:
            break
        is_comment = sep == " " and row[:1] == ["#"]  # as in "# user item"
        rows.append([cell.strip() for cell in row[is_comment:]])
        ends.append(end)
    return Dialect(sep, quoting, Top(rows, known, spaced=sep == " "), ends)


def split_cells(lines: Iterable[str], sep: str, quoting: int = csv.QUOTE_MINIMAL) -> "Reader":
    """A CSV reader for a separator of any length. A space stands for any run of spaces and tabs."""
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif len(sep) > 1:
        lines = (line.replace(sep, UNIT) for line in lines)
    mark = sep if len(sep) == 1 else UNIT
    return csv.reader(lines, delimiter=mark, quoting=quoting, skipinitialspace=True)  # type: ignore[arg-type]
