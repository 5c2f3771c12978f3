"""Rows that a model has had already. The usual slips are the whole log, and a day's file twice."""

import numpy as np
import pandas as pd

from sklearn_recsys._data.clock import are_dates
from sklearn_recsys._io import positions

from ._saved import ModelFile

# Without times, fewer rows could all be repeats by chance.
_MIN_ROWS = 20
# The model's file keeps a checksum of so many of its last batches.
_REMEMBERED = 1000


def check_is_new(saved: ModelFile, X: pd.DataFrame, has_clock: bool, path: str) -> list[int]:
    """Refuse rows that would count twice. Returns the batches' checksums, with that of `X`."""
    batches = saved.notes.get("batches", [])
    if not len(X):
        return batches
    checksum = int(pd.util.hash_pandas_object(X, index=False).to_numpy().sum())
    if checksum in batches and (len(X) >= _MIN_ROWS or has_clock):
        raise ValueError(
            f"The rows of {path} have been added to this model before, and would count twice. "
            "Pass only new rows."
        )
    is_timed, latest = False, saved.training.latest
    if has_clock and latest is not None:
        times = X["time"].to_numpy()
        is_timed = are_dates(times) == are_dates(latest)
    if not (is_timed and np.mean(times >= latest) > 0.99):
        _check_pairs(saved, X[["user", "item"]].drop_duplicates(), is_timed, path)
    return [*batches, checksum][-_REMEMBERED:]


def _check_pairs(saved: ModelFile, pairs: pd.DataFrame, is_timed: bool, path: str) -> None:
    model, training = saved.model, saved.training
    users, rows = np.unique(
        positions(pairs["user"].to_numpy(object), model.user_ids_), return_inverse=True
    )
    items = positions(pairs["item"].to_numpy(object), model.item_ids_)
    held = training.store.take(users)
    n_held = np.count_nonzero(held.distinct().find(rows[items >= 0], items[items >= 0]) >= 0)
    # At a grocer's, a day may bring nothing but repeats. Only times can tell those from old rows.
    may_repeat = not is_timed and held.weights.sum() > len(held.distinct().indices)
    is_whole_log = n_held == training.popularity.sum()
    if n_held >= _MIN_ROWS and (is_whole_log or (n_held == len(pairs) and not may_repeat)):
        raise ValueError(
            f"The model already has {n_held:,} of the {len(pairs):,} pairs of user and item in "
            f"{path}, whose rows would count twice. Pass only new rows, or fit again on all."
        )
