"""Means over users with their intervals, and paired tests against one of the sources."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import stats

# The usual rule of thumb, below which a t interval on skewed values covers too little.
FEW_USERS = 30
Name = TypeVar("Name", bound=Hashable)
COLUMNS = ["mean", "low", "high", "difference", "difference_low", "difference_high", "p_value"]


def compare(
    values: dict[Name, np.ndarray], reference: Name, most: float = 1, least: float = 0
) -> pd.DataFrame:
    """From each source's values of a metric between `least` and `most`, for the same users."""
    rows, span = [], most - least
    for own in values.values():
        gaps = own - values[reference]
        rows.append([*_interval(own, least, most), *_interval(gaps, -span, span), _p_value(gaps)])
    return pd.DataFrame(
        rows, pd.Index(list(values), name="source", tupleize_cols=False), COLUMNS, float
    )


def fold_weights(n_users: list[int]) -> np.ndarray:
    """Equal, except that a fold of few users weighs as they would in the largest one."""
    weights = np.where(np.less(n_users, FEW_USERS), np.divide(n_users, max(n_users)), 1)
    return weights / weights.sum()


def pool_folds(folds: list[pd.Series]) -> np.ndarray:
    """One value a user, whose mean is that of the folds' means and whose spread gives its error.

    A user who is tested several times is still only one sample. Empty folds are left out.
    """
    folds = [fold for fold in folds if len(fold)]
    if not folds:
        return np.empty(0)
    n_users = [fold.index.nunique() for fold in folds]
    weights, means = fold_weights(n_users), np.array([fold.mean() for fold in folds])
    # Around its own mean, a fold of one user would seem to hold no luck at all.
    centres, is_small = means.copy(), np.less(n_users, FEW_USERS)
    if is_small.any():
        centres[is_small] = np.average(means[is_small], weights=weights[is_small])
    parts = [w * (fold - c) / len(fold) for fold, w, c in zip(folds, weights, centres, strict=True)]
    influence = pd.concat(parts).groupby(level=0).sum().to_numpy()
    return weights @ means + len(influence) * influence


def ratio_interval(own: np.ndarray, other: np.ndarray) -> tuple[float, float] | None:
    """Fieller's 95% interval for the ratio of two paired means, or None if it has no ends.

    It holds the ratios r at which the paired t-test cannot tell `own` from r · `other`.
    """
    if len(own) < 2:
        return None
    means = np.array([own.mean(), other.mean()])
    spread = stats.t.ppf(0.975, len(own) - 1) ** 2 * np.cov(own, other) / len(own)
    (c, b), (_, a) = np.outer(means, means) - spread
    if a <= 0 or other.mean() <= 0:
        return None
    half = np.sqrt(max(b * b - a * c, 0))
    return (b - half) / a, (b + half) / a


def check_named(argument: str, sources: object, baseline: object) -> None:
    if not isinstance(sources, Mapping) or not sources:
        got = "an empty one" if isinstance(sources, Mapping) else f"a {type(sources).__name__}"
        raise ValueError(f"{argument} must be a dict such as {{'name': model}}; got {got}.")
    if baseline is not None and not (isinstance(baseline, Hashable) and baseline in sources):
        raise ValueError(f"baseline must be one of the names {list(sources)}; got {baseline!r}.")


def _interval(values: np.ndarray, least: float, most: float) -> tuple[float, float, float]:
    mean = values.mean()
    if len(values) < 2:
        return mean, np.nan, np.nan
    margin = stats.t.ppf(0.975, len(values) - 1) * _standard_error(values)
    return mean, max(mean - margin, least), min(mean + margin, most)


def _standard_error(values: np.ndarray) -> float:
    return values.std(ddof=1) / np.sqrt(len(values))


def _p_value(gaps: np.ndarray) -> float:
    if np.ptp(gaps) > 1e-12:
        return 2 * stats.t.sf(abs(gaps.mean()) / _standard_error(gaps), len(gaps) - 1)
    # Equal gaps have no t statistic, so this is the sign test.
    return stats.binomtest(0, len(gaps)).pvalue if abs(gaps[0]) > 1e-12 else 1.0
