"""Means over users with their intervals, and paired tests against a baseline."""

from collections.abc import Hashable
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import stats

# The usual rule of thumb, below which a t interval on skewed values covers too little.
FEW_USERS = 30
Name = TypeVar("Name", bound=Hashable)
COLUMNS = ["mean", "low", "high", "difference", "difference_low", "difference_high", "p_value"]


def compare(values: dict[Name, np.ndarray], baseline: Name) -> pd.DataFrame:
    """From each source's values of a metric between 0 and 1, for the same users."""
    rows = []
    for own in values.values():
        gaps = own - values[baseline]
        rows.append([*_interval(own, 0), *_interval(gaps, -1), _p_value(gaps)])
    return pd.DataFrame(
        rows, pd.Index(list(values), name="source", tupleize_cols=False), COLUMNS, float
    )


def _interval(values: np.ndarray, least: float) -> tuple[float, float, float]:
    mean = values.mean()
    if len(values) < 2:
        return mean, np.nan, np.nan
    margin = stats.t.ppf(0.975, len(values) - 1) * _standard_error(values)
    return mean, max(mean - margin, least), min(mean + margin, 1)


def _standard_error(values: np.ndarray) -> float:
    return values.std(ddof=1) / np.sqrt(len(values))


def _p_value(gaps: np.ndarray) -> float:
    if np.ptp(gaps) > 1e-12:
        return 2 * stats.t.sf(abs(gaps.mean()) / _standard_error(gaps), len(gaps) - 1)
    # Equal gaps have no t statistic, so this is the sign test.
    return stats.binomtest(0, len(gaps)).pvalue if abs(gaps[0]) > 1e-12 else 1.0
