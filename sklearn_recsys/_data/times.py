"""Times as users write them, turned into values that sort and subtract."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd

# Two digits after dashes could as well be the day of YY-MM-DD, so they are not taken for a year.
_YEAR_LAST = r"^(\d\d?)(?:[/.] ?|-(?=\d+-\d{4}))(\d\d?)[/.-] ?(\d{4}|\d\d)(?:$|,?[ T]+(.*))"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# pandas' lenient parser makes up a missing year and swaps an impossible month with the day.
# It is given only dates that leave it no such choice.
_COMPLETE = (
    r"^\d{4}[/.-](?:0?[1-9]|1[0-2])[/.-]\d"
    rf"|{_MONTH}.*\b\d{{4}}\b|^\d{{4}}\W+{_MONTH}|^\d\d?[ /-]{_MONTH}[ /-]\d\d(?: |$)"
)


def parse_times(values: pd.Series, name: str, *, by_label: bool = False) -> np.ndarray:
    """Return numbers as numbers, and dates of any kind as datetime64 in UTC, without a zone.

    A missing or unreadable time is a ValueError that names the column, `name`, and the first
    such row: its position, or with `by_label` its label.
    """
    if not by_label:
        values = values.reset_index(drop=True)
    _refuse(values, values.isna(), name, "is a missing time", "Fill it in or drop the row.")
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(values.dtype.categories.dtype)
    if values.dtype == object:
        values = values.infer_objects()
    if values.dtype.kind in "iuf":
        numbers = np.asarray(values.to_numpy(getattr(values.dtype, "numpy_dtype", None)))
        _refuse(values, ~np.isfinite(numbers), name, "is not finite", "Correct or drop the row.")
        return numbers
    if values.dtype.kind == "M":
        return (
            pd.DatetimeIndex(pd.to_datetime(values, utc=True, cache=False))
            .tz_convert(None)
            .to_numpy()
        )

    text = values.astype(str)
    if text.empty or _is_number(text.iloc[0]):
        return parse_times(_numbers(text, name), name, by_label=True)
    # Where pyarrow is installed, it reads strict ISO 8601 several times faster than pandas.
    with suppress(AttributeError, ImportError, ValueError):
        return text.array.__arrow_array__().cast("timestamp[us]").to_numpy()
    times = _parse(text, "ISO8601")
    # pandas also takes "now", "today" and a bare year for ISO dates.
    other = np.isnat(times) | (text.str.len() < 6).to_numpy()
    if other.any():
        spellings = text[other].drop_duplicates()
        times[other] = _parse_spellings(spellings, name)[
            pd.Index(spellings).get_indexer(text[other])
        ]
    return times


def is_date(text: str) -> bool:
    """Whether `parse_times` reads the text as a date, if other rows settle day and month."""
    # Ids such as 1001-05 are valid dates too, so a date must be whole or have a likely year.
    year = r"^\d{4}[/.-]\d\d?[/.-]\d|(?<!\d)(19|20)\d\d|\d[ /-][A-Za-z]{3,9}[ /-]\d\d"
    if found := re.match(_YEAR_LAST, text):
        low, high = sorted(map(int, found.group(1, 2)))
        return 1 <= low <= 12 and high <= 31
    if len(text) > 80 or not re.search(year, text) or _is_number(text):
        return False
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        return parse_times(pd.Series([text]), "").dtype.kind == "M"
    return False


def _is_number(text: str) -> bool:
    return pd.notna(pd.to_numeric(text, errors="coerce"))


def _numbers(text: pd.Series, name: str) -> pd.Series:
    numbers = pd.to_numeric(text, errors="coerce")
    remedy = "Use numbers throughout, or dates throughout."
    _refuse(text, numbers.isna(), name, "is not a number like the first time", remedy)
    return numbers


def _parse(text: pd.Series, spelling: str) -> np.ndarray:
    times = pd.to_datetime(text, format=spelling, utc=True, errors="coerce", cache=False)
    return times.dt.tz_localize(None).to_numpy().astype("datetime64[us]")


def _parse_spellings(original: pd.Series, name: str) -> np.ndarray:
    """Parse dates that are not ISO 8601."""
    text = original.astype(object).str.replace(r"\s+", " ", regex=True).str.strip()
    # The lenient parser would reverse the sign of GMT+0100.
    text = text.str.replace(r"(?:GMT|UTC)(?=[+-])| UTC$| \(.*\)$", "", regex=True)
    parts = text.str.extract(_YEAR_LAST)
    year_last = parts[0].notna().to_numpy()
    if year_last.any():
        text[year_last] = _year_first(parts[year_last], original[year_last], name).to_numpy()
    text = text.where(text.str.contains(_COMPLETE, case=False), "")
    times = _parse(text, "ISO8601")
    # The lenient parser is slow, so the usual twelve-hour clocks are tried before it.
    for spelling in ["%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed"]:
        rest = np.isnat(times)
        times[rest] = _parse(text[rest], spelling)
    remedy = "Write times as 2024-03-31 or 2024-03-31 18:30:00, or as numbers."
    _refuse(original, np.isnat(times), name, "is not a date", remedy)
    return times


def _year_first(parts: pd.DataFrame, original: pd.Series, name: str) -> pd.Series:
    """Rewrite 31/03/2024 or 03/31/2024 as 2024-03-31, if the column shows which it uses."""
    first, second, year = (parts[place].astype(int) for place in range(3))
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    remedy = "Write dates as YYYY-MM-DD, or convert them with pandas.to_datetime and a format."
    if (second <= 12).all() and (year <= 31).all() and np.ptp(first) < np.ptp(year):
        # Days vary more than years do, so this may well be YY/MM/DD.
        problem = "is ambiguous: the year may be first or last"
        _refuse(original, first != year, name, problem, remedy)
    if day_first.any():
        problem = f"has the month first, but {original[day_first].iloc[0]!r} has the day first"
        _refuse(original, month_first, name, problem, remedy)
        first, second = second, first
    elif not month_first.any():
        problem = "is ambiguous: no date in the column shows whether the day or the month is first"
        _refuse(original, (first != second) & (first <= 12), name, problem, remedy)
    year = year.where(year > 99, year + np.where(year < 69, 2000, 1900))
    date = year.astype(str) + "-" + first.astype(str) + "-" + second.astype(str)
    return (date + " " + parts[3].fillna("").astype(str)).str.strip()


def _refuse(
    values: pd.Series, bad: pd.Series | np.ndarray, name: str, problem: str, remedy: str
) -> None:
    if bad.any():
        at = int(bad.argmax())
        raise ValueError(
            f"Column {name!r}, row {values.index[at]}: {str(values.iloc[at])[:80]!r} {problem}. "
            + remedy
        )
