"""Times as users write them, turned into values that sort and subtract."""

import re
import time
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd

# Two digits after dashes could as well be the day of YY-MM-DD, so they are not taken for a year.
_YEAR_LAST = r"^(\d\d?)(?:[/.] ?|-(?=\d+-\d{4}))(\d\d?)[/.-] ?(\d{4}|\d\d)(?:$|,?[ T]+(.*))"
_ISO = re.compile(r"\d{4}-(0[1-9]|1[0-2])-([0-2]\d|3[01])([ T]\d\d:[\d:.+-]+Z?)?")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# pandas' lenient parser makes up a missing year and swaps an impossible month with the day.
# It is given only dates that leave it no such choice.
_COMPLETE = (
    r"^\d{4}[/.-](?:0?[1-9]|1[0-2])[/.-]\d"
    rf"|{_MONTH}.*\b\d{{4}}\b|^\d{{4}}\W+{_MONTH}"
)
_SHORT_YEAR = re.compile(rf"^(\d\d?[ /-]{_MONTH}[ /-])(\d\d)(?= |$)", re.IGNORECASE)
# A zone's name, such as EST, which the lenient parser takes any short word in capitals for.
_ZONE_NAME = re.compile(
    rf"(?<![A-Za-z])(?!(?i:{_MONTH}|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[tzapm]|[ap]m|utc|gmt"
    r"|st|nd|rd|th|at|of|on)(?![A-Za-z]))[A-Z]{1,5}(?![A-Za-z])"
)
# Directives that give a wrong time, and no error, unless the pattern has another.
_SLIPS = {
    "%p": ("%I", "would ignore AM and PM. Write the hour as %I"),
    "%I": ("%p", "would put every time before noon. Write the hour as %H, or add %p"),
    "%M": ("%[HI]", "has minutes, %M, and no hour. The month is %m"),
    "%d": ("%[mbB]", "has a day and no month. The month is %m, and %M is the minute"),
}
_YEAR_1990 = 631_152_000  # in Unix seconds
# The calendar repeats itself after this long.
_400_YEARS = np.timedelta64(146_097, "D")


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
    if _ISO.fullmatch(text):
        return True  # without the milliseconds that parsing takes
    if found := re.match(_YEAR_LAST, text):
        low, high = sorted(map(int, found.group(1, 2)))
        return 1 <= low <= 12 and high <= 31
    if len(text) > 80 or not re.search(year, text) or _is_number(text):
        return False
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        return parse_times(pd.Series([_without_zone_name(text)]), "").dtype.kind == "M"
    return False


def epoch_unit(numbers: np.ndarray) -> str | None:
    """Seconds or milliseconds, if as Unix times all fall between 1990 and a year from now."""
    if len(numbers):
        low, high, soon = numbers.min(), numbers.max(), time.time() + 366 * 86_400
        for unit, scale in [("s", 1), ("ms", 1000)]:
            if low >= _YEAR_1990 * scale and high <= soon * scale:
                return unit
    return None


def are_serial_dates(numbers: np.ndarray) -> bool:
    """Whether the numbers are days from 1990 to 2064, as a spreadsheet counts them."""
    return bool(32_874 <= numbers.min() <= numbers.max() <= 60_000)


def compact_dates(numbers: np.ndarray, spelling: str) -> np.ndarray | None:
    """Dates, if all the numbers spell one with eight digits, such as 20240313."""
    if not 1_011_900 <= numbers.min() <= numbers.max() <= 31_122_099:
        return None
    codes, distinct = pd.factorize(numbers)
    digits = pd.Index(distinct).astype(str).str.removesuffix(".0").str.zfill(8)
    dates = pd.to_datetime(digits, format=spelling, errors="coerce")
    likely = (dates.year >= 1900) & (dates.year < 2100)
    return dates.to_numpy("datetime64[s]")[codes] if likely.all() else None


def parse_formatted(values: pd.Series, name: str, pattern: str) -> np.ndarray:
    """As `parse_times` with `by_label`, for text in one `strptime` pattern.

    Without a year in the pattern, the year is 2000, which has a 29 February.
    """
    _refuse(values, values.isna(), name, "is a missing time", "Fill it in or drop the row.")
    for wrong, (needed, problem) in _SLIPS.items():
        if re.search(wrong, pattern) and not re.search(needed, pattern):
            raise ValueError(f"The pattern {pattern!r} {problem}.")
    text = _with_leading_zeros(values.astype(str).str.strip(), pattern)
    has_year = re.search("%[YyGcx]", pattern)
    year, year_pattern = ("", "") if has_year else ("2000 ", "%Y ")
    try:
        times = _parse(year + text, year_pattern + pattern)
    except (ValueError, re.error) as error:
        raise ValueError(f"{pattern!r} is not a strptime pattern ({error}).") from error
    # pandas takes "now" and "today" for dates, whatever the pattern.
    misfits = np.isnat(times) | text.isin(["now", "today"]).to_numpy()
    _refuse(values, misfits, name, f"does not fit {pattern!r}", "Correct it, or the pattern.")
    if not has_year and {1, 12} <= set(pd.DatetimeIndex(times).month.unique()):
        raise ValueError(
            f"Column {name!r} has no years, so its January may be before its December or after it. "
            "Add the year to the file."
        )
    return times


