"""Learning afresh from the history that a model holds."""

import copy

import numpy as np
import pandas as pd

from ...._backend.local import split_rows
from ...._backend.protocol import Split
from ...._data.clock import Clock
from ...._data.events import Events, Rows
from ...._data.splitters import LogSplitter
from ...._data.table import IdColumns, Table
from ...._utils.typing import Splitter

_COLUMNS = {"user_col": "user", "item_col": "item", "time_col": "time"}


def split_history(events: Events, clock: Clock | None, splitter: Splitter) -> Split | None:
    """None unless the splitter is ours and can cut these events. Others go by the rows of `X`."""
    if not isinstance(splitter, LogSplitter):
        return None
    splitter, pattern, times = copy.copy(splitter), events.pattern, events.times
    for name, column in _COLUMNS.items():
        if hasattr(splitter, name):
            setattr(splitter, name, column)
    if clock is not None and clock.has_dates:
        times = clock.origin + np.rint(times * 1e6).astype("timedelta64[us]")
    table = Table(pd.DataFrame({"user": pattern.rows(), "item": pattern.indices, "time": times}))
    means = events.totals / events.weights
    rows = Rows(pattern.rows(), pattern.indices, means, events.weights, events.times, events.types)
    ids, shape = IdColumns(0, 1, 3, table.names), (pattern.n_rows, pattern.n_columns)
    try:
        return split_rows(splitter, table, ids, "time", rows, shape)
    except ValueError:
        return None
