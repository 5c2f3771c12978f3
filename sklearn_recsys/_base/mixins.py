"""Public methods that only some recommenders have."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._data.ids import Ids
from .._data.interactions import Interactions
from .._lists.filters import ItemFilter
from .._utils.params import check_flag
from .._utils.threads import Threads
from .._utils.typing import GroupsLike, IdsLike, PairsLike, Similarity, TableLike
from .recommender import BaseRecommender, Query

# A mixin relies on the base class without inheriting from it. Only a type checker needs to know.
if TYPE_CHECKING:
    Mixin = BaseRecommender
else:
    Mixin = object


class RecommendFromMixin(Mixin):
    """For recommenders that can score a `Query` from its `history` alone."""

    def recommend_from(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        n: int = 10,
        *,
        sample_weight: ArrayLike | None = None,
        items: IdsLike | None = None,
        exclude: IdsLike | None = None,
        exclude_seen: bool = True,
        similarity: Similarity | None = None,
        candidates: PairsLike | None = None,
        exclude_pairs: PairsLike | None = None,
        groups: GroupsLike | None = None,
        max_per_group: int | None = None,
    ) -> pd.DataFrame:
        """List the best items for users who are described by these rows alone.

        The model does not change, and what it knows under the same user ids is not used. Rows
        with unknown items are ignored, and a user with no other rows gets the fallback list.
        An empty `X` gives the fallback list once, with None as the user.

        Parameters
        ----------
        X, y, sample_weight
            The users' histories, as in `fit`. Bare (user, item) pairs are accepted too.
        n, items, exclude, exclude_seen, similarity, candidates, exclude_pairs
            As in `recommend`.
        groups, max_per_group
            As in `recommend`.

        Returns
        -------
        DataFrame with the columns user, item, score and rank
        """
        check_flag("exclude_seen", exclude_seen)
        table, given = self._read(X, y, sample_weight)
        log = self._prepare(table, given, "query") if table.n_rows else given
        ids = log.users.distinct if table.n_rows else np.array([None])
        with Threads(self.n_jobs) as threads:
            pairs = log.pairs(ids, self.item_ids_, threads)
            history = Interactions(ids, self.item_ids_, pairs, threads, table, lambda: given)
            rows = np.where(pairs.pattern.row_counts() > 0, np.arange(len(ids)), -1)
            keep = ItemFilter.of(self.item_ids_, items, exclude)
            keep = keep.capped(self.item_ids_, groups, max_per_group)
            # No rule can name the user of an empty history.
            asked = Ids(log.users.distinct, np.arange(len(ids)) - (not table.n_rows))
            rules = self._training.columns, candidates, exclude_pairs
            keep = keep.by_user(asked, self.item_ids_, *rules)
            if exclude_seen:
                keep = keep.hiding(pairs.pattern, rows)
            lists = self._lists(Query(rows, history, similarity), n, keep)
        return lists.frame(ids, self.item_ids_)
