"""From cells to ids, ratings and times.

Each function takes a column indexed by the file's rows, and works on its distinct values.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from sklearn_recsys._data.roles import MISSING
from sklearn_recsys._data.times import compact_dates, epoch_unit, parse_formatted, parse_times
from sklearn_recsys._utils.messages import Argument, Message, warn

_INTEGER = r"(0|-?[1-9][0-9]{0,18})([.,]0+)?"
# As spreadsheets write long numbers, and as Python writes floats from 9.1e15 on.
_ROUNDED = r"\d[.,]\d+[eE]\+\d\d|9[1-9]\d{14}\.0"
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


def as_id_labels(column: pd.Series) -> tuple[pd.Series, pd.Index | None]:
    """As `as_labels` for cells of delimited text, sparing the distinct values where it can."""
    return (column, None) if _is_plain_text(column) else as_labels(column)


def _is_plain_text(column: pd.Series) -> bool:
    """Whether the ids are surely text, with nothing in them to strip, refuse or warn of."""
    if getattr(column.dtype, "storage", None) != "pyarrow":
        return False
    first = column.head(100).dropna()
    if (first.str.fullmatch(_INTEGER) | first.str.lower().isin(MISSING)).all():
        return False
    for chunk in column.array.__arrow_array__().chunks:
        chars = np.frombuffer(chunk.buffers()[-1] or b"", np.uint8)
        # Spaces, line breaks and the plus sign of 9.78E+12 all come before the comma in ASCII.
        if len(chars) and (chars.min() < ord(",") or chars.max() > ord("~")):
            return False
    return True


def as_ids(
    column: pd.Series, text: pd.Index | None, name: str, dtype: type | None
) -> np.ndarray | ExtensionArray:
    """The ids from `as_labels`, with none missing: integers if all are plain ones, or else text."""
    if column.dtype.kind == "i":
        ids = _writable(column.to_numpy(np.int64))
        return pd.Index(ids).astype(str).array if dtype is str else ids
    if text is None:
        return column.array
    broken = text[text.str.contains("[\r\n]")]
    _refuse(column, broken, name, "holds a line break. Remove it, or close an open quote")
    plain = text.str.fullmatch(_INTEGER)
    _mention_damage(column, text, plain, name)
    if dtype is int or (dtype is None and plain.all()):
        whole = text.where(plain, "0").str.replace("[.,].*", "", regex=True)
        numbers = np.array(list(map(int, whole.tolist())), dtype=object)
        plain = plain & (abs(numbers) < 2**63)
        if plain.all():
            return _spread(column, text, numbers.astype(np.int64))
        if dtype is int:
            _refuse(column, text[~plain], name, "is not a plain integer. Leave out id_dtype")
    accented = text[text.str.contains(r"[^\x00-\x7f]")]
    if len(twins := accented[accented.str.normalize("NFC").duplicated()]):
        warn(
            f"Column {name!r} has {twins[0]!r} in two Unicode forms, which stay two ids. "
            "To merge them, use the column's str.normalize('NFC')."
        )
    return pd.Index(column).astype(str).array


def _mention_damage(column: pd.Series, text: pd.Index, plain: np.ndarray, name: str) -> None:
    """Ids keep their spelling, but some spellings merge what were different ids."""
    odd = text[~plain]
    rounded = text[text.str.fullmatch(_ROUNDED)]
    if len(rounded):
        warn(
            f"Column {name!r} has ids such as {rounded[0]!r}, which have lost digits, so different "
            "ids may have merged. Export the column as text."
        )
    elif plain.any() and 0 < len(odd) < 9 and odd.str.lower().isin(MISSING).all():
        doubt = (
            f"Column {name!r} holds integers, and {odd[0]!r} in {(column == odd[0]).sum():,} of "
            "its rows. That is read as one id, so all are text. If it means none, pass "
        )
        warn(Message(doubt, Argument(f"missing={odd[0]!r}"), "."))


def as_events(column: pd.Series, name: str, missing: list[str]) -> np.ndarray | ExtensionArray:
    """Integer codes, or words in any letter case. `missing` are more spellings of no type."""
    column, words = as_labels(column)
    if (lacking := column.isna().to_numpy() | find_spellings(column, MISSING + missing)).any():
        raise ValueError(
            f"Column {name!r}, row {column.index[lacking.argmax()]}: the event type is missing. "
            "Fill it in or drop the row."
        )
    if words is not None and words.str.casefold().has_duplicates:
        spellings = (
            column.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
        )
        commonest = {word.casefold(): word for word in spellings[::-1]}
        column, words = as_labels(column.map({word: commonest[word.casefold()] for word in words}))
    return as_ids(column, words, name, None)


def _spread(column: pd.Series, cells: pd.Index, values: np.ndarray) -> np.ndarray:
    """The value of each row's cell. A missing cell takes the last value."""
    codes, distinct = pd.factorize(column)
    return values[np.append(cells.get_indexer(distinct), -1)][codes]


