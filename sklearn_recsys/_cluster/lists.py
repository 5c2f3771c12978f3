"""Top-N lists for all users, a block of users to a task."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._base import BaseRecommender, Query
from .._data.table import Table
from .._lists.filters import ItemFilter
from .._lists.rules import item_filter
from .._lists.top_n import Lists
from .._utils.params import check_number
from .blocks import user_pairs
from .reading import PartitionReader
from .tasks import Cluster, addressed, as_frame, exchange, lazy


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
    columns = training.columns.find(Table(frame._meta), type(model).__name__)
    reader = PartitionReader(*(frame.columns[position] for position in columns))

    cluster, n_users = Cluster(), len(model.user_ids_)
    # Each user's own count is not known without reading the frame, so take the mean.
    rows_each = int(training.popularity.sum()) // n_users + min(n, len(model.item_ids_))
    cuts = cluster.cuts(np.full(n_users, rows_each))
    held, held_cuts, held_keep = map(cluster.put, [model._for_workers(), cuts, keep])
    parts = [
        lazy(_seen, rows, number, reader, held, held_cuts)
        for number, rows in enumerate(reader.partitions(frame))
    ]
    # From a real row, so that pandas infers the types that the lists will have.
    first = Lists(np.zeros((1, 1), np.int32), np.zeros((1, 1)))
    meta = first.frame(model.user_ids_, model.item_ids_).iloc[:0]
    lists = [
        lazy(_lists, rows, held, held_keep, *ends, n)
        for rows, ends in zip(exchange(parts, cuts), pairwise(cuts.tolist()), strict=True)
    ]
    return as_frame(lists, meta)


def _seen(
    rows: pd.DataFrame,
    number: int,
    reader: PartitionReader,
    model: BaseRecommender,
    cuts: np.ndarray,
) -> pd.DataFrame:
    try:
        log = reader.read(rows).log
    except ValueError as error:
        raise ValueError(f"In partition {number} of the frame: {error}") from None
    users = log.users.positions_in(model.user_ids_, "user")
    items = log.items.positions_in(model.item_ids_, "item")
    known = (users >= 0) & (items >= 0)
    return addressed(cuts, "user", user=users[known], item=items[known])


def _lists(
    rows: pd.DataFrame, model: BaseRecommender, keep: ItemFilter, start: int, stop: int, n: int
) -> pd.DataFrame:
    pattern = user_pairs(rows, start, stop, len(model.item_ids_)).pattern
    keep = keep.hiding(pattern, np.arange(stop - start))
    lists = model._lists(Query(np.arange(start, stop)), n, keep)
    return lists.frame(model.user_ids_[start:], model.item_ids_)
