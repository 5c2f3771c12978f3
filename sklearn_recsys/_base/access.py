"""How the rest of the package reaches what a recommender keeps private."""

import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._backend import LogSource
from .._data.events import Events
from .._data.interactions import TrainingLog
from .._data.log import Log
from .._data.pairs import Pairs
from .._data.table import Table
from .._lists.filters import ItemFilter
from .._lists.top_n import Lists
from .._utils.state import State
from .._utils.threads import Threads
from .recommender import BaseRecommender, Query


def training_log(model: BaseRecommender) -> TrainingLog:
    return model._training


def reading_notes(model: BaseRecommender) -> dict[str, Any]:
    """What the commands have noted of the files that they read for it. A new fit forgets them."""
    return getattr(model, "_reading", {})


def note_reading(model: BaseRecommender, **notes: object) -> None:
    model.__dict__.update(_reading=reading_notes(model) | notes)


def check_params(model: BaseRecommender) -> None:
    model._check_params()


def lists_of(model: BaseRecommender, query: Query, n: int, keep: ItemFilter) -> Lists:
    return model._lists(query, n, keep)


def histories_of(model: BaseRecommender, table: Table, log: Log) -> Pairs | Events:
    """Some rows of a table, as the histories of a query of their distinct users."""
    log = model._prepare(table, log, "query")
    with Threads(model.n_jobs, holds_blas=False) as threads:
        return log.block(log.users.distinct, model.item_ids_, threads)


def reads_order(model: BaseRecommender) -> bool:
    return model._READS_ORDER


def review_test(model: BaseRecommender, table: Table, test: Log) -> None:
    model._review_test(table, test)


def state_of(model: Any) -> dict[str, Any]:
    """Of any of the package's estimators."""
    return model._get_state()


def restore(model: Any, state: State) -> None:
    model._set_state(state)


def check_fits_on_blocks(model: BaseRecommender) -> None:
    model._check_fits_on_blocks()


def fit_from(model: BaseRecommender, source: LogSource) -> None:
    model._fit_from(source)


@dataclass(frozen=True)
class BlockLister:
    """A `Lister`: a copy of a model that runs on one thread, and what its lists may hold."""

    model: BaseRecommender
    n: int
    keep: ItemFilter
    scores_from_rows: bool

    @classmethod
    def of(cls, model: BaseRecommender, n: int, keep: ItemFilter) -> Self:
        light, training = copy.copy(model).set_params(n_jobs=1), model._training
        if not model._scores_from_history:
            light._training = replace(training, history=None)
        return cls(light, n, keep, model._scores_from_history and training.history is None)

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def user_ids(self) -> np.ndarray:
        return self.model.user_ids_

    @property
    def item_ids(self) -> np.ndarray:
        return self.model.item_ids_

    @property
    def training(self) -> TrainingLog:
        return self.model._training

    def lists(self, block: Pairs | Events, start: int) -> pd.DataFrame:
        rows, keep = np.arange(block.pattern.n_rows), self.keep
        if (exclude_seen := self.model._excludes_seen()) or keep.limits_seen:
            keep = keep.with_seen(self.training.seen_in(block), rows, exclude_seen)
        query = (
            Query(rows, block, exclude_seen=True) if self.scores_from_rows else Query(start + rows)
        )
        return self.model._lists(query, self.n, keep).frame(self.user_ids[start:], self.item_ids)