def plain_cell(cell: str) -> str:
    """A cell without what spreadsheets change: letter case, and zeros after the decimal mark."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell.strip().casefold().replace("−", "-"))


def is_among(cells: list[str], spellings: list[str]) -> np.ndarray:
    keys = set(map(plain_cell, spellings))
    return np.array([plain_cell(cell) in keys for cell in cells], bool)


def find_spellings(column: pd.Series, spellings: list[str]) -> np.ndarray:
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
    _refuse(column, unknown, name, Message("is not in ", Argument("values="), others, remedy))
    return _spread(column, cells, numbers)


def as_ratings(
    column: pd.Series, name: str, sep: str | None, remedy: str = _RATING_REMEDY
) -> np.ndarray:
    """Floats, with NaN where there is no rating."""
    if column.dtype.kind in "iufb":
        ratings = _writable(column.astype(np.float64).to_numpy())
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
    _refuse(column, cells[unclear], name, problem)
    grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}([{thousands}]\d{{3}})+([{point}]\d*)?")
    text = text.where(~grouped, text.str.replace(thousands, ""))
    numbers = np.asarray(pd.to_numeric(text.str.replace(",", "."), errors="coerce"), np.float64)
    bad = ~np.isfinite(numbers) & ~text.isin(MISSING)
    _refuse(column, cells[bad], name, Message("is not a finite number. Correct it", remedy))
    return _spread(column, cells, np.append(numbers, np.nan))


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


def as_times(column: pd.Series, name: str, pattern: str | None = None) -> np.ndarray:
    """`pattern` is for `strptime`. Dates that the file stores as such need none."""
    try:
        if pattern is not None and column.dtype.kind != "M":
            return parse_formatted(column, name, pattern)
        times = _writable(parse_times(column, name, by_label=True))
    except ValueError as error:
        remedy = Message(
            " A pattern such as '%d/%m/%Y %H:%M' can be passed as ", Argument("time_format="),
            ". To go without times, pass ", Argument("time=False"), ".",
        )  # fmt: skip
        raise ValueError(Message(error, remedy)) from error
    unit = epoch_unit(times) if times.dtype.kind != "M" else None
    if unit is None:
        return times if times.dtype.kind == "M" else _from_digits(times, column.index, name)
    if times.dtype.kind == "f" and (times != np.rint(times)).any():
        return np.rint(times * (1e6 if unit == "s" else 1e3)).astype("datetime64[us]")
    return times.astype(np.int64, copy=False).view(f"datetime64[{unit}]")


def _from_digits(numbers: np.ndarray, rows: pd.Index, name: str) -> np.ndarray:
    """Dates, if the numbers all spell YYYYMMDD. Otherwise the numbers."""
    if (dates := compact_dates(numbers, "%Y%m%d")) is not None:
        return dates
    if any(compact_dates(numbers, spelling) is not None for spelling in ["%d%m%Y", "%m%d%Y"]):
        raise ValueError(
            f"Column {name!r}, row {rows[0]}: '{numbers[0]:08.0f}' looks like a date with the "
            "year last, which would sort wrongly as a number. Write dates as YYYY-MM-DD."
        )
    if epoch_unit(np.percentile(numbers[:: len(numbers) // 1000 + 1], [10, 90])):
        at = np.abs(numbers - np.median(numbers)).argmax()
        warn(
            f"Column {name!r} looks like Unix times, but row {rows[at]} holds {numbers[at]}, so "
            "the times stay plain numbers. Correct that row to get dates."
        )
    return numbers


def _writable(array: np.ndarray) -> np.ndarray:
    """pandas hands out read-only views. Nobody else holds the loaded frame, so spare the copy."""
    with suppress(ValueError):
        array.setflags(write=True)
    return np.require(array, requirements="W")


def _refuse(column: pd.Series, bad: pd.Index, name: str, problem: str) -> None:
    if len(bad):
        at = column.isin(bad).argmax()
        cell = f"Column {name!r}, row {column.index[at]}: {column.iloc[at][:80]!r} "
        raise ValueError(Message(cell, problem, "."))
