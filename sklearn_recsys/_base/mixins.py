"""The base of every mixin, and the mixin that gives a recommender `recommend_from`."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.catalogue import Catalogue
from .._data.ids import Ids, locate
from .._data.log import Log
from .._lists.rules import Rules, item_filter
from .._lists.unmet import with_unmet
from .._utils.params import check_flag
from .._utils.threads import Threads
from .._utils.typing import GroupsLike, IdsLike, PairsLike, Similarity, TableLike
from .recommender import BaseRecommender, Query
from .turns import on_snapshot

# A mixin relies on the base class without inheriting from it. Only a type checker needs to know.
if TYPE_CHECKING:
    Mixin = BaseRecommender
else:
    Mixin = object


class RecommendFromMixin(Mixin):
    """For recommenders whose `_scorer` reads the users' rows from `_histories(query)`."""

    @on_snapshot
    def recommend_from(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        n: int = 10,
        *,
        sample_weight: ArrayLike | None = None,
        with_history: bool = False,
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
        """List the best items for users who are described by these rows, such as a visit.

        The model does not change. Rows with unknown items are ignored, and a user with no other
        rows gets the fallback list. An empty `X` gives that list once, with None as the user.
        Where `HybridRecommender` lists a user's own items, it lists unknown ones too.

        Parameters
        ----------
        X, y, sample_weight
            The users' histories, as in `fit`. Bare (user, item) pairs are accepted too.
        with_history : bool, default=False
            Add the rows to those that the model holds for the same users, for this call only.
            Rows without times then count as the latest. By default, `X` is all that is used.
        n, items, exclude, exclude_seen, similarity, candidates, exclude_pairs
            As in `recommend`.
        groups, max_per_group, rules
            As in `recommend`.

        Returns
        -------
        DataFrame with the columns user, item, score and rank
        """
        if isinstance(y, Integral):
            # `recommend` takes n in this place.
            raise ValueError(f"y must have a number for each row; got {y}. Did you mean n={y}?")
        exclude_seen = self._excludes_seen(exclude_seen)
        ids, catalogue, query = self._read_histories(
            X, y, sample_weight, with_history, exclude_seen
        )
        items, exclude = (list(it) if isinstance(it, Iterator) else it for it in (items, exclude))
        given = rules, items, exclude, groups, max_per_group
        keep = item_filter(self.item_ids_, *given)
        keep = with_unmet(keep, len(self.item_ids_), catalogue.unmet, *given)
        # An empty X gets one list. Its user has the code −1, which no rule by user can name.
        asked = Ids(ids, np.arange(len(ids)) if len(ids) else np.array([-1]))
        columns = self._training.columns
        keep = keep.by_user(asked, catalogue, columns, candidates, exclude_pairs)
        if exclude_seen or keep.limits_seen:
            keep = keep.with_seen(self._training.seen_in(query.given), query.users, exclude_seen)
        query = replace(query, similarity=similarity, exclude_seen=exclude_seen)
        return self._lists(query, n, keep).frame(_or_nobody(ids), catalogue)

    def _read_histories(
        self,
        X: TableLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        with_history: bool,
        exclude_seen: bool = False,
    ) -> tuple[np.ndarray, Catalogue, Query]:
        """The distinct users of X, the items, and a query. An empty X gives one unknown user."""
        check_flag("with_history", with_history)
        table, log = self._read(X, y, sample_weight)
        if with_history and self._training.history is None:
            raise ValueError(
                "with_history=True needs the users' histories, which a model fitted on a cluster "
                "does not hold. Pass all of each user's rows, and leave with_history out."
            )
        log = self._prepare(table, log, "query")
        ids, catalogue = log.users.distinct, Catalogue(self.item_ids_)
        if self._lists_unmet_items(exclude_seen):
            catalogue = Catalogue.of(self.item_ids_, log.items.distinct)
        if len(catalogue.unmet):
            given = log.visits(catalogue)
        else:
            with Threads(self.n_jobs, holds_blas=False) as threads:
                given = log.block(_or_nobody(ids), self.item_ids_, threads)
        if with_history and len(ids):
            held = self._held_histories(log)
            held = replace(held, pattern=replace(held.pattern, n_columns=len(catalogue)))
            given = held.plus(given)
        has_rows = given.pattern.row_counts() > 0
        return ids, catalogue, Query(np.where(has_rows, np.arange(len(has_rows)), -1), given)

    def _held_histories(self, log: Log) -> Any:
        """The model's own rows for the log's users."""
        held = self._training.store.take(locate(log.users.distinct, self.user_ids_, "user"))
        # Under a half-life, they have faded by the time of each user's new rows.
        if isinstance(log.kept_share, np.ndarray):
            held = held.faded(held.pattern.repeat_by_row(log.kept_share))
        return held


def _or_nobody(ids: np.ndarray) -> np.ndarray:
    """The one list of an empty X has None as its user."""
    return ids if len(ids) else np.array([None])
