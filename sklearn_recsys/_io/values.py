"""From cells to labels, ratings and times.

Each function takes a column indexed by the file's rows, and works on its distinct values.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from sklearn_recsys._data.roles import MISSING
from sklearn_recsys._data.time_parts import join_times
from sklearn_recsys._data.times import (
    are_serial_dates,
    compact_dates,
    epoch_unit,
    parse_formatted,
    parse_times,
)
from sklearn_recsys._utils.messages import Argument, Message

_YEAR_10000 = 253_402_300_800  # in Unix seconds
_RATING_REMEDY = Message(
    "; or pass numbers for words as ", Argument("values="),
    ", a spelling of none as ", Argument("missing="),
    ", another column as ", Argument("rating="), ", or ", Argument("rating=False"),
)  # fmt: skip


def as_labels(column: pd.Series) -> tuple[pd.Series, pd.Index | None]:
    """Integers as they are; or else text without outer spaces, and its distinct values."""
    if column.dtype.kind == "i":
        return column, None
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(str).where(column.notna())
    cells = pd.Index(column.unique()).dropna()
    text = cells.astype(str).str.strip()
    if not text.equals(cells) or "" in text:
        column = column.str.strip()
        column, text = column.where(column != ""), text[text != ""].unique()
    return column, text


def spread(column: pd.Series, cells: pd.Index, values: np.ndarray) -> np.ndarray:
    """The value of each row's cell. A missing cell takes the last value."""
    codes, distinct = pd.factorize(column)
    return values[np.append(cells.get_indexer(distinct), -1)][codes]


