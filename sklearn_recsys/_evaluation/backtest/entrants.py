"""The models of a backtest, each as it is fitted on one split."""

import copy
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..._data.splitters import with_columns
from ..._models.hybrid.estimator import HybridRecommender
from ..._models.hybrid.fit.holdout import MIN_LISTS
from ...model_selection import PerUserKFold, TimeSplit
from ..targets import Target
from .experiment import Experiment, Model, as_read_by, innermost
from .splits import OurSplitter, Split, order_of


class FixedLists:
    """Lists that were made elsewhere, as a model that learns nothing."""

    def __init__(self, lists: pd.DataFrame) -> None:
        self.lists = lists
        # A replay asks for a few users at a time, and must not read all the lists for them.
        self._rows = lists.groupby("user", observed=True).indices

    def __repr__(self) -> str:
        return "lists made elsewhere"

    def __sklearn_clone__(self) -> "FixedLists":
        return self

    def fit(self, X: object, y: object = None) -> None:
        pass

    def recommend(self, users: np.ndarray, n: int, *, exclude_seen: bool) -> pd.DataFrame:
        rows = [self._rows[user] for user in users.tolist() if user in self._rows]
        return self.lists.iloc[np.concatenate(rows)] if rows else self.lists


@dataclass(frozen=True)
class Entrant:
    # Unfitted, and the experiment whose `X` it can read.
    model: Model
    experiment: Experiment
    # It cannot tell event types apart, and would take a view for a purchase.
    on_targets: bool
    # The parameters that the backtest has set.
    chosen: dict[str, object] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, experiment: Experiment, split: Split) -> "Entrant":
        inner = innermost(model)
        chosen: dict[str, object] = {}
        if isinstance(inner, HybridRecommender):
            if inner.event_col == "auto" and experiment.criteria.target.types is not None:
                chosen |= _types_like(model, experiment, split)
            if inner.holdout == "auto" and (holdout := _holdout_like(model, experiment, split)):
                chosen["holdout"] = holdout
        if chosen:
            model = clone(model)
            inner = innermost(model).set_params(**chosen)
        on_targets = experiment.criteria.target.types is not None and not (
            isinstance(model, FixedLists) or Target.asked_of(inner).event_col is not None
        )
        return cls(model, experiment, on_targets, chosen)

    def rows(self, rows: np.ndarray) -> np.ndarray:
        """Those of these rows that it learns from."""
        return self.experiment.targets(rows) if self.on_targets else rows


def _types_like(model: Model, experiment: Experiment, split: Split) -> dict[str, object]:
    """The backtest's column of types and target, unless a Pipeline keeps the column from it."""
    judged, own_target = experiment.criteria.target, innermost(model).target
    with suppress(ValueError):
        table = as_read_by(model, *experiment.take(split[0]))
        column = judged.event_col if judged.is_in(table) else table.event_key("auto")
        if column is None:
            return {"event_col": None}
        return {
            "event_col": column,
            "target": judged.argument if own_target is None else own_target,
        }
    return {}


def _holdout_like(model: Model, experiment: Experiment, split: Split) -> OurSplitter | None:
    """A splitter that treats the training rows as the log was treated. None leaves it "auto"."""
    splitter, users = experiment.splitting.splitter, experiment.log.users.codes
    if experiment.update_every is not None:
        return None
    if splitter is None or experiment.splitting.of_targets:
        # "auto" learns to predict what comes next, which only a random split does not ask.
        has_times = experiment.times is not None
        is_random = has_times and order_of(split, users, experiment.times) == "random"
        return PerUserKFold() if is_random else None
    if isinstance(splitter, PerUserKFold):
        return splitter
    if isinstance(splitter, TimeSplit) and splitter.test_size is not None:
        splitter = copy.copy(splitter)
        splitter.n_splits = 1
    # The training rows may be too few to be split like that again.
    with suppress(ValueError):
        train, inner = split[0], innermost(model)
        table = as_read_by(model, *experiment.take(train))
        reading = with_columns(splitter, table, inner.user_col, inner.item_col, inner.time_col)
        *_, (early, late) = table.split(reading)
        tested = np.intersect1d(users[train[early]], users[experiment.targets(train[late])])
        if len(tested) >= MIN_LISTS:
            return splitter
    return None
