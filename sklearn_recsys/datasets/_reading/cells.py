"""What the first cells of a column look like. Each function takes cells that are not empty."""

import re
from collections.abc import Sequence
from itertools import filterfalse, islice

import numpy as np
import pandas as pd

from sklearn_recsys._data.times import is_date
from sklearn_recsys.datasets._reading.values import compact_dates, epoch_unit

# Dates that `parse_times` refuses, which is better than that they pass for ids.
_UNREADABLE_DATE = re.compile(r"\d\d-\d\d-\d\d( |$)|\d\d?/[A-Za-z]{3}/\d{4}:")


def as_numbers(cells: Sequence[str]) -> np.ndarray:
    """Floats, with NaN for any other text."""
    text = np.array([cell.replace(",", ".") for cell in cells], object)
    return pd.to_numeric(text, errors="coerce").astype(float)


def are_dates(cells: Sequence[str]) -> bool:
    """Whether three quarters of a few different cells, from all parts of the column, are dates."""
    distinct = list(dict.fromkeys(cells))
    some = distinct[:: len(distinct) // 8 + 1]
    # Testing a cell is slow, and most columns are settled by their first few.
    undated = filterfalse(is_date, filterfalse(_UNREADABLE_DATE.match, some))
    others = islice(undated, len(some) // 4 + 1)
    return bool(some) and len(list(others)) <= len(some) // 4


def are_times(cells: Sequence[str]) -> bool:
    """Whether the cells are dates, Unix times or numbers such as 20240313."""
    numbers = as_numbers(cells)
    if not len(numbers) or np.isnan(numbers).any():
        return are_dates(cells)
    return epoch_unit(numbers) is not None or compact_dates(numbers, "%Y%m%d") is not None


def are_ratings(cells: Sequence[str]) -> bool:
    """Whether most cells are numbers up to 10, as ratings and counts are and ids seldom are."""
    return bool(cells) and 2 * (abs(as_numbers(cells)) <= 10).sum() >= len(cells)


def are_lists(cells: Sequence[str]) -> bool:
    """Whether most cells hold several values, and not equally many as the parts of a name do."""
    if all(re.fullmatch(r"\d{1,3}([, ]\d{3})*|\d+,0+", cell) for cell in cells):
        return False  # numbers with thousands marks or decimal commas
    numeric = all(re.fullmatch(r"\[?[\d ,;|]*\]?", cell) for cell in cells)
    sizes = [len(re.split("[ ,;|]+" if numeric else "[,;|]", cell)) for cell in cells]
    return 2 * sizes.count(1) < len(sizes) and len(set(sizes)) >= (2 if numeric else 4)
