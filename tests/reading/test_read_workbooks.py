"""Which sheets are read, and workbooks as other programs save them."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest
from exports import FRAME, ROWS, workbook, zipped

from sklearn_recsys._io import read_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NOTES = pd.DataFrame({"About": ["An export"], "By": ["Sales"]})


def edited(contents, edit):
    book, buffer = openpyxl.load_workbook(io.BytesIO(contents)), io.BytesIO()
    edit(book)
    book.save(buffer)
    return buffer.getvalue()


def rewritten(contents, *replacements):
    with zipfile.ZipFile(io.BytesIO(contents)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in replacements:
        assert any(old in part for part in parts.values())
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    return zipped(**parts)


def test_sheets_with_the_same_header_are_joined(read, save):
    shouting = FRAME[2:].rename(columns=str.upper)
    contents = workbook(notes=NOTES, jan=FRAME[:2], empty=pd.DataFrame(), feb=shouting)
    assert read(contents) == ROWS
    assert read(contents, sheet="feb") == ROWS[2:]
    assert len(read_table(save(workbook(jan=FRAME, feb=FRAME)))) == 6


def test_a_sheet_with_one_column_renamed_is_not_left_out(read):
    renamed = FRAME.rename(columns={FRAME.columns[0]: "Kunde"})
    with pytest.raises(ValueError, match=r"\['jan', 'feb'\] could each be the table"):
        read(workbook(jan=FRAME, feb=renamed))


def test_an_error_names_the_sheet_of_its_row(read):
    with pytest.raises(ValueError, match="row 4 of sheet 'feb': 'good'"):
        read(workbook(jan=FRAME, feb=FRAME.assign(rating="good")))


def test_a_hidden_sheet_is_read_only_by_name(read):
    contents = edited(
        workbook(draft=FRAME[:1], final=FRAME),
        lambda book: setattr(book["draft"], "sheet_state", "hidden"),
    )
    assert read(contents) == ROWS
    assert read(contents, sheet="draft") == ROWS[:1]


def test_the_sheet_with_the_chosen_columns_is_read(read):
    customers = pd.DataFrame({"customer_id": [1], "Firm": ["Acorn"], "email": ["a@example.com"]})
    sales = pd.DataFrame({"Firm": ["Acorn"], "Ware": ["tea"]})
    found = read(workbook(customers=customers, sales=sales), user="Firm", item="Ware")
    assert found == [["Acorn", "tea"]]


@pytest.mark.parametrize(
    "second",
    [FRAME[["user", "item"]], FRAME.set_axis([1, 2, 3], axis=1)],
    ids=["another header", "no header"],
)
def test_sheets_that_differ_are_refused(read, second):
    contents = workbook(first=FRAME, second=second)
    with pytest.raises(ValueError, match=r"\['first', 'second'\].*sheet="):
        read(contents)
    with pytest.raises(ValueError, match=r"one of the workbook's \['first', 'second'\]; got 'x'"):
        read(contents, sheet="x")
    assert read(contents, sheet="first") == ROWS


def test_a_merged_cell_holds_for_each_of_its_rows(read):
    assert read(edited(workbook(log=FRAME), lambda book: book["log"].merge_cells("B4:B5"))) == ROWS


def test_cells_keep_their_kind(read):
    times = pd.to_datetime(["2024-03-13 00:00", "2024-03-14 10:30"])
    frame = pd.DataFrame({"user": [17, "007"], "item": [8.0, 9], "date": times, "qty": [1.25, 2]})
    assert read(workbook(log=frame)) == [["17", 8, times[0], 1.25], ["007", 9, times[1], 2]]


@pytest.mark.parametrize(
    "replacements",
    [
        [('<fills count="2">', '<fills count="3"><fill/>')],
        [
            ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
            (
                "schemas.openxmlformats.org/officeDocument/2006",
                "purl.oclc.org/ooxml/officeDocument",
            ),
        ],
    ],
    ids=["empty fill", "strict"],
)
def test_other_programs_workbooks(read, replacements):
    assert read(rewritten(workbook(log=FRAME), *replacements)) == ROWS


@pytest.mark.parametrize("contents", [zipped(**{"xl/workbook.xml": "<"}), b"\xd0\xcf\x11\xe0" * 9])
def test_a_damaged_workbook_is_called_so(read, contents):
    with pytest.raises(ValueError, match="damaged"):
        read(contents)
