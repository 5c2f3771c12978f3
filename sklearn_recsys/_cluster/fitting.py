"""A fit on a cluster: the model's own `_fit`, given blocks of the log and the cluster's solvers."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._data.clock import elapsed
from .._data.features import feature_params
from .._data.ids import encode
from .._data.interactions import Interactions, TrainingLog
from .._data.recency import Recency, decay, length_for
from .._data.stray_times import warn_of_stray_times
from .._data.table import IdColumns, Table
from .._models.collaborative import CollaborativeFilter
from .._models.hybrid.columns import Timeline, check_event_col, fitted_time_col, fitted_types
from .._models.hybrid.estimator import HybridRecommender
from .._models.hybrid.fitting import is_auto
from .._models.knn import ItemKNN
from .._models.wals import WALS
from .._utils.params import make_rng
from .._utils.threads import Threads
from ..model_selection import TimeSplit
from .als import alternate
from .blocks import Coding, user_blocks
from .counts import count
from .hybrid import fit_hybrid
from .reading import LogSummary, PartitionReader, read_parts, some_rows, summarize, time_label
from .tasks import Cluster


def fit_on_cluster(model: Any, frame: Any, y: Hashable | None) -> None:
    _check_supported(model)
    # The model's functions travel to the workers with `threads`, and a task takes one thread.
    with model._refitting() as (draft, previous), Threads(1) as threads, Cluster() as cluster:
        # A bad seed is refused now, not after the log has been read.
        make_rng(copy.deepcopy(getattr(model, "random_state", None)))
        X, columns, reader = _choose_columns(model, frame, y)
        table = Table(X._meta)
        if isinstance(model, HybridRecommender):
            reader = _with_event_columns(model, cluster, X, columns, reader)
        parts, n_rows = read_parts(cluster, frame, reader)
        held = summarize(cluster, parts, n_rows, reader)
        summary: LogSummary = held.result()
        ids = draft._set_ids(summary.users.ids, summary.items.ids, 0)
        for side, position in zip(ids, (columns.user, columns.item), strict=True):
            if side.dtype.kind == "f":
                # For the warning about large float ids, which the workers gave only to their logs.
                encode(side[[0, -1]], table.label(position))

        coding = _prepare(draft, X._meta, reader, summary)
        test_start = _test_start(getattr(model, "holdout", None), reader, summary, coding)
        blocks: Any = user_blocks(cluster, parts, held, cluster.cuts(summary.users.counts), coding)
        # A worker drops a result once nothing refers to its future.
        del parts, held
        training = TrainingLog.of(columns, blocks, threads, types=coding.types)
        draft._set_training(replace(training, y_col=y).reaching(summary.latest))

        def solve(*args: Any, **options: Any) -> None:
            blocks.futures.clear()
            alternate(*args, **options)

        if isinstance(draft, HybridRecommender):
            fit_hybrid(draft, blocks, test_start)
        else:
            data = Interactions(ids[0], ids[1], blocks, threads, table, previous)
            draft._fit(data, count if isinstance(draft, ItemKNN) else solve)


def _check_supported(model: Any) -> None:
    if not isinstance(model, HybridRecommender | ItemKNN | WALS | CollaborativeFilter):
        raise TypeError(
            "model must be a HybridRecommender, an ItemKNN, a WALS or a CollaborativeFilter to be "
            f"fitted on a cluster; got {type(model).__name__}. Fit any other with its own fit "
            "method."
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
    holdout = getattr(model, "holdout", "auto")
    if not is_auto(holdout) and type(holdout) is not TimeSplit:
        raise ValueError(
            f"holdout={holdout!r} is not supported on a cluster. Use a TimeSplit, or 'auto', which "
            "holds out users' last steps or, with time_col=None, random rows."
        )


def _choose_columns(
    model: Any, frame: Any, y: Hashable | None
) -> tuple[Any, IdColumns, PartitionReader]:
    """The frame without `y`, where its ids are, and what to read."""
    names = list(frame.columns)
    if y is not None and not (isinstance(y, str | int) and y in names):
        given = repr(y) if isinstance(y, str | int) else f"a {type(y).__name__}"
        raise ValueError(f"y must be the name of one of the frame's columns, {names}; got {given}.")
    if y is None and isinstance(model, CollaborativeFilter):
        raise ValueError(
            f"CollaborativeFilter requires y, the name of the column of ratings among {names}. "
            "For a log without ratings, use WALS."
        )
    X = frame[[name for name in names if name != y]]
    columns, time = IdColumns.of(Table(X._meta), model.user_col, model.item_col), None
    if getattr(model, "half_life", None) is not None:
        time = time_label(X._meta, model.time_col)
        sample = np.zeros(1, "datetime64[us]" if X._meta[time].dtype.kind == "M" else float)
        decay(sample, sample, model.half_life)
    return X, columns, PartitionReader(X.columns[columns.user], X.columns[columns.item], y, time)


def _with_event_columns(
    model: HybridRecommender, cluster: Cluster, X: Any, columns: IdColumns, reader: PartitionReader
) -> PartitionReader:
    """The hybrid looks at some rows too, to point out times or types that it was not told of."""
    table, taken = Table(some_rows(cluster, X)), [columns.user, columns.item]
    if model.event_col is None:
        fitted_types(table, None, taken, None, model.target)
    else:
        reader = replace(reader, event=X.columns[check_event_col(table, taken, model.event_col)])
    if (time_col := fitted_time_col(table, taken, model.time_col)) is not None:
        reader = replace(reader, time=time_label(X._meta, time_col))
    if isinstance(model.holdout, TimeSplit):
        wanted = model.holdout._for_model(table, columns, time_col).time_col
        if X.columns[table.find(wanted, "the holdout's time_col")] != reader.time:
            raise ValueError(
                f"holdout={model.holdout!r} splits by the column {wanted!r}, and the model has "
                f"time_col={time_col!r}. On a cluster, give both the same column."
            )
    return reader


def _prepare(draft: Any, X: pd.DataFrame, reader: PartitionReader, summary: LogSummary) -> Coding:
    """Tell the model what its `_prepare` would have found in the rows. `X` has none."""
    coding = Coding(len(draft.item_ids_), reader.y is not None)
    time_col: Any = None if reader.time is None else Table(X).key(draft.time_col, "time_col")
    if isinstance(draft, HybridRecommender):
        timeline = None if summary.times is None else Timeline.of(time_col, summary.times)
        draft._set_timeline(timeline)
        coding = replace(coding, as_events=True, origin=timeline.origin if timeline else None)
        if summary.types is not None:
            a_row_each = X.reindex(range(len(summary.types.ids)))
            a_row_each[reader.event] = summary.types.ids
            types = fitted_types(Table(a_row_each), None, [], draft.event_col, draft.target)[0]
            coding = replace(coding, types=types)
    elif isinstance(draft, CollaborativeFilter):
        draft._set_range(summary.low, summary.high)
    elif isinstance(draft, WALS):
        half_life, times = draft.half_life, summary.last_times
        if half_life is not None and times is not None:
            length = length_for(times, half_life, "half_life")
            warn_of_stray_times(times, time_col, harmless=length, name_rows=False)
            coding = replace(coding, recency=Recency(half_life, time_col, times.max(keepdims=True)))
        draft._set_recency(coding.recency)
    return coding


def _test_start(
    holdout: Any, reader: PartitionReader, summary: LogSummary, coding: Coding
) -> float | None:
    """Where a splitter's last period starts, as `Events` count time."""
    if not isinstance(holdout, TimeSplit):
        return None
    sample, last = summary.times, summary.last_times
    assert sample is not None
    assert last is not None
    assert coding.origin is not None
    # Periods are counted back from the latest time, which the sample may lack.
    times = np.concatenate([sample[sample <= last[0]], last[last > last[0]]])
    splitter = copy.copy(holdout)
    splitter.time_col = reader.time  # type: ignore[assignment]
    try:
        periods = splitter._periods(times, name_rows=False)
    except ValueError as error:
        raise ValueError(f"The splitter holdout={holdout!r} failed. {error}") from None
    return float(elapsed(times[periods == holdout.n_splits], coding.origin).min())
