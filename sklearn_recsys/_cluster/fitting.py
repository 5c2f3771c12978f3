"""A fit on a cluster: the model's own `_fit`, given blocks of pairs and the cluster's solver."""

import copy
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from .._data.features import feature_params
from .._data.ids import encode
from .._data.interactions import Interactions, TrainingLog
from .._data.recency import Recency, decay, length_for
from .._data.stray_times import warn_of_stray_times
from .._data.table import IdColumns, Table
from .._models.collaborative import CollaborativeFilter
from .._models.wals import WALS
from .._utils.params import make_rng
from .._utils.threads import Threads
from .als import alternate
from .blocks import user_blocks
from .reading import LogSummary, PartitionReader, read_parts, summarize
from .tasks import Cluster


def fit_on_cluster(model: Any, frame: Any, y: Hashable | None) -> None:
    _check_supported(model)
    # The model's functions travel to the workers with `threads`, and a task takes one thread.
    with model._refitting() as (draft, previous), Threads(1) as threads, Cluster() as cluster:
        # A bad seed is refused now, not after the log has been read.
        make_rng(copy.deepcopy(model.random_state))
        table, columns, reader = _choose_columns(model, frame, y)
        labels = table.label(columns.user), table.label(columns.item)
        parts = read_parts(cluster, frame, reader)
        held = summarize(cluster, parts, labels)
        summary: LogSummary = held.result()
        ids = draft._set_ids(summary.users.ids, summary.items.ids, 0)
        for side, label in zip(ids, labels, strict=True):
            if side.dtype.kind == "f":
                # For the warning about large float ids, which the workers gave only to their logs.
                encode(side[[0, -1]], label)

        half_life, cuts = getattr(model, "half_life", None), cluster.cuts(summary.users.counts)
        if isinstance(draft, CollaborativeFilter):
            draft._set_range(summary.low, summary.high)
        elif half_life is None or summary.last_times is None:
            draft._set_recency(None)
        else:
            time_col, times = table.key(model.time_col, "time_col"), summary.last_times
            length = length_for(times, half_life, "half_life")
            warn_of_stray_times(times, time_col, harmless=length, name_rows=False)
            draft._set_recency(Recency(half_life, time_col, times.max(keepdims=True)))
        pairs: Any = user_blocks(cluster, parts, held, cuts, len(ids[1]), y is not None, half_life)
        # A worker drops a result once nothing refers to its future.
        del parts, held
        draft._set_training(TrainingLog.of(columns, pairs, threads))
        data = Interactions(ids[0], ids[1], pairs, threads, table, previous)
        draft._fit(data, partial(alternate, pairs))


def _check_supported(model: Any) -> None:
    if not isinstance(model, WALS | CollaborativeFilter):
        raise TypeError(
            "model must be a WALS or a CollaborativeFilter to be fitted on a cluster; got "
            f"{type(model).__name__}. Fit any other with its own fit method."
        )
    if isinstance(model, CollaborativeFilter) and model.solver != "als":
        raise ValueError(
            f"solver={model.solver!r} is not supported on a cluster. Use solver='als'."
        )
    for name in [*feature_params("item"), *feature_params("user")]:
        if getattr(model, name, None) is not None:
            raise ValueError(
                f"{name} is not supported on a cluster. Set it to None, or fit on one machine."
            )


def _choose_columns(
    model: Any, frame: Any, y: Hashable | None
) -> tuple[Table, IdColumns, PartitionReader]:
    names = list(frame.columns)
    if y is not None and not (isinstance(y, str | int) and y in names):
        given = repr(y) if isinstance(y, str | int) else f"a {type(y).__name__}"
        raise ValueError(f"y must be the name of one of the frame's columns, {names}; got {given}.")
    if y is None and isinstance(model, CollaborativeFilter):
        raise ValueError(
            f"CollaborativeFilter requires y, the name of the column of ratings among {names}. "
            "For a log without ratings, use WALS."
        )
    X = frame._meta[[name for name in names if name != y]]
    table = Table(X)
    columns, time = IdColumns.of(table, model.user_col, model.item_col), None
    if getattr(model, "half_life", None) is not None:
        time = X.columns[table.find(model.time_col, "time_col")]
        kind = X[time].dtype.kind
        if kind not in "iufM":
            # Whether the day or the month is first shows only in a column as a whole.
            raise ValueError(
                f"time_col={model.time_col!r} holds {X[time].dtype}, and on a cluster it must hold "
                "numbers or datetimes. Convert it with dask.dataframe.to_datetime and a format."
            )
        sample = np.zeros(1, "datetime64[us]" if kind == "M" else float)
        decay(sample, sample, model.half_life)
    return (
        table,
        columns,
        PartitionReader(X.columns[columns.user], X.columns[columns.item], y, time),
    )
