"""Top-N lists for all users, a block of users to a task."""

from typing import Any

import numpy as np
import pandas as pd

from ..._data.coding import Coding, column_after_fit
from ..._data.events import Events
from ..._data.pairs import Pairs
from ..._data.table import Table
from ..._lists.top_n import Lists
from ..protocol import Lister
from .blocks import Layout
from .reading import PartitionReader, time_label
from .tasks import Cluster, addressed, as_frame, lazy


def lazy_lists(lister: Lister, frame: Any, n: int) -> Any:
    reader, layout = _what_to_read(lister, frame._meta)
    cluster, n_users = Cluster(), len(lister.user_ids)
    # Each user's own count is not known without reading the frame, so take the mean.
    rows_each = int(lister.training.popularity.sum()) // n_users + min(n, len(lister.item_ids))
    cuts = cluster.cuts(np.full(n_users, rows_each))
    held, shared = cluster.put(lister), cluster.put((cuts, reader, layout))
    parts = [
        lazy(_known_rows, rows, number, held, shared)
        for number, rows in enumerate(reader.partitions(frame))
    ]
    # From a real row, so that pandas infers the types that the lists will have.
    first = Lists(np.zeros((1, 1), np.int32), np.zeros((1, 1)))
    meta = first.frame(lister.user_ids, lister.item_ids).iloc[:0]
    lists = [
        lazy(_lists, block, held, start)
        for block, start in zip(layout.blocks(parts, cuts), cuts[:-1].tolist(), strict=True)
    ]
    return as_frame(lists, meta)


def _what_to_read(lister: Lister, meta: pd.DataFrame) -> tuple[PartitionReader, Layout]:
    training, needs_all = lister.training, lister.scores_from_rows
    coding, y = (training.coding, training.y_col) if needs_all else (Coding(), None)
    X = meta.drop(columns=[y] if y in meta else [])
    table, time, event = Table(X), None, None
    user, item = X.columns[list(training.columns.find(table, lister.name))]

    def lacking(what: str, column: Any) -> ValueError:
        return ValueError(
            f"The model was fitted with {what} in column {column!r}, which frame lacks. It scores "
            "from the frame's rows, so pass them with the columns that distributed.fit was given."
        )

    if y is not None and y not in meta:
        raise lacking("y", y)
    if clock := coding.clock:
        if (column := column_after_fit(table, training.columns, clock.column, "time")) is None:
            raise lacking("the times", clock.column)
        time = time_label(X, column)
    # Under a target, the types also say which of the frame's pairs to leave out.
    if (types := training.types) and (needs_all or not types.is_target.all()):
        if (column := column_after_fit(table, training.columns, types.column, "event")) is not None:
            event = X.columns[table.find(column, "event_col")]
            coding = coding if needs_all else Coding(types=types, keeps_events=True)
        elif needs_all:
            raise lacking("the event types", types.column)
    layout = Layout(len(lister.item_ids), y is not None, coding)
    return PartitionReader(user, item, y, time, event), layout


def _known_rows(
    rows: pd.DataFrame,
    number: int,
    lister: Lister,
    shared: tuple[np.ndarray, PartitionReader, Layout],
) -> pd.DataFrame:
    cuts, reader, layout = shared
    try:
        part = reader.read(rows)
        columns = layout.columns(part)
    except ValueError as error:
        raise ValueError(f"In partition {number} of the frame: {error}") from None
    users = part.log.users.positions_in(lister.user_ids, "user")
    items = part.log.items.positions_in(lister.item_ids, "item")
    columns, known = {"user": users, "item": items} | columns, (users >= 0) & (items >= 0)
    return addressed(cuts, "user", **{name: values[known] for name, values in columns.items()})


def _lists(block: Pairs | Events, lister: Lister, start: int) -> pd.DataFrame:
    return lister.lists(block, start)
