"""A fit on a cluster: each sum that a model takes over its pairs is taken over the blocks."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import wait
from sklearn.base import clone

from .._data.ids import encode
from .._data.pairs import Pairs
from .._data.recency import decay
from .._data.table import Layout, Table
from .._models import collaborative as _collaborative
from .._models import wals as _wals
from .._models.collaborative import CollaborativeFilter
from .._models.offsets import Baseline
from .._models.ratings import Spread
from .._models.wals import WALS
from .._models.weighting import Weighting
from .._solvers.objective import Terms
from .._utils.params import check_memory, make_rng
from .._utils.threads import Threads
from .als import HalfStep, alternate
from .blocks import Blocks, by_row, item_blocks, total, user_blocks
from .reading import LogSummary, PartitionReader, read_parts, summarize
from .tasks import Cluster


def fit_on_cluster(model: Any, frame: Any, y: Hashable | None) -> None:
    """As in `Recommender.fit`, a draft replaces the model once it is complete."""
    _check_supported(model)
    draft, previous = model._draft()
    # A bad seed is refused now, not after the log has been read.
    make_rng(copy.deepcopy(model.random_state))
    with Threads(model.n_jobs) as threads, Cluster() as cluster:
        if isinstance(draft, WALS):
            _fit_wals(cluster, draft, frame, y, previous, threads)
        else:
            _fit_ratings(cluster, draft, frame, y, previous)
    model.__dict__ = draft.__dict__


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
    for name in ("item_features", "item_ids", "item_transformer"):
        if getattr(model, name, None) is not None:
            raise ValueError(
                f"{name} is not supported on a cluster. Set it to None, or fit on one machine."
            )


def _choose_columns(
    draft: Any, frame: Any, y: Hashable | None
) -> tuple[PartitionReader, tuple[str, str]]:
    """Set the model's layout. Returns the reader, and what errors call the id columns."""
    names = list(frame.columns)
    if y is not None and not (isinstance(y, str | int) and y in names):
        given = repr(y) if isinstance(y, str | int) else f"a {type(y).__name__}"
        raise ValueError(f"y must be the name of one of the frame's columns, {names}; got {given}.")
    if y is None and isinstance(draft, CollaborativeFilter):
        raise ValueError(
            f"CollaborativeFilter requires y, the name of the column of ratings among {names}. "
            "For a log without ratings, use WALS."
        )
    X = frame._meta[[name for name in names if name != y]]
    table = Table(X)
    layout, time = Layout.of(table, draft.user_col, draft.item_col), None
    draft._set_layout(layout)
    if getattr(draft, "half_life", None) is not None:
        time = X.columns[table.find(draft.time_col, "time_col")]
        kind = X[time].dtype.kind
        if kind not in "iufM":
            # Whether the day or the month is first shows only in a column as a whole.
            raise ValueError(
                f"time_col={draft.time_col!r} holds {X[time].dtype}, and on a cluster it must hold "
                "numbers or datetimes. Convert it with dask.dataframe.to_datetime and a format."
            )
        sample = np.zeros(1, "datetime64[us]" if kind == "M" else float)
        decay(sample, sample, draft.half_life)
    reader = PartitionReader(X.columns[layout.user], X.columns[layout.item], y, time)
    return reader, (table.label(layout.user), table.label(layout.item))


def _read(
    cluster: Cluster, draft: Any, frame: Any, y: Hashable | None
) -> tuple[Blocks, LogSummary]:
    """Set what the model knows of the log. Returns the blocks of its pairs, and its summary."""
    reader, labels = _choose_columns(draft, frame, y)
    parts = read_parts(cluster, frame, reader)
    held = summarize(cluster, parts, labels)
    summary: LogSummary = held.result()
    draft.user_ids_, draft.item_ids_ = summary.users.ids, summary.items.ids
    for ids, label in zip((draft.user_ids_, draft.item_ids_), labels, strict=True):
        if ids.dtype.kind == "f":
            # For the warning about large float ids, which the workers gave only to their logs.
            encode(ids[[0, -1]], label)
    n_users, n_items = len(draft.user_ids_), len(draft.item_ids_)
    check_memory(
        draft._bytes_per_id() * (n_users + n_items),
        f"A model of {n_users:,} users and {n_items:,} items",
        "Lower k, or drop the rarest users and items.",
    )
    cuts, half_life = cluster.cuts(summary.users.counts), getattr(draft, "half_life", None)
    pairs = user_blocks(cluster, parts, held, cuts, n_items, reader.y is not None, half_life)
    # A worker drops a result once nothing refers to its future.
    del parts, held
    draft._history, draft._popularity = None, total(cluster, _column_counts, pairs)
    return pairs, summary