def plain_cell(cell: str) -> str:
    """A cell without what spreadsheets change: letter case, and zeros after the decimal mark."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell.strip().casefold().replace("−", "-"))


def is_among(cells: list[str], spellings: Sequence[str]) -> np.ndarray:
    keys = set(map(plain_cell, spellings))
    return np.array([plain_cell(cell) in keys for cell in cells], bool)


def find_spellings(column: pd.Series, spellings: Sequence[str]) -> np.ndarray:
    """Which rows hold one of the spellings."""
    codes, distinct = pd.factorize(column)
    return np.append(is_among(list(map(str, distinct.tolist())), spellings), False)[codes]


def from_words(column: pd.Series, name: str, values: Mapping[str, float]) -> np.ndarray:
    """The number that `values` gives each cell, with NaN where there is no word."""
    column, cells = as_labels(column.astype(str).where(column.notna()))
    assert cells is not None
    loose = {plain_cell(word): number for word, number in values.items()}
    numbers = np.array([values.get(c, loose.get(plain_cell(c), np.nan)) for c in cells] + [np.nan])
    unknown = cells[np.isnan(numbers[:-1]) & ~cells.str.lower().isin(MISSING)]
    others = f" (nor {str(list(unknown[1:6]))[1:-1][:200]})" * (len(unknown) > 1)
    remedy = Message(". Add it, or to drop its rows pass it as ", Argument("missing="))
    refuse(column, unknown, name, Message("is not in ", Argument("values="), others, remedy))
    return spread(column, cells, numbers)


def as_ratings(
    column: pd.Series, name: str, sep: str | None, remedy: str = _RATING_REMEDY
) -> np.ndarray:
    """Floats, with NaN where there is no rating."""
    if column.dtype.kind in "iufb":
        ratings = writable(column.astype(np.float64).to_numpy())
        if not np.isinf(ratings).any():
            return ratings
    column, cells = as_labels(column)
    assert cells is not None
    text = cells.astype(object).str.lower()
    # Spaces and apostrophes only ever separate thousands.
    text = text.str.replace(r"(?<=\d)[\s'’](?=\d{3}\b)", "", regex=True).str.replace("−", "-")
    text = text.str.replace("^true$", "1", regex=True).str.replace("^false$", "0", regex=True)
    point, thousands, unclear = _marks(text, sep)
    problem = "is ambiguous: it may have thousands or decimals. Write it like 1234 or 1.2340"
    refuse(column, cells[unclear], name, problem)
    grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}([{thousands}]\d{{3}})+([{point}]\d*)?")
    text = text.where(~grouped, text.str.replace(thousands, ""))
    numbers = np.asarray(pd.to_numeric(text.str.replace(",", "."), errors="coerce"), np.float64)
    bad = ~np.isfinite(numbers) & ~text.isin(MISSING)
    refuse(column, cells[bad], name, Message("is not a finite number. Correct it", remedy))
    return spread(column, cells, np.append(numbers, np.nan))


def _marks(text: pd.Index, sep: str | None) -> tuple[str, str, np.ndarray]:
    """A column's decimal mark and thousands mark, and its cells that they leave ambiguous."""
    # 1,234 alone shows neither. 4,5 shows the first, and 1,234,567 the second.
    unclear = {mark: text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
    decimal = {
        mark: (text.str.contains(rf"^[^{mark}]*[{mark}]\d+$") & ~unclear[mark]).any()
        or text.str.contains(rf"[{other}]\d{{3}}[{other}]").any()
        for mark, other in [(".", ","), (",", ".")]
    }
    if decimal["."] != decimal[","]:
        point, thousands = (".", ",") if decimal["."] else (",", ".")
        return point, thousands, np.zeros(len(text), bool)
    # Semicolons go with the countries that write a thousand as 1.000.
    doubt = decimal[","] or (sep == ";" and text.str.isdigit().any())
    return ".", ",", unclear[","] | (unclear["."] & doubt)


def as_times(parts: list[pd.Series], pattern: str | None) -> np.ndarray:
    """From one named column or several. `pattern` is for `strptime`, and stored dates need none."""
    name = " + ".join(part.name for part in parts)
    try:
        column = join_times(parts, pattern is not None) if parts[1:] else parts[0]
        if pattern is not None and column.dtype.kind != "M":
            return parse_formatted(column, name, pattern)
        times = writable(parse_times(column, name, by_label=True))
        return times if times.dtype.kind == "M" else _from_numbers(times, column.index, name)
    except ValueError as error:
        remedy = Message(
            " A pattern such as '%d/%m/%Y %H:%M' can be passed as ", Argument("time_format="),
            ". To go without times, pass ", Argument("time=False"), ".",
        )  # fmt: skip
        raise ValueError(Message(error, remedy)) from error


def _from_numbers(numbers: np.ndarray, rows: pd.Index, name: str) -> np.ndarray:
    """Dates, if the numbers are Unix times, YYYYMMDD or a spreadsheet's. Otherwise numbers."""
    # A few stray times, such as 0, are dates like the rest.
    if unit := epoch_unit(np.percentile(numbers[:: len(numbers) // 1000 + 1], [10, 90])):
        per_second = 1 if unit == "s" else 1000
        if max(numbers.max(), -float(numbers.min())) >= _YEAR_10000 * per_second:
            at = np.abs(numbers).argmax()
            problem = f"{numbers[at]} is not a Unix time in the others' unit. Correct it."
            raise ValueError(f"Column {name!r}, row {rows[at]}: {problem}")
        if numbers.dtype.kind == "f" and (numbers != np.rint(numbers)).any():
            return np.rint(numbers * (1e6 / per_second)).astype("datetime64[us]")
        return numbers.astype(np.int64, copy=False).view(f"datetime64[{unit}]")
    if "date" in name.lower() and are_serial_dates(numbers):
        return np.datetime64("1899-12-30") + np.rint(numbers * 86_400).astype("timedelta64[s]")
    if (dates := compact_dates(numbers, "%Y%m%d")) is not None:
        return dates
    if any(compact_dates(numbers, spelling) is not None for spelling in ["%d%m%Y", "%m%d%Y"]):
        raise ValueError(
            f"Column {name!r}, row {rows[0]}: '{numbers[0]:08.0f}' looks like a date with the "
            "year last, which would sort wrongly as a number. Write dates as YYYY-MM-DD."
        )
    return numbers


def writable(array: np.ndarray) -> np.ndarray:
    """pandas hands out read-only views. Nobody else holds the loaded frame, so spare the copy."""
    with suppress(ValueError):
        array.setflags(write=True)
    return np.require(array, requirements="W")


def refuse(column: pd.Series, bad: pd.Index, name: str, problem: str) -> None:
    if len(bad):
        at = column.isin(bad).argmax()
        cell = f"Column {name!r}, row {column.index[at]}: {column.iloc[at][:80]!r} "
        raise ValueError(Message(cell, problem, "."))
