"""Our splitters read columns of the log, which a model may already have chosen."""

import copy
from typing import TypeVar

from sklearn.model_selection import BaseCrossValidator

from .._utils.typing import Column
from .table import Table

AnySplitter = TypeVar("AnySplitter")


class LogSplitter(BaseCrossValidator):
    """Each has the two id columns, the time column, or all three."""

    user_col: Column
    item_col: Column
    time_col: str | int


def with_columns(
    splitter: AnySplitter, table: Table, user: Column, item: Column, time: Column
) -> AnySplitter:
    """A copy that reads these columns where it names none. Others' splitters stay as they are."""
    if not isinstance(splitter, LogSplitter):
        return splitter
    splitter = copy.copy(splitter)
    if hasattr(splitter, "user_col"):
        user = user if splitter.user_col is None else splitter.user_col
        item = item if splitter.item_col is None else splitter.item_col
        # They clash if it was told to take the model's items for users, or the reverse.
        clashes = (
            user is not None
            and item is not None
            and table.find(user, "user_col") == table.find(item, "item_col")
        )
        if not clashes:
            splitter.user_col, splitter.item_col = user, item
    names_no_time = getattr(splitter, "time_col", None) in ("auto", "time")
    if names_no_time and time is not None and not table.has("time"):
        splitter.time_col = time
    return splitter
