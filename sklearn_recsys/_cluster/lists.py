"""Top-N lists for all users, a block of users to a task."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._base import BaseRecommender, Query
from .._data.events import Events
from .._data.pairs import Pairs
from .._data.table import Table
from .._lists.filters import ItemFilter
from .._lists.rules import item_filter
from .._lists.top_n import Lists
from .._models.hybrid.columns import column_after_fit
from .._models.hybrid.estimator import HybridRecommender
from .._models.knn import ItemKNN
from .._utils.params import check_number
from .blocks import Coding
from .reading import PartitionReader, time_label
from .tasks import Cluster, addressed, as_frame, lazy


def lazy_lists(model: Any, frame: Any, n: int, items: Any, exclude: Any, rules: Any) -> Any:
    if not isinstance(model, BaseRecommender):
        raise TypeError(
            f"model must be a recommender of sklearn_recsys; got {type(model).__name__}. "
            "From a search, pass its best_estimator_."
        )
    check_is_fitted(model)
    check_number("n", n, minimum=1, integer=True)
    keep = item_filter(model.item_ids_, rules, items, exclude)
    training = model._training_log()
    reader, coding = _what_to_read(model, frame._meta)

    cluster, n_users = Cluster(), len(model.user_ids_)
    # Each user's own count is not known without reading the frame, so take the mean.
    rows_each = int(training.popularity.sum()) // n_users + min(n, len(model.item_ids_))
    cuts = cluster.cuts(np.full(n_users, rows_each))
    held, held_keep = map(cluster.put, [model._for_workers(), keep])
    shared = cluster.put((cuts, reader, coding))
    parts = [
        lazy(_known_rows, rows, number, held, shared)
        for number, rows in enumerate(reader.partitions(frame))
    ]
    # From a real row, so that pandas infers the types that the lists will have.
    first = Lists(np.zeros((1, 1), np.int32), np.zeros((1, 1)))
    meta = first.frame(model.user_ids_, model.item_ids_).iloc[:0]
    lists = [
        lazy(_lists, block, held, held_keep, start, n)
        for block, start in zip(coding.blocks(parts, cuts), cuts[:-1].tolist(), strict=True)
    ]
    return as_frame(lists, meta)


def _scores_from_frame(model: BaseRecommender) -> bool:
    """Otherwise the frame says only which pairs to leave out."""
    return isinstance(model, HybridRecommender | ItemKNN) and model._training_log().history is None


def _what_to_read(model: BaseRecommender, meta: pd.DataFrame) -> tuple[PartitionReader, Coding]:
    training, coding = model._training_log(), Coding(len(model.item_ids_))
    y = training.y_col if _scores_from_frame(model) else None
    X = meta.drop(columns=[y] if y in meta else [])
    table = Table(X)
    user, item = X.columns[list(training.columns.find(table, type(model).__name__))]
    reader = PartitionReader(user, item, y)
    # Under a target, the types also say which of the frame's pairs to leave out.
    if (types := training.types) and (_scores_from_frame(model) or not types.is_target.all()):
        column = column_after_fit(table, training.columns, types.column, "event")
        if column is not None:
            reader = replace(reader, event=X.columns[table.find(column, "event_col")])
            coding = replace(coding, as_events=True, types=types)
    if not _scores_from_frame(model):
        return reader, coding

    def lacking(what: str, column: Any) -> ValueError:
        return ValueError(
            f"The model was fitted with {what} in column {column!r}, which frame lacks. It scores "
            "from the frame's rows, so pass them with the columns that distributed.fit was given."
        )

    if y is not None and y not in meta:
        raise lacking("y", y)
    coding = replace(coding, valued=y is not None)
    if not isinstance(model, HybridRecommender):
        return reader, coding
    if timeline := model._fitted_timeline():
        if (column := column_after_fit(table, training.columns, timeline.column, "time")) is None:
            raise lacking("the times", timeline.column)
        reader = replace(reader, time=time_label(X, column))
        coding = replace(coding, origin=timeline.origin)
    if types and reader.event is None:
        raise lacking("the event types", types.column)
    return reader, replace(coding, as_events=True)


def _known_rows(
    rows: pd.DataFrame,
    number: int,
    model: BaseRecommender,
    shared: tuple[np.ndarray, PartitionReader, Coding],
) -> pd.DataFrame:
    cuts, reader, coding = shared
    try:
        part = reader.read(rows)
        columns = coding.columns(part)
    except ValueError as error:
        raise ValueError(f"In partition {number} of the frame: {error}") from None
    users = part.log.users.positions_in(model.user_ids_, "user")
    items = part.log.items.positions_in(model.item_ids_, "item")
    columns, known = {"user": users, "item": items} | columns, (users >= 0) & (items >= 0)
    return addressed(cuts, "user", **{name: values[known] for name, values in columns.items()})


def _lists(
    block: Pairs | Events, model: BaseRecommender, keep: ItemFilter, start: int, n: int
) -> pd.DataFrame:
    rows = np.arange(block.pattern.n_rows)
    keep = keep.hiding(model._training_log().seen_in(block), rows)
    from_frame = _scores_from_frame(model)
    query = Query(rows, block, exclude_seen=True) if from_frame else Query(start + rows)
    return model._lists(query, n, keep).frame(model.user_ids_[start:], model.item_ids_)
