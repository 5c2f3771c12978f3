"""From cells to ids, ratings and times.

Each function takes a column indexed by the file's rows, and works on its distinct values.
"""

import time

import numpy as np
import pandas as pd

from sklearn_recsys._times import parse_times
from sklearn_recsys._warnings import warn

_NO_RATING = ["", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", r"\n"]
_INTEGER = r"(0|-?[1-9][0-9]{0,18})([.,]0+)?"
_YEAR_1990 = 631_152_000


def as_labels(column: pd.Series) -> pd.Series:
    """Integers as they are, and anything else as categories of text without outer spaces."""
    if column.dtype.kind == "i":
        return column
    if column.dtype == object:
        column = column.astype(str).where(column.notna())
    codes, cells = pd.factorize(column)
    text = pd.Series(cells).astype(str).str.strip()
    merged, labels = pd.factorize(text.where(text != ""))
    categories = pd.Categorical.from_codes(np.append(merged, -1)[codes], labels, validate=False)
    return pd.Series(categories, index=column.index)


def as_ids(column: pd.Series, name: str, dtype: type | None) -> np.ndarray | pd.Index:
    """The ids in a column from `as_labels`: integers if all are plain ones, or else text."""
    if column.dtype.kind == "i":
        ids = column.to_numpy(np.int64)
        return pd.Index(ids).astype(str) if dtype is str else ids
    codes, text = column.cat.codes.to_numpy(), column.cat.categories
    used = np.bincount(codes, minlength=len(text)) > 0
    broken = np.asarray(text.str.contains("[\r\n]"), bool)
    _refuse(column, broken, name, "runs over a line's end. Close its quote")
    if dtype is not str:
        plain = np.asarray(text.str.fullmatch(_INTEGER), bool)
        if dtype is int or plain[used].all():
            whole = text.where(plain, "0").str.replace("[.,].*", "", regex=True)
            numbers = np.array([int(cell) for cell in whole], dtype=object)
            plain = plain & (abs(numbers) < 2**63)
            if plain[used].all():
                return np.where(plain, numbers, 0).astype(np.int64)[codes]
        if dtype is int:
            _refuse(column, ~plain, name, "is not a plain integer. Leave out id_dtype")
    return text.take(codes)


def as_ratings(column: pd.Series, name: str, sep: str | None) -> np.ndarray:
    """Floats, with NaN where there is no rating."""
    if column.dtype.kind in "iufb":
        ratings = column.to_numpy(np.float64, na_value=np.nan)
        if not np.isinf(ratings).any():
            return ratings
    column = as_labels(column)
    text = column.cat.categories.astype(object).str.lower()
    # Spaces and apostrophes only ever separate thousands.
    text = text.str.replace(r"(?<=\d)[\s'’](?=\d{3}\b)", "", regex=True).str.replace("−", "-")
    text = text.str.replace("^true$", "1", regex=True).str.replace("^false$", "0", regex=True)
    point, thousands = _marks(text, column, name, sep)
    grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}([{thousands}]\d{{3}})+([{point}]\d*)?")
    text = text.where(~grouped, text.str.replace(thousands, ""))
    # What is left of the other mark is a point among commas, or the reverse.
    numbers = np.asarray(pd.to_numeric(text.str.replace(",", "."), errors="coerce"), np.float64)
    bad = ~np.isfinite(numbers) & ~text.isin(_NO_RATING)
    problem = "is not a finite number. Correct it, or pass another column or False as rating="
    _refuse(column, bad, name, problem)
    return np.append(numbers, np.nan)[column.cat.codes.to_numpy()]


def _marks(text: pd.Index, column: pd.Series, name: str, sep: str | None) -> tuple[str, str]:
    """The decimal mark and the thousands mark of a column: 1,234 alone does not show them."""
    unclear = {mark: text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ".,"}
    for point, other in [(".", ","), (",", ".")]:
        decimal = text.str.contains(rf"^[^{point}]*[{point}]\d+$") & ~unclear[point]
        if decimal.any() or text.str.contains(rf"[{other}]\d{{3}}[{other}]").any():
            if point == "." and text.str.contains(r",(?:\d\d?|\d{4,})$").any():
                break  # both marks are decimal ones here, so 1,234 stays unclear
            return point, other
    problem = "is ambiguous: its comma may mark thousands or decimals. Save the numbers without it"
    _refuse(column, unclear[","], name, problem)
    if sep == ";" and unclear["."].any():
        warn(
            f"In column {name!r}, the point of {text[unclear['.']][0]} was read as a decimal "
            "point. If it marks thousands, save the numbers without it."
        )
    return ".", ","


def as_times(column: pd.Series, name: str) -> np.ndarray:
    try:
        times = parse_times(column, name, by_label=True)
    except ValueError as error:
        raise ValueError(f"{error} To go without times, pass time=False.") from error
    unit = epoch_unit(times) if times.dtype.kind != "M" else None
    if unit is None:
        return times
    if times.dtype.kind == "f":
        return np.rint(times * (1e6 if unit == "s" else 1e3)).astype("datetime64[us]")
    return times.astype(f"datetime64[{unit}]")


def epoch_unit(numbers: np.ndarray) -> str | None:
    """Seconds or milliseconds, if as Unix times all fall between 1990 and a year from now."""
    if len(numbers):
        low, high, soon = numbers.min(), numbers.max(), time.time() + 366 * 86_400
        for unit, scale in [("s", 1), ("ms", 1000)]:
            if low >= _YEAR_1990 * scale and high <= soon * scale:
                return unit
    return None


def _refuse(column: pd.Series, bad: np.ndarray, name: str, problem: str) -> None:
    """Raise for the first row of a categorical column whose category is `bad`."""
    if bad.any() and (rows := np.append(bad, False)[column.cat.codes.to_numpy()]).any():
        at = rows.argmax()
        raise ValueError(
            f"Column {name!r}, row {column.index[at]}: {column.iloc[at][:80]!r} {problem}."
        )
