"""What the first cells of a column look like. Each function takes cells that are not empty."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sklearn_recsys._data.roles import are_dates
from sklearn_recsys._data.times import compact_dates, epoch_unit


def as_numbers(cells: Sequence[str]) -> np.ndarray:
    """Floats, with NaN for any other text."""
    text = np.array([cell.replace(",", ".") for cell in cells], object)
    return pd.to_numeric(text, errors="coerce").astype(float)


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
