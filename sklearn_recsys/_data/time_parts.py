"""A time that is spread over several columns: a date and a time of day, or year, month and day."""

import re

import pandas as pd

from .roles import TIME_UNITS, unit_of

_CLOCK = r"\d\d?(?::\d\d.*| ?[AaPp]\.?[Mm]\.?)"


def join_times(columns: list[pd.Series], has_format: bool) -> pd.Series:
    """One text a row, from named columns.

    For a format, the cells stand as they are, with a space between them.
    """
    cells = [_as_text(column) for column in columns]
    if has_format:
        return cells[0].str.cat(cells[1:], sep=" ")
    units = [unit_of(str(column.name)) for column in cells]
    if set(units) == set(TIME_UNITS[: len(units)]):
        cells = [cells[units.index(unit)] for unit in TIME_UNITS[: len(units)]]
    elif len(cells) == 2 and re.fullmatch(_CLOCK, cells[0].iloc[0]):
        cells = cells[::-1]

    if len(cells[0].iloc[0]) > 4:
        date, clock = cells[0], cells[1:]
        _require(date, r"[^:]*", "a date without a time of day")
        _check_order(clock, TIME_UNITS[3:])
    else:
        _require(cells[0], r"\d{4}", "a year of four digits, to be followed by month and day")
        _check_order(cells, TIME_UNITS)
        day = cells[2] if len(cells) > 2 else "1"
        date, clock = cells[0] + "-" + cells[1] + "-" + day, cells[3:]
        for column in cells[1:3]:
            _require(column, r"\d\d?|[A-Za-z]+", "a month or a day")
    return date + " " + _join_clock(clock) if clock else date


def _check_order(cells: list[pd.Series], units: list[str]) -> None:
    for column, unit in zip(cells, units, strict=False):
        if unit_of(str(column.name)) not in (unit, None):
            raise ValueError(
                f"Column {column.name!r} stands where the {unit} belongs. List them in the order "
                f"{', '.join(units[:3])}."
            )


def _join_clock(cells: list[pd.Series]) -> pd.Series:
    if len(cells) == 1 and not cells[0].iloc[0].isdigit():
        _require(cells[0], _CLOCK, "a time of day")
        return cells[0]
    for column in cells:
        _require(column, r"\d\d?", "an hour, a minute or a second")
    hour, *rest = (column.str.zfill(2) for column in cells)
    return hour.str.cat(rest, sep=":") if rest else hour + ":00"


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype(str).str.strip().where(column.notna(), "")
    if (empty := text == "").any():
        raise ValueError(
            f"Column {column.name!r}, row {empty.idxmax()}: a part of the time is missing. "
            "Fill it in or drop the row."
        )
    # Spreadsheets give a date the time 0:00, and pandas writes a whole number as 2024.0.
    text = text.str.replace(r"[ T]0?0:00(:00(\.0+)?)?Z?$", "", regex=True)
    return text.str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)


def _require(cells: pd.Series, pattern: str, meaning: str) -> None:
    distinct = cells.drop_duplicates()
    if len(misfits := distinct[~distinct.str.fullmatch(pattern)]):
        raise ValueError(
            f"Column {cells.name!r}, row {misfits.index[0]}: {misfits.iloc[0][:80]!r} is not "
            f"{meaning}."
        )
