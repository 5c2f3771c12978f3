"""Where a log's times are, and whether a test of the model respects them."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..._data.column_kinds import looks_like_times
from ..._data.events import Rows
from ..._data.table import IdColumns, Table
from ..._evaluation.evaluation import SplitWarning
from ..._utils.messages import warn
from ..._utils.typing import Column


def fitted_time_col(table: Table, columns: IdColumns, time_col: Column) -> Column:
    """What picks the times in `fit`'s table, or None. Only the default may be absent."""
    if time_col is None:
        return None
    if time_col != "time" or table.has("time"):
        return table.key(time_col, "time_col")
    for position in range(table.n_columns):
        if position not in (columns.user, columns.item) and _looks_like_times(table, position):
            warn(
                f"{table.label(position)} looks like times, and is not used. To learn order and "
                f"trends from it, pass time_col={table.key(position, 'time_col')!r}. To ignore it "
                "without this warning, pass time_col=None."
            )
            break
    return None


def _looks_like_times(table: Table, position: int) -> bool:
    sample = pd.Series(table.column(position)).iloc[:: table.n_rows // 100 + 1].dropna()
    return looks_like_times(str(table.name(position)), list(map(str, sample)))


def last_split(
    splitter: Any, table: Table, columns: IdColumns, time_col: Column
) -> tuple[np.ndarray, np.ndarray]:
    """The training and test rows of a hold-out. One of our splitters takes the model's columns."""
    try:
        ours = hasattr(splitter, "_for_model")
        *_, split = table.split(splitter._for_model(table, columns, time_col) if ours else splitter)
    except ValueError as error:
        raise ValueError(f"The splitter holdout={splitter!r} failed. {error}") from None
    return split


def later_time_col(table: Table, columns: IdColumns, fitted: Column) -> Column:
    """As with the ids: under the fitted name, the usual one, or in the same layout.

    Bare pairs have no times.
    """
    if fitted is None or table.n_columns == 2:
        return None
    for key in (fitted, "time"):
        if table.has(key):
            return key
    if table.n_columns == columns.n_columns and not (table.names and columns.names):
        return columns.names.index(fitted) if columns.names else fitted
    raise ValueError(
        f"The model was fitted with the times in column {fitted!r}, which X lacks. Add it, or pass "
        "only users and items, to have each user's rows taken as one basket."
    )


def last_times(rows: Rows) -> np.ndarray:
    """By user. Every user has a row."""
    return pd.Series(rows.times).groupby(rows.users).max().to_numpy()


def mention_earlier_rows(times: np.ndarray, last: np.ndarray) -> None:
    """`times` are those of test rows, and `last` those of their users' last training rows."""
    # Dates do not compare with numbers.
    with suppress(TypeError):
        if (n_earlier := np.count_nonzero(times < last)) > len(times) / 4:
            warn(
                f"{n_earlier / len(times):.0%} of the test rows are earlier than their user's last "
                "training row, but HybridRecommender learned to predict what comes next, so it "
                "scores far too low. Test with LeaveLastOut or TimeSplit, or fit it for a random "
                "split with holdout=PerUserKFold().",
                SplitWarning,
            )
