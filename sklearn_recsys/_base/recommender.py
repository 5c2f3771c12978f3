"""What every recommender shares. A model provides `_fit` and `_scorer`, on positions."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._backend import Interactions, LogSource
from .._backend.local import LocalLog
from .._data.coding import Coding, ExtraColumns, Summary
from .._data.features import SideFeatures, feature_params
from .._data.id_arguments import read_ids
from .._data.ids import Ids, locate
from .._data.interactions import TrainingLog
from .._data.log import Log, read_log
from .._data.table import IdColumns, Table
from .._lists.filters import ItemFilter, known_queries
from .._lists.rules import Rules, item_filter
from .._lists.scorer import Scorer
from .._lists.top_n import Lists
from .._utils.memory import check_memory
from .._utils.params import check_flag, make_rng
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Column, GroupsLike, IdsLike, PairsLike, Similarity, TableLike
from .given_features import GivenFeatures, fit_features
from .turns import on_snapshot, taking_turns

Purpose: TypeAlias = Literal["update", "query"]


@dataclass(frozen=True)
class Query:
    """The users to score items for."""

    # Positions in `user_ids_`, or rows of `given` if there is one. −1 is an unknown user.
    users: np.ndarray
    # The histories of `recommend_from`, as `Pairs` or `Events`.
    given: Any = None
    similarity: Similarity | None = None
    exclude_seen: bool = False


class BaseRecommender(BaseEstimator, metaclass=ABCMeta):
    """Turns raw ids into positions for a model, and its scores into predictions and lists."""

    user_col: Column
    item_col: Column
    n_jobs: int | None

    # Whether a history must come before the rows that it is tested on.
    _READS_ORDER: ClassVar[bool] = False

    user_ids_: np.ndarray
    item_ids_: np.ndarray
    _training: TrainingLog
    # By "item" or "user", if the model was given such features.
    _features: dict[str, SideFeatures]
    # Whether `_fit` reads its log only as `Blocks`, and so runs on a cluster too.
    _FITS_ON_BLOCKS: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_training")

    def fit(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from a log of interactions.

        Parameters
        ----------
        X : pandas or polars frame, array, or list of pairs
            One interaction a row, with raw user and item ids. Other columns are ignored, except
            those that the model's `time_col` and `event_col` name.
        y : array-like of shape (n_rows,), default=None
            The rating or strength of each row. The ranking models take None as all ones.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 is the same as the row twice. Rows of weight 0 are dropped.

        Returns
        -------
        self
        """
        with Threads(self.n_jobs) as threads:
            self._fit_from(LocalLog(X, y, sample_weight, getattr(self, "time_col", None), threads))
        return self

    @on_snapshot
    def predict(self, X: TableLike) -> np.ndarray:
        """Score each row's user and item. An unknown id gets the model's fallback, never NaN.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or bare (user, item) pairs.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predict(*self._locate(X))

    @on_snapshot
    def recommend(
        self,
        users: IdsLike | None = None,
        n: int = 10,
        *,
        items: IdsLike | None = None,
        exclude: IdsLike | None = None,
        exclude_seen: bool | None = None,
        similarity: Similarity | None = None,
        candidates: PairsLike | None = None,
        exclude_pairs: PairsLike | None = None,
        groups: GroupsLike | None = None,
        max_per_group: int | None = None,
        rules: Rules | None = None,
    ) -> pd.DataFrame:
        """List the best items for each user.

        Parameters
        ----------
        users : one id, a list of ids, or None for all users
            An unknown user gets the fallback list, whatever `similarity` is.
        n : int, default=10
            The length of each list. A list is shorter if fewer items remain.
        items : list of item ids, default=None
            Recommend only from these. Those that the model does not know are left out.
        exclude : list of item ids, default=None
            Never recommend these.
        exclude_seen : bool, default=None
            Leave out each user's training items. None is True, except for
            ``MostPopular(per_user=True)``, which is there to list them.
        similarity : {"dot", "cosine", "euclidean"}, default=None
            Rank by this measure between the user's and the item's vectors instead of by the
            prediction. For "euclidean" the score is the distance, nearest first.
        candidates : frame of (user, item), or dict of user to items, default=None
            The only items that each user may be offered. A user who has none gets no rows.
        exclude_pairs : frame of (user, item), or dict of user to items, default=None
            The items that each user must never be offered.
        groups : Series or dict from item to group, default=None
            For `max_per_group`. An item that has no group is not capped.
        max_per_group : int, default=None
            The most items of one group in a list. The list is the best one under that cap.
        rules : Rules, default=None
            Filters, caps, quotas and boosts. The other arguments apply too.

        Returns
        -------
        DataFrame with the columns user, item, score and rank
            Ranks start at 1. Of tied items, the one with the lower id comes first.
        """
        check_is_fitted(self)
        exclude_seen = self._excludes_seen(exclude_seen)
        if users is None:
            asked = Ids(self.user_ids_, np.arange(len(self.user_ids_)))
        else:
            asked = read_ids(users, "users", "user", self.user_ids_)
        rows = asked.positions_in(self.user_ids_, "user")
        keep = item_filter(self.item_ids_, rules, items, exclude, groups, max_per_group)
        keep = keep.by_user(
            asked, self.item_ids_, self._training.columns, candidates, exclude_pairs, self.user_ids_
        )
        if exclude_seen or keep.limits_seen:
            keep = keep.with_seen(*self._training.seen_by(rows), exclude_seen)
        query = Query(rows, similarity=similarity, exclude_seen=exclude_seen)
        return self._lists(query, n, keep).frame(asked.values, self.item_ids_)

    @on_snapshot
    def recommend_users(
        self,
        items: IdsLike | None,
        n: int = 10,
        *,
        users: IdsLike | None = None,
        exclude_seen: bool | None = None,
    ) -> pd.DataFrame:
        """List the users who score each item highest: the audience of a campaign.

        Parameters
        ----------
        items : one id, a list of ids, or None for all items
            An unknown item is an error.
        n : int, default=10
            The length of each list. A list is shorter if fewer users remain.
        users : list of user ids, default=None
            Choose only from these. Those that the model does not know are left out.
        exclude_seen : bool, default=None
            Leave out the users who had the item in training. None is as in `recommend`.

        Returns
        -------
        DataFrame with the columns item, user, score and rank
            The scores are those of `recommend`, but `MostPopular` scores a user's activity, and
            `HybridRecommender` both activity and interest. Of tied users, the lower id comes first.
        """
        check_is_fitted(self)
        exclude_seen = self._excludes_seen(exclude_seen)
        ids, rows = known_queries("item", items, self.item_ids_, "audience")
        keep = ItemFilter.of(self.user_ids_, users, None, "user", "users")
        with Threads(self.n_jobs) as threads:
            if exclude_seen:
                keep = keep.hiding(self._training.seen.by_columns(threads), rows)
            lists = self._audiences(rows, n, keep, threads)
        return lists.frame(ids, self.user_ids_, ("item", "user"))

    # What every model provides.

    @abstractmethod
    def _fit(self, data: Interactions) -> None:
        """Learn. The ids, `_training` and `_features` are already set."""

    @abstractmethod
    def _scorer(self, query: Query) -> Scorer:
        """What scores the items for these users."""

    # What a model may replace.

    def _check_params(self) -> None:
        """Refuse bad hyperparameters."""

    def _extra_columns(self, table: Table, ids: IdColumns) -> ExtraColumns:
        """Which columns of `fit`'s table to read beside the ids. It may have only some rows."""
        return ExtraColumns()

    def _coding(self, summary: Summary) -> Coding:
        """Check what was read, and say how the history holds it."""
        return Coding()

    def _prepare(self, table: Table, log: Log, purpose: Purpose) -> Log:
        """Check or reweight later rows before they are summed, or read their times and types."""
        return log

    @property
    def _scores_from_history(self) -> bool:
        """Whether `_scorer` reads the users' rows. If not, a cluster's workers go without them."""
        return True

    def _check_fits_on_blocks(self) -> None:
        if not self._FITS_ON_BLOCKS:
            raise TypeError(
                f"model must be a recommender that can be fitted on a cluster; got "
                f"{type(self).__name__}. Fit it with its own fit method."
            )
        # A bad seed is refused now, not after the log has been read.
        make_rng(copy.deepcopy(getattr(self, "random_state", None)))
        for name in [*feature_params("item"), *feature_params("user")]:
            if getattr(self, name, None) is not None:
                raise ValueError(
                    f"{name} is not supported on a cluster. Set it to None, or fit on one machine."
                )

    def _fit_bytes(self) -> float:
        """An estimate of a fit's memory beside the log, from the ids and the features."""
        return 0

    def _audiences(self, items: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """The best users for each item. `keep` chooses among the users."""
        everyone = self._scorer(Query(np.arange(len(self.user_ids_))))
        return everyone.top_users(items, n, keep, threads)

    def _lists_own_items(self) -> bool:
        """Whether the model is there to list what users have had, and so does by default."""
        return False

    def _lists_unmet_items(self, exclude_seen: bool) -> bool:
        """Whether `_scorer` takes given `Events` whose items go on past the model's own."""
        return False

    def _review_test(self, table: Table, test: Log) -> None:
        """Refuse test rows that ask what the model was not fitted for."""

    def _get_state(self) -> dict[str, Any]:
        """The private state, under the names that are part of the file format."""
        features = {kind: features.state() for kind, features in self._features.items()}
        return self._training.state() | {"features": features}

    def _set_state(self, state: State) -> None:
        """Restore the private state. `state` also has the public attributes, to be checked."""
        ids = {"user": state.ids("user_ids_"), "item": state.ids("item_ids_")}
        self._training = TrainingLog.from_state(state, *map(len, ids.values()))
        self._features = {
            kind: SideFeatures.from_state(state.part("features").part(kind), kind, ids[kind])
            for kind in state["features"]
        }

    # The steps of a fit.

    def _fit_from(self, source: LogSource, given: dict[str, GivenFeatures] | None = None) -> None:
        """A first `partial_fit` has features `given`, which stand in for the parameters'."""
        with taking_turns(self), self._refitting() as (draft, previous):
            columns = IdColumns.of(source.table, self.user_col, self.item_col)
            summary = source.summarize(columns, draft._extra_columns(source.table, columns))
            coding = draft._coding(replace(summary, is_batch=given is not None))
            ids = draft._set_ids(summary, given or {})
            history = source.blocks(*ids, coding)
            training = TrainingLog.of(columns, history, source.backend.threads, coding)
            draft._set_training(replace(training, latest=summary.latest, y_col=source.y_col))
            draft._fit(Interactions(*ids, history, source.backend, source.split, previous))

    @contextmanager
    def _refitting(self) -> Iterator[tuple[Self, Self | None]]:
        """Yield a shallow copy to fit, and the model to start warm from, or None.

        The copy replaces the model at the end. So a failed or interrupted fit changes nothing,
        provided that no fitted array is written in place.
        """
        self._check_params()
        draft = copy.copy(self)
        # The public attributes of an earlier fit, which this one may not set again.
        for name in vars(self):
            if name.endswith("_") and not name.startswith("_"):
                delattr(draft, name)
        # How a command read the earlier log says nothing of this one.
        draft.__dict__.pop("_reading", None)
        warm = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        previous = self if warm else None
        yield draft, previous
        self.__dict__ = draft.__dict__

    def _set_ids(
        self, summary: Summary, given: dict[str, GivenFeatures]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add the ids that have features to those of the log, and refuse too large a fit."""
        self._features = {}
        self.user_ids_ = self._fit_features("user", summary.user_ids, given.get("user"))
        self.item_ids_ = self._fit_features("item", summary.item_ids, given.get("item"))
        n_entries = sum(features.matrix.size for features in self._features.values())
        # With 32 bytes a row, this is within a factor of two of what benchmarks/memory.py measures.
        check_memory(
            32 * summary.n_rows + 8 * n_entries + self._fit_bytes(),
            f"A fit of {len(self.user_ids_):,} users and {len(self.item_ids_):,} items",
            "Lower k, or fit on fewer rows or features.",
        )
        return self.user_ids_, self.item_ids_

    def _fit_features(
        self, kind: str, logged: np.ndarray, given: GivenFeatures | None
    ) -> np.ndarray:
        """Read the users' or the items' features. Returns their ids and the `logged` ones."""
        if (fitted := fit_features(self, kind, logged, given)) is None:
            return logged
        self._features[kind], transformer = fitted
        if transformer is not None:
            setattr(self, f"{kind}_transformer_", transformer)
        return self._features[kind].ids

    def _feature_rows(self, kind: str, rows: np.ndarray | slice = slice(None)) -> Any:
        """Rows of the users' or the items' features, or None if there are none."""
        return self._features[kind].matrix[rows] if kind in self._features else None

    def _n_features(self, kind: str) -> int:
        return len(self._features[kind].names) if kind in self._features else 0

    def _set_training(self, training: TrainingLog) -> None:
        self._training = training
        columns = training.columns
        self.n_features_in_ = columns.n_columns
        if columns.names and all(isinstance(name, str) for name in columns.names):
            self.feature_names_in_ = np.array(columns.names, object)

    # The steps of a query.

    def _read(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        bare: bool = True,
    ) -> tuple[Table, Log]:
        """Rows laid out as in `fit`. With `bare`, an array of just (user, item) is taken too."""
        check_is_fitted(self)
        table = Table(X)
        columns = self._training.columns.find(table, type(self).__name__, bare)
        with Threads(self.n_jobs, holds_blas=False) as threads:
            return table, read_log(table, columns, y, sample_weight, threads)

    def _locate(self, X: TableLike, bare: bool = True) -> tuple[Scorer, np.ndarray, np.ndarray]:
        """A scorer of X's distinct users. Then for each row of X, its scorer row and its item."""
        _, log = self._read(X, bare=bare)
        scorer = self._scorer(Query(locate(log.users.distinct, self.user_ids_, "user")))
        return scorer, log.users.codes, log.items.positions_in(self.item_ids_, "item")

    def _excludes_seen(self, asked: bool | None = None) -> bool:
        if asked is None:
            return not self._lists_own_items()
        check_flag("exclude_seen", asked)
        return asked

    def _histories(self, query: Query) -> Any:
        """The histories that `query.users` are rows of: the model's own, or those given."""
        return self._training.store if query.given is None else query.given

    def _predict(self, scorer: Scorer, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        with Threads(self.n_jobs, holds_blas=len(scorer.users) > 1) as threads:
            return scorer.predict(rows, items, threads)

    def _lists(self, query: Query, n: int, keep: ItemFilter) -> Lists:
        scorer = self._scorer(query)
        if query.similarity is not None and not scorer.has_vectors:
            raise ValueError(f"{type(self).__name__} has no vectors; leave similarity as None.")
        with Threads(self.n_jobs, holds_blas=len(query.users) > 1) as threads:
            return scorer.lists(n, keep, threads)