def _with_leading_zeros(text: pd.Series, pattern: str) -> pd.Series:
    """Stored as a number, 0130 becomes 130, which %H%M would read as 13:00."""
    for place, word in enumerate(pattern.split()):
        if re.fullmatch("(%[YymdHIMS]){2,}", word):
            width = len(word) + 2 * word.count("Y")
            # No year has lost a zero, and no month or day has lost two.
            lost = 0 if word.startswith("%Y") else width - 1 if word.startswith("%H") else 1
            for n in range(1, lost + 1):
                short = rf"^((?:\S+\s+){{{place}}})(\d{{{width - n}}})\b"
                text = text.str.replace(short, rf"\g<1>{'0' * n}\2", regex=True)
    return text


def _without_zone_name(text: str) -> str:
    """Only beside a time of day is a word in capitals a zone."""
    return _ZONE_NAME.sub("", text) if ":" in text else text


def _is_number(text: str) -> bool:
    return pd.notna(pd.to_numeric(text, errors="coerce"))


def _numbers(text: pd.Series, name: str) -> pd.Series:
    numbers = pd.to_numeric(text, errors="coerce")
    remedy = "Use numbers throughout, or dates throughout."
    _refuse(text, numbers.isna(), name, "is not a number like the first time", remedy)
    return numbers


def _parse(text: pd.Series, spelling: str) -> np.ndarray:
    """Times in UTC, with NaT where the text does not fit."""
    # Apart, because pandas 2 gives a time without an offset that of the row before.
    has_offset = text.str.contains(r"[T ].*[-+]").to_numpy(bool)
    times = np.empty(len(text), "datetime64[us]")
    for rows in filter(np.any, [has_offset, ~has_offset]):
        some = pd.to_datetime(text[rows], format=spelling, utc=True, errors="coerce", cache=False)
        times[rows] = some.dt.tz_localize(None).to_numpy()
    return times


def _tidy(text: str) -> str:
    """The same time, without the spellings that the lenient parser gets wrong."""
    text = " ".join(text.split())
    # A remark in brackets matters only where it may be the zone: after a time that has none.
    may_be_zone = ":" in text and not re.search(r":.*([+-][\d:]+|Z|UTC|GMT) \(", text)
    text = re.sub(r" \((.*)\)$", r" \1" if may_be_zone else "", text)
    text = re.sub(r"(:.*[+-]\d\d:?\d\d) [A-Z]{3,5}$", r"\1", text)  # as in -0500 EST
    # It would reverse the sign of GMT+0100.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])| UTC$", "", text)
    text = re.sub(r"(:\d\d:\d\d),(?=\d)", r"\1.", text)
    # It would choose the century by today's date.
    return _SHORT_YEAR.sub(lambda found: f"{found[1]}{_full_year(int(found[2]))}", text)


def _full_year(year: int) -> int:
    """As `strptime` has it: 69 is 1969, and 68 is 2068."""
    if year > 99:
        return year
    return year + (2000 if year < 69 else 1900)


def _parse_spellings(original: pd.Series, name: str) -> np.ndarray:
    """Parse dates that are not ISO 8601."""
    text = original.map(_tidy).astype(object)
    parts = text.str.extract(_YEAR_LAST)
    year_last = parts[0].notna().to_numpy()
    if year_last.any():
        text[year_last] = _year_first(parts[year_last], original[year_last], name).to_numpy()
    text = text.where(text.str.contains(_COMPLETE, case=False), "")
    problem = "names its time zone, and such names are ambiguous"
    remedy = "Write the zone as an offset, such as -05:00."
    _refuse(original, text.str.contains(_ZONE_NAME), name, problem, remedy)
    text, shifts = _near_today(text)
    times = _parse(text, "ISO8601")
    # The lenient parser is slow, so the usual twelve-hour clocks are tried before it.
    for spelling in ["%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed"]:
        rest = np.isnat(times)
        times[rest] = _parse(text[rest], spelling)
    remedy = "Write times as 2024-03-31 or 2024-03-31 18:30:00, or as numbers."
    _refuse(original, np.isnat(times), name, "is not a date", remedy)
    return times + shifts


def _near_today(text: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Dates moved into the years that pandas 2 can parse, and what to add to move them back."""
    parts = text.str.extract(r"^(\d{4})([/.-].*)")
    years = parts[0].astype(float).to_numpy()
    far = (years > 0) & ((years < 1700) | (years > 2200))
    cycles = np.where(far, (years - 1800) // 400, 0).astype(int)
    if far.any():
        moved = (years[far] - 400 * cycles[far]).astype(int).astype(str).astype(object)
        text = text.copy()
        text[far] = moved + parts[1][far].to_numpy(object)
    return text, cycles * _400_YEARS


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
    date = year.map(_full_year).astype(str) + "-" + first.astype(str) + "-" + second.astype(str)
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
