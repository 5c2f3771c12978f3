"""The sheets of a workbook, and which of them hold the table."""

import io
from collections.abc import Callable, Collection, Sequence
from operator import eq
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sklearn_recsys._data.roles import SAMPLE_ROWS, plain_name
from sklearn_recsys._io.files import needing_extra
from sklearn_recsys._io.header import Grid, Known, Top
from sklearn_recsys._io.table import FileTable, check_exact
from sklearn_recsys._utils.messages import Argument, Message

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# A spreadsheet keeps 15 digits of a number.
_EXACT_BELOW = 1e15


class Sheet(Grid):
    sep = ""

    def __init__(self, cells: pd.DataFrame, known: Known, needs_header: bool) -> None:
        top = Top(_as_text(cells[cells.notna().any(axis=1).cumsum() <= SAMPLE_ROWS]), known)
        super().__init__(top, needs_header)
        self.has_known_header = top.known_header is not None
        self.body = cells.iloc[self.skipped :].reindex(columns=range(len(self.names)))

    def load(self, text: Collection[int] = (), ids: Collection[int] = ()) -> pd.DataFrame:
        frame = self.body.infer_objects()
        for at in ids:
            _check_digits(self.body[at], self.label(at))
        for at in {*text, *ids}:
            frame[at] = self.body[at].map(_cell_text, na_action="ignore").astype(object)
        return frame

    def header(self) -> list[str]:
        """For comparing sheets, of which one may have a note beside its table."""
        names = list(map(plain_name, self.names))
        return names[: max((at + 1 for at, name in enumerate(names) if name), default=len(names))]

    def may_continue(self, table: "Sheet") -> bool:
        """Whether it is as wide as the table, and has no header or mostly the table's."""
        if self.headed is False:
            return len(self.names) == len(table.names)
        own, other = self.header(), table.header()
        return len(own) == len(other) and 2 * sum(map(eq, own, other)) > len(own)


def read_sheets(data: bytes, sheet: str | None) -> dict[str, pd.DataFrame]:
    """The cells of the named sheet, or of each visible one that has any. Rows count from 1."""
    with needing_extra("xlsx"):
        import python_calamine as calamine
    with needing_extra("xlsx", calamine.CalamineError):
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            rule = f" must be one of the workbook's {book.sheet_names}; got {sheet!r}."
            raise ValueError(Message(Argument("sheet"), rule))
        visible = [
            about.name
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        # The library knows merged cells in Excel's formats only.
        merged = b"opendocument" not in data[:100]
        sheets = {
            name: _cells(book.get_sheet_by_name(name, load_merged_cells=merged), merged)
            for name in (visible if sheet is None else [sheet])
        }
    if filled := {name: cells for name, cells in sheets.items() if cells.notna().any(axis=None)}:
        return filled
    raise ValueError(f"The workbook's sheets {list(sheets)} are empty.")


def _cells(sheet: "CalamineSheet", merged: bool) -> pd.DataFrame:
    cells = np.array(sheet.to_python(skip_empty_area=False) or [[""]], object)
    for (top, left), (bottom, _) in (sheet.merged_cell_ranges or []) if merged else []:
        # A customer whose cell spans several rows is the customer of each.
        cells[top + 1 : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
    cells[cells == ""] = None
    return pd.DataFrame(cells, index=range(1, len(cells) + 1), dtype=object)


def join_sheets(sheets: dict[str, Sheet], fits: Callable[[FileTable], bool]) -> Sheet:
    """One table of the sheets that `fit`. If none does, the likeliest, whose error will say why."""
    fitting = {name: sheet for name, sheet in sheets.items() if fits(sheet)}
    if not fitting:
        return max(sheets.values(), key=lambda sheet: (sheet.has_known_header, len(sheet.body)))
    if headed := [sheet for sheet in fitting.values() if sheet.has_known_header]:
        # Notes and totals are left out.
        fitting = {
            name: sheet
            for name, sheet in sheets.items()
            if (name in fitting and sheet.has_known_header) or sheet.may_continue(headed[0])
        }
    first, *others = fitting.values()
    if others and (not first.headed or any(sheet.header() != first.header() for sheet in others)):
        problem = f"The sheets {list(fitting)} could each be the table, and share no header. "
        remedy = "Give them the same header, hide the others, or pass one's name as "
        raise ValueError(Message(problem, remedy, Argument("sheet="), "."))
    if others:
        first.body = pd.concat(
            sheet.body.rename(index=lambda row, name=name: f"{row} of sheet {name!r}")
            for name, sheet in fitting.items()
        ).reindex(columns=first.body.columns)
    return first


def sheet_rows(sheets: dict[str, pd.DataFrame]) -> list[list[str]]:
    """The only sheet's rows as text, for cells that may all be ids."""
    if len(sheets) > 1:
        problem = f"The workbook has the sheets {list(sheets)}. Pass one's name as "
        raise ValueError(Message(problem, Argument("sheet="), "."))
    (cells,) = sheets.values()
    for at in cells:
        _check_digits(cells[at], at)
    return _as_text(cells)


def _check_digits(ids: pd.Series, label: str | int) -> None:
    if infer_dtype(ids) != "string":
        numbers = ids[[isinstance(cell, int | float) for cell in ids]]
        check_exact(numbers.astype(float), label, _EXACT_BELOW)


def _as_text(cells: pd.DataFrame) -> list[list[str]]:
    rows: Sequence[list[object]] = cells.to_numpy().tolist()
    return [["" if cell is None else _cell_text(cell).strip() for cell in row] for row in rows]


def _cell_text(cell: object) -> str:
    """A sheet stores the 17 that it shows as 17.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