def _fit_wals(
    cluster: Cluster,
    model: WALS,
    frame: Any,
    y: Hashable | None,
    previous: WALS | None,
    threads: Threads,
) -> None:
    pairs, summary = _read(cluster, model, frame, y)
    model._catalogue(model.item_ids_)
    model._latest, model._feature_map = summary.latest, None
    weighting = model._new_weighting()
    model._item_counts = model._popularity
    if summary.low <= 0:
        pairs = replace(pairs, futures=cluster.map(weighting.observed, pairs.futures))
        model._item_counts = total(cluster, _column_counts, pairs)
    item_counts, user_counts = cluster.put(model._item_counts), by_row(cluster, _row_counts, pairs)
    model._weighting = weighting.calibrated(total(cluster, _sums, pairs, weighting, item_counts))
    terms = cluster.each(_weighted_terms, pairs.futures, model._weighting, item_counts)
    by_user = replace(pairs, futures=terms)
    del pairs

    with_targets = model.confidence is None or summary.low < 0
    by_item, at_zero = _transpose(cluster, by_user, model._item_counts, with_targets)
    sides = model._sides(user_counts, previous)
    step = HalfStep(model.k, model._unobserved_weight(), model.solver == "cholesky")
    with model._progress(_wals.AUTO_MAX_ITER, model._solver_unit() ** 2) as progress:
        alternate(cluster, (by_user, by_item), sides, step, at_zero, progress)
    model._settle(*sides, progress.losses, at_zero, threads)


def _fit_ratings(
    cluster: Cluster,
    model: CollaborativeFilter,
    frame: Any,
    y: Hashable | None,
    previous: CollaborativeFilter | None,
) -> None:
    pairs, summary = _read(cluster, model, frame, y)
    model._set_range(summary.low, summary.high)
    user_sums, item_sums = by_row(cluster, _row_sums, pairs), total(cluster, _column_sums, pairs)
    overall, weight = item_sums.sum(axis=1)
    squares, scatter = total(cluster, _squares, pairs, overall / weight)
    n_pairs = model._popularity.sum()
    model._spread = Spread.of_sums(overall / weight, squares / weight, weight / n_pairs)
    means = model._mean_or_global(*user_sums), model._mean_or_global(*item_sums)
    if model.normalization == "bias":
        model._baseline = Baseline.of_biases(model._spread.mean, *map(np.zeros_like, means))
    else:
        model._baseline = model._mean_baseline(*means)
    unit, offsets = model._solver_unit(), cluster.put((model._baseline.user, model._baseline.item))
    shared = ([value] * len(pairs.futures) for value in (clone(model), offsets, unit))
    starts = pairs.cuts[:-1].tolist()
    by_user = replace(pairs, futures=cluster.map(_rating_terms, pairs.futures, starts, *shared))
    del pairs

    by_item, at_zero = _transpose(cluster, by_user, model._popularity, True)
    sides = model._sides(make_rng(model.random_state), previous)
    constant = at_zero + 0.5 * scatter / unit**2
    with model._progress(_collaborative.AUTO_MAX_ITER, unit**2) as progress:
        alternate(cluster, (by_user, by_item), sides, HalfStep(model.k), constant, progress)
    model._settle(*sides, progress.losses)


def _transpose(
    cluster: Cluster, by_user: Blocks, item_counts: np.ndarray, with_targets: bool
) -> tuple[Blocks, float]:
    """The terms by item, once they are in place, and their loss at zero."""
    at_zero = total(cluster, Terms.loss_at_zero, by_user)
    by_item = item_blocks(cluster, by_user, cluster.cuts(item_counts), with_targets)
    wait(by_item.futures)
    return by_item, at_zero


# What the workers compute from a block.


def _row_counts(pairs: Pairs) -> np.ndarray:
    return pairs.pattern.row_counts()


def _column_counts(pairs: Pairs) -> np.ndarray:
    return pairs.pattern.column_counts()


def _row_sums(pairs: Pairs) -> np.ndarray:
    return np.array([pairs.pattern.row_sums(values) for values in (pairs.totals, pairs.weights)])


def _column_sums(pairs: Pairs) -> np.ndarray:
    return np.array([pairs.pattern.column_sums(values) for values in (pairs.totals, pairs.weights)])


def _squares(pairs: Pairs, mean: float) -> np.ndarray:
    return np.array([Spread.squares(pairs, mean), pairs.scatter])


def _sums(pairs: Pairs, weighting: Weighting, item_counts: np.ndarray) -> np.ndarray:
    with Threads(1) as threads:
        return weighting.sums(pairs, item_counts, threads)


def _weighted_terms(pairs: Pairs, weighting: Weighting, item_counts: np.ndarray) -> Terms:
    return weighting.terms(pairs, item_counts, Threads(1))


def _rating_terms(
    pairs: Pairs,
    start: int,
    model: CollaborativeFilter,
    offsets: tuple[np.ndarray, np.ndarray],
    unit: float,
) -> Terms:
    return model._terms(pairs, offsets[0][start : start + pairs.pattern.n_rows], offsets[1], unit)
