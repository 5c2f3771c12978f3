"""What a column's name and some of its cells say of it, in a file and in X alike."""

import re
from collections.abc import Sequence
from itertools import filterfalse, islice

import pandas as pd

from .times import is_date

YEAR_1990 = 631_152_000  # in Unix seconds
_EVENT = (
    "event|order|invoice|purchase|purchased|transaction|review|unixreview|rating|rated|created"
    "|visit|clicked|viewed|watched|played|listened|unix"
)
# Plain names of a log's times, the surest first. A watch time is a duration, and not among them.
TIME_NAMES = [
    "timestamp(ms|utc)?",
    f"({_EVENT})?(timestamp|ts|datetime|time|date|at|on)(ms|utc)?",
    "tdat",
]
# Names of some time, though perhaps not that of the interaction.
_OTHER_TIME_NAME = re.compile(".*timestamp.*|.+[ _](date|datetime|ts|at)", re.IGNORECASE)
# Plain names of numbers that put a user's rows in order.
_STEP_NAME = re.compile(
    "(order|purchase|basket|visit|trip|session|event|day|week)(no|nr|num|number|seq|sequence|index)"
    "|(seq|sequence|step)(no|nr|num|number)?|timestep|order|day|week"
)
# From 1990 to 2038 as Unix seconds, milliseconds, microseconds and nanoseconds; and YYYYMMDD.
_TIME_RANGES = [(YEAR_1990 * 1000**n, 2**31 * 1000**n) for n in range(4)] + [(19000101, 20991231)]
# Dates that `parse_times` refuses, which is better than that they pass for ids.
_UNREADABLE_DATE = re.compile(r"\d\d-\d\d-\d\d( |$)|\d\d?/[A-Za-z]{3}/\d{4}:")


def plain_name(name: str) -> str:
    """A name without its case, punctuation or RecBole's type suffix."""
    return re.sub(r":(token|float)$|[\W_]", "", name.casefold())


def names_ids(name: str) -> bool:
    """Whether numbers under this name are labels, such as those of orders or of a frame's rows."""
    return bool(re.search("(^|id|no|number|index|unnamed0)$", plain_name(name)))


def looks_like_times(name: str, cells: Sequence[str]) -> bool:
    """Whether an unused column is worth a warning that it may be the time.

    `name` is its position if it has none, and `cells` are some that are not empty.
    """
    if not cells:
        return False
    plain = plain_name(name)
    if _OTHER_TIME_NAME.fullmatch(name) or any(re.fullmatch(p, plain) for p in TIME_NAMES):
        return True
    numbers = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce")
    if numbers.notna().mean() <= 0.9:
        return are_dates(cells)
    if _STEP_NAME.fullmatch(plain):
        return True
    # Ten-digit ids would pass for Unix times.
    return not names_ids(name) and any(numbers.between(*ends).mean() > 0.9 for ends in _TIME_RANGES)


def are_dates(cells: Sequence[str]) -> bool:
    """Whether three quarters of a few different cells, from all parts of the column, are dates."""
    distinct = list(dict.fromkeys(cells))
    some = distinct[:: len(distinct) // 8 + 1]
    # Testing a cell is slow, and most columns are settled by their first few.
    undated = filterfalse(is_date, filterfalse(_UNREADABLE_DATE.match, some))
    others = islice(undated, len(some) // 4 + 1)
    return bool(some) and len(list(others)) <= len(some) // 4
