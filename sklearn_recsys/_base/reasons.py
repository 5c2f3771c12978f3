"""A reason for each row of some lists."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._data.catalogue import Catalogue
from .._data.events import Events
from .._data.ids import locate
from .._data.list_table import as_numbers, as_pandas, read_listed
from .._lists.scorer import Scorer
from .._utils.messages import warn
from .._utils.params import check_flag
from .._utils.threads import Threads
from .._utils.typing import TableLike
from .mixins import RecommendFromMixin
from .recommender import Query
from .turns import on_snapshot


class ExplainListsMixin(RecommendFromMixin):
    """For recommenders whose scorer has `reasons`."""

    # Of a model with event types: what each counts for.
    event_weights_: pd.Series

    @on_snapshot
    def explain_lists(
        self,
        lists: TableLike,
        history: TableLike | None = None,
        y: ArrayLike | None = None,
        *,
        with_history: bool = False,
    ) -> pd.DataFrame:
        """Give each row of some lists a reason, for a line such as "Because you viewed ...".

        Parameters
        ----------
        lists : pandas or polars frame
            It has the columns `user` and `item`. If it has a `score` that is not the model's,
            that row gets no reason, since it would be one for another list.
        history, y, with_history : default=None, None and False
            For lists from `recommend_from`: the `X`, `y` and `with_history` that it was given.

        Returns
        -------
        DataFrame
            The lists with a column `because`: the user's own item that adds most to the score.
            It is missing if none adds anything. Integer ids stay integers, in a nullable dtype.
            `HybridRecommender` also gives `signal`: the one that lifts the item most above the
            user's other good candidates. A model with event types gives `event`: the strongest
            type that the user has with the `because` item, such as a purchase before a view.
            In `to_dict`, whatever is missing is None.
        """
        check_is_fitted(self)
        check_flag("with_history", with_history)
        if history is None and y is not None:
            raise ValueError("y is given, but history is None. Pass the rows that y belongs to.")
        catalogue = Catalogue(self.item_ids_)
        if history is None:
            users, listed, columns = read_listed(lists, "explain_lists")
            query, rows = Query(locate(users.distinct, self.user_ids_, "user")), users.codes
        else:
            ids, catalogue, query = self._read_histories(history, y, None, with_history)
            readable = lists if len(ids) else _with_any_user(lists)
            users, listed, columns = read_listed(readable, "explain_lists")
            query, rows = _with_strangers(query, users.positions_in(ids, "user"))
        items = catalogue.locate(listed.distinct)[listed.codes]

        scorer = self._scorer(query)
        with Threads(self.n_jobs) as threads:
            because, signals, scores = _reasons(scorer, rows, items, threads)
        is_other = np.zeros(len(rows), bool)
        if "score" in columns:
            is_other = _other_scores(as_numbers(columns["score"]), scores, history is not None)
        because[is_other] = -1
        added = {"because": (catalogue[because], np.where(because < 0, -1, np.arange(len(rows))))}
        if scorer.signal_names:
            names, fallback = scorer.signal_names
            signals[(scorer.users[rows] < 0) & (items >= 0)] = names.index(fallback)
            signals[is_other] = -1
            added["signal"] = np.array(names, object), signals
        if (types := self._training.types) is not None:
            weakest_first = np.lexsort((self.event_weights_, types.is_target))
            events = self._histories(query).take(query.users)
            ranks = _highest(events, weakest_first.argsort(), rows, because)
            added["event"] = types.names[weakest_first], ranks
        frame = as_pandas(lists)
        return frame.assign(**{name: _or_missing(*added[name], frame.index) for name in added})


def _with_any_user(lists: TableLike) -> TableLike:
    """The one list of an empty history has None as its user, which would be refused as an id."""
    return as_pandas(lists).assign(user=0) if "user" in getattr(lists, "columns", ()) else lists


def _with_strangers(query: Query, rows: np.ndarray) -> tuple[Query, np.ndarray]:
    """Add an unknown user to a query of given histories, and send the `rows` that are −1 there."""
    n_users = len(query.users)
    given = query.given.take(np.append(np.arange(n_users), -1))
    return Query(np.append(query.users, -1), given), np.where(rows >= 0, rows, n_users)


def _reasons(
    scorer: Scorer, rows: np.ndarray, items: np.ndarray, threads: Threads
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`scorer.reasons` for pairs in any order. One with an unknown id gets −1 and the fallback."""
    because, signals = np.full((2, len(rows)), -1)
    scores = np.empty(len(rows))
    is_known = (scorer.users[rows] >= 0) & (items >= 0)
    scores[~is_known] = scorer.fallback(rows[~is_known], items[~is_known])
    if is_known.any():
        at = np.flatnonzero(is_known)
        at = at[np.argsort(rows[at], kind="stable")]
        because[at], signals[at], scores[at] = scorer.reasons(rows[at], items[at], threads)
    return because, signals, scores


def _highest(events: Events, ranks: np.ndarray, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The highest of the types' ranks among the events of each row and item, or −1."""
    events = events.only(events.totals > 0)
    pairs, places = events.index_pairs()
    # The last entry is for a pair that is not found.
    highest = np.full(len(pairs.indices) + 1, -1)
    np.maximum.at(highest, places, ranks[events.types])
    return highest[pairs.find(rows, items)]


def _or_missing(ids: np.ndarray, positions: np.ndarray, index: pd.Index) -> pd.Series:
    """ids[positions], in a dtype that changes no id. −1 is missing, but not NaN: JSON has none."""
    if ids.dtype == object:
        return pd.Series(np.where(positions >= 0, ids[positions], None), index, object)
    return pd.Series(pd.array(ids).take(positions, allow_fill=True), index)


def _other_scores(listed: np.ndarray, scores: np.ndarray, has_history: bool) -> np.ndarray:
    """Which of the listed scores are not the model's."""
    # Loose enough for scores that have been through a text file.
    tolerance = 1e-3 * np.abs(scores) + 1e-4 * np.abs(scores).max(initial=0) + 1e-9
    is_other = np.abs(listed - scores) > tolerance
    if n_other := np.count_nonzero(is_other):
        remedy = "the same rows, y and with_history" if has_history else "its rows as history"
        warn(
            f"{n_other:,} of the {len(scores):,} scores in the lists are not this model's, so "
            f"those rows get no reason. For lists from recommend_from, pass {remedy}. If you "
            "have changed the scores, drop their column."
        )
    return is_other
