"""Lengths of time as users write them."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd

from .._utils.params import check_number
from .._utils.typing import Duration

# What pandas misreads: months, as in "6m" and ISO 8601's "P6M", as minutes; "P1.5D" as 5 days and a
# second; and a decimal comma as nothing.
MISREAD = re.compile(r"^[\d\W]*\d\s*(m|MS)\s*$|^\W*P([^T]*M|.*\.\d*[WDHM])|\d,(?!\d{3}(?!\d))\d")


def check_duration(given: Duration, name: str) -> float | np.timedelta64:
    if not isinstance(given, str | timedelta | np.timedelta64):
        check_number(name, given, strict=True)
        return float(given)
    if isinstance(given, str) and MISREAD.search(given):
        raise ValueError(
            f"{name}={given!r} is ambiguous: 'm' may mean minutes or months, months differ in "
            "length, and a fraction needs the form '1.5D'. Give days, hours or minutes, such as "
            "'182D', '36h' or '6min'."
        )
    try:
        # pandas would read a number without a unit as nanoseconds.
        unitless = isinstance(given, str) and not any(map(str.isalpha, given))
        duration = pd.NaT if unitless else pd.Timedelta(given)
    except ValueError:
        duration = pd.NaT
    if not duration > pd.Timedelta(0):
        raise ValueError(
            f"{name} must be a positive number or a duration such as '30D'; got {given!r}."
        )
    return duration.to_timedelta64()


def length_for(times: np.ndarray, given: Duration, name: str) -> float | np.timedelta64:
    """The argument `name` as a length of time in the unit of these times."""
    length = check_duration(given, name)
    dated = times.dtype.kind == "M"
    if dated and isinstance(length, float):
        raise ValueError(
            f"{name}={given!r} has no unit, and the time column holds dates. "
            "Give a duration such as '30D'."
        )
    if not dated and not isinstance(length, float):
        raise ValueError(
            f"{name}={given!r} is a duration, and the time column holds numbers. Give a "
            "number in the column's unit, or convert the column with pandas.to_datetime."
        )
    return length
