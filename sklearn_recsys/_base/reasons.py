"""A reason for each row of some lists."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._data.ids import locate
from .._data.list_table import as_numbers, as_pandas, read_listed
from .._utils.messages import warn
from .._utils.params import check_flag
from .._utils.threads import Threads
from .._utils.typing import TableLike
from .mixins import RecommendFromMixin
from .recommender import Query, on_snapshot


class ExplainListsMixin(RecommendFromMixin):
    """For recommenders whose scorer has `reasons`."""

    @on_snapshot
    def explain_lists(
        self,
        lists: TableLike,
        history: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        with_history: bool = False,
    ) -> pd.DataFrame:
        """Give each row of some lists a reason, for a line such as "Because you bought ...".

        Parameters
        ----------
        lists : pandas or polars frame
            It has the columns `user` and `item`. If it has a `score` that is not the model's,
            there is a warning, since the reasons would then be for other lists.
        history, y, with_history : default=None, None and False
            For lists from `recommend_from`: the `X`, `y` and `with_history` that it was given.

        Returns
        -------
        DataFrame
            The lists with a column `because`: the user's own item that adds most to the score.
            It is missing if none adds anything. Integer ids stay integers, in a nullable dtype.
            `HybridRecommender` also gives `signal`: the one that lifts the item most above the
            user's other good candidates.
        """
        check_is_fitted(self)
        check_flag("with_history", with_history)
        if history is None and y is not None:
            raise ValueError("y is given, but history is None. Pass the rows that y belongs to.")
        ids, query, named = self.user_ids_, None, lists
        if history is not None:
            ids, query = self._read_histories(history, y, None, with_history)
            if not len(ids) and isinstance(lists, pd.DataFrame) and "user" in lists:
                # The one list of an empty history has None as its user.
                named = lists.assign(user=0)
        users, listed, columns = read_listed(named, "explain_lists")
        positions = locate(users.distinct, ids, "user")
        items = listed.positions_in(self.item_ids_, "item")
        if query is None:
            query, rows = Query(positions), users.codes
        else:
            # Users who are not in the history share a last row, which takes the fallback.
            rows = np.where(positions >= 0, positions, len(query.users))[users.codes]
            given = query.given.take(np.append(np.arange(len(query.users)), -1))
            query = Query(np.append(query.users, -1), given)

        scorer = self._scorer(query)
        is_known = (scorer.users[rows] >= 0) & (items >= 0)
        known, rest = np.flatnonzero(is_known), ~is_known
        known = known[np.argsort(rows[known], kind="stable")]
        because, signals = np.full((2, len(rows)), -1)
        scores = np.empty(len(rows))
        if len(known):
            with Threads(self.n_jobs) as threads:
                found = scorer.reasons(rows[known], items[known], threads)
            because[known], signals[known], scores[known] = found
        scores[rest] = scorer.fallback(rows[rest], items[rest])
        if "score" in columns:
            _warn_of_other_scores(as_numbers(columns["score"]), scores, history is not None)
        frame = as_pandas(lists).assign(because=_or_missing(self.item_ids_, because))
        if scorer.signal_names:
            names, fallback = scorer.signal_names
            signals[rest & (items >= 0)] = names.index(fallback)
            frame["signal"] = _or_missing(np.array(names, object), signals)
        return frame


def _or_missing(ids: np.ndarray, positions: np.ndarray) -> Any:
    """ids[positions], in a dtype that can hold a missing value for −1 and changes no id."""
    values = ids[positions]
    column = pd.Series(pd.array(values) if ids.dtype.kind in "biu" else values)
    return column.where(positions >= 0).array


def _warn_of_other_scores(listed: np.ndarray, scores: np.ndarray, has_history: bool) -> None:
    # Loose enough for scores that have been through a text file.
    tolerance = 1e-3 * np.abs(scores) + 1e-4 * np.abs(scores).max(initial=0) + 1e-9
    if n_other := np.count_nonzero(np.abs(listed - scores) > tolerance):
        remedy = "the same rows, y and with_history" if has_history else "its rows as history"
        warn(
            f"{n_other:,} of the {len(scores):,} scores in the lists are not this model's, so "
            f"their reasons may be wrong. For lists from recommend_from, pass {remedy}. Lists "
            "from another model, from before an update or by a similarity cannot be explained."
        )
