"""A time that is spread over several columns: a date and a time of day, or year, month and day."""

import re

import pandas as pd

from sklearn_recsys._utils.messages import Argument, Message

_UNITS = ["year", "month", "day", "hour", "minute", "second"]
_CLOCK = r"\d\d?(?::\d\d.*| ?[AaPp]\.?[Mm]\.?)"


def unit_of(name: str) -> str | None:
    """The part of a time that a column is named for: "year" for ``Order year``."""
    name = re.sub(r"(?i)[\W_]?of[\W_]?day$", "", name)  # as in "Hour of day"
    found = re.search(rf"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:({'|'.join(_UNITS)}))$", name)
    return found[1].lower() if found else None


def named_parts(names: list[str]) -> list[str]:
    """The names of a year, a month, a day and so on, in that order; none if one of those lacks."""
    by_unit = {unit_of(name): name for name in names}
    parts = []
    for unit in _UNITS:
        if unit not in by_unit:
            break
        parts.append(by_unit[unit])
    return parts if len(parts) >= 3 else []


def join_times(columns: list[pd.Series], has_format: bool) -> pd.Series:
    """One text a row, from columns that are named as in the file.

    For a format, the cells stand as they are, with a space between them.
    """
    cells = [_as_text(column) for column in columns]
    if has_format:
        return cells[0].str.cat(cells[1:], sep=" ")
    units = [unit_of(str(column.name)) for column in cells]
    if set(units) == set(_UNITS[: len(units)]):
        cells = [cells[units.index(unit)] for unit in _UNITS[: len(units)]]
    elif len(cells) == 2 and re.fullmatch(_CLOCK, cells[0].iloc[0]):
        cells = cells[::-1]

    if len(cells[0].iloc[0]) > 4:
        date, clock = cells[0], cells[1:]
        _require(date, r"[^:]*", "a date without a time of day")
        _check_order(clock, _UNITS[3:])
    else:
        _require(cells[0], r"\d{4}", "a year of four digits, to be followed by month and day")
        _check_order(cells, _UNITS)
        day = cells[2] if len(cells) > 2 else "1"
        date, clock = cells[0] + "-" + cells[1] + "-" + day, cells[3:]
        for column in cells[1:3]:
            _require(column, r"\d\d?|[A-Za-z]+", "a month or a day")
    return date + " " + _join_clock(clock) if clock else date


def _check_order(cells: list[pd.Series], units: list[str]) -> None:
    for column, unit in zip(cells, units, strict=False):
        if unit_of(str(column.name)) not in (unit, None):
            problem = f"Column {column.name!r} stands where the {unit} belongs. "
            remedy = f"List them in the order {', '.join(units[:3])}, or pass "
            raise ValueError(Message(problem, remedy, Argument("time_format="), "."))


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
        problem = (
            f"Column {cells.name!r}, row {misfits.index[0]}: {misfits.iloc[0][:80]!r} is not "
            f"{meaning}. Pass a pattern for the cells, with a space between them, as "
        )
        raise ValueError(Message(problem, Argument("time_format="), "."))
