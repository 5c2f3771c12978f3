"""The estimator: its parameters, and the hooks that join the hybrid to the base class."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..._backend import Interactions
from ..._backend.local import LocalBackend
from ..._base import (
    BaseRecommender,
    ExplainListsMixin,
    ForgetMixin,
    PartialFitMixin,
    Purpose,
    Query,
    on_snapshot,
)
from ..._base.explanation import one_pair
from ..._data.coding import Coding, ExtraColumns, Summary
from ..._data.erasure import Erasure
from ..._data.events import Events
from ..._data.interactions import Batch
from ..._data.log import Log
from ..._data.store import Store
from ..._data.table import IdColumns, Table
from ..._evaluation.mixin import RankingMixin
from ..._kernels.vector import MAX_K
from ..._utils.params import check_flag, check_number, make_rng
from ..._utils.state import State
from ..._utils.threads import Threads
from ..._utils.typing import Column, FeaturesLike, Id, IdsLike, Seed, Splitter, TableLike
from ...model_selection import TimeSplit
from .audiences import AudiencesMixin
from .baskets import CompleteBasketMixin
from .columns import (
    check_no_types,
    coding_of,
    extra_columns,
    query_times,
    read_after_fit,
    with_new_types,
)
from .facts import Facts
from .fit.holdout import MAX_LISTS
from .fit.relearning import split_history
from .fit.steps import Options, fit_hybrid
from .forget import erased
from .history import dislikes, likes
from .mixture import Mixture
from .score.scorer import HybridScorer
from .score.visits import VisitScorer, known_events
from .signals import SIGNALS
from .similar import SimilarItemsMixin
from .training import Saved
from .update import updated

SignalName = Literal["popularity", "taste", "together", "order", "trend", "repeats", "content"]


class HybridRecommender(
    RankingMixin,
    TransformerMixin,
    SimilarItemsMixin,
    CompleteBasketMixin,
    AudiencesMixin,
    ExplainListsMixin,
    ForgetMixin,
    PartialFitMixin,
    BaseRecommender,
):
    """A weighted sum of simple signals, with the weights learned from the log's own held-out rows.

    The score of a user and an item is Σ_f w_f · x_f(the user's history, the item), over the
    features x of these signals:

    - "popularity": how many users have the item.
    - "taste": the score of `WALS`, and the item's cosine to the user's items among its vectors.
    - "together": the score of `ItemKNN`, two hops of it, and the items of the nearest users.
    - "order": how often the item comes soon after the user's latest ones. Needs times.
    - "trend": how many users have had the item lately. Needs times that compare across users,
      such as dates.
    - "repeats": how often and how lately the user has had it, and whether it is due again. Needs
      repeated pairs, or a `target`.
    - "content": its cosine to the user's items among the features. Needs `item_features`.

    `fit` holds rows out, fits the signals on the others, chooses w for the held-out items to
    rank high, and fits the signals again on every row. A user's own items have other weights
    than new ones. `y` may be a rating, a count or a quantity. A pair whose `y` sums to 0 or less
    is left out of the user's lists, and has no other effect. An unknown user gets what is
    trending and popular. An item with only features borrows from the items that are like it. An
    unknown item scores 0.

    Parameters
    ----------
    k : int or "auto", default="auto"
        The length of the vectors of "taste". "auto" is from 64 to 192, by the number of items.
    n_neighbors : int, default=200
        The neighbours kept for each item by "together". "order" keeps 1.5 times as many.
    signals : "auto" or list of str, default="auto"
        The signals to use. "auto" is all that the data allows.
    holdout : "auto" or splitter, default="auto"
        The rows to learn the weights on, which should resemble what the lists are for. "auto"
        replays the end of a log that has dates, takes users' last steps if the times are
        positions, and otherwise a random tenth. Of a splitter, such as
        ``TimeSplit(1, test_size="14D")``, the last split is used. To test on a random split of a
        log that has times, pass ``PerUserKFold()``.
    time_col : str, int or None, default="auto"
        The column of `X` with the times, as dates or numbers. A user's rows of one time are one
        step, such as a basket. "auto" finds it by its name, if there is one. None ignores times.
    event_col : str, int or None, default="auto"
        The column of `X` with each row's type, such as "view" or "purchase": up to 32 words or
        codes. "auto" finds it by its name or its words, if there is one. None ignores types.
        `partial_fit` needs it too. In a query, rows without a type count as the commonest type.
    target : one type or a list of types, default=None
        The types to predict. By default the type that means a purchase or, if `event_col` names
        the column, all. Only a pair with a target event counts as seen, so a list may hold what
        the user has only viewed.
    exact : bool, default=False
        Above 20,000 items, a list is chosen from a shortlist, which nearly always holds the best
        items. True considers every item. Changing it needs no refit.
    item_features : frame, Series, array, sparse matrix or list of texts, default=None
        What "content" compares. An item that has features needs no interactions.
    item_ids : str or array-like, default=None
        The id of each row of `item_features`, or the column that holds it. By default the index.
    item_transformer : transformer, default=None
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`. By default a table of
        numbers is used as it is, and any other, with text, categories, lists, dates or gaps, is
        turned into numbers.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default they are found by their names.
    random_state : int, NumPy generator or None, default=None
        One seed gives one model, whatever the threads or the order of rows.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int, default=-1
        The number of threads. -1 is all cores, or this worker's share in a parallel search.

    Attributes
    ----------
    user_ids_, item_ids_ : ndarray of shape (n_users,) and (n_items,)
        The ids, sorted.
    weights_ : Series of shape (n_signals,)
        For each signal in use, the sum of the weights of its standardised features.
    holdout_scores_ : Series of shape (n_signals + 1,)
        NDCG@10 on the hold-out of each signal alone, and under "all" of the whole. The weights
        were fitted on those rows, so "all" is optimistic. Empty if under 30 users had rows to
        hold out, in which case the signals have fixed weights.
    event_weights_ : Series of shape (n_types,)
        With event types, what each type counts for. The largest is 1.
    item_transformer_ : transformer
        The fitted `item_transformer`, if there is one.

    Examples
    --------
    >>> from sklearn_recsys import HybridRecommender
    >>> import pandas as pd
    >>> steps = [(user, (user + time) % 20, time) for user in range(100) for time in range(5)]
    >>> X = pd.DataFrame(steps, columns=["user", "item", "time"])
    >>> model = HybridRecommender(random_state=0).fit(X)
    >>> model.recommend(0, n=1)[["user", "item"]]
       user  item
    0     0     5
    >>> model.weights_.index.tolist()
    ['popularity', 'taste', 'together', 'order']
    """

    _mixture: Mixture
    # The number of events that the log had when the weights were learned.
    _n_learned: int
    # Whether the weights were learned on users' last steps, because `holdout` was left to choose.
    _predicts_next: bool
    _FITS_ON_BLOCKS = True
    _READS_ORDER = True

    def __init__(
        self,
        *,
        k: int | Literal["auto"] = "auto",
        n_neighbors: int = 200,
        signals: Literal["auto"] | Sequence[SignalName] = "auto",
        holdout: Literal["auto"] | Splitter = "auto",
        time_col: Column = "auto",
        event_col: Column = "auto",
        target: IdsLike | None = None,
        exact: bool = False,
        item_features: FeaturesLike | None = None,
        item_ids: IdsLike | None = None,
        item_transformer: TransformerMixin | None = None,
        user_col: Column = None,
        item_col: Column = None,
        random_state: Seed = None,
        verbose: bool | int = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.k = k
        self.n_neighbors = n_neighbors
        self.signals = signals
        self.holdout = holdout
        self.time_col = time_col
        self.event_col = event_col
        self.target = target
        self.exact = exact
        self.item_features = item_features
        self.item_ids = item_ids
        self.item_transformer = item_transformer
        self.user_col = user_col
        self.item_col = item_col
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @on_snapshot
    def transform(self, X: TableLike) -> np.ndarray:
        """Split each row's score by signal. The columns sum to `predict`.

        Training rows are part of their users' histories, so their features have seen them.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or a list of (user, item) pairs.

        Returns
        -------
        ndarray of shape (n_rows, n_signals)
        """
        # scikit-learn requires a transformer to refuse an array that has lost a column.
        scorer, rows, items = self._locate(X, bare=False)
        assert isinstance(scorer, HybridScorer)
        with Threads(self.n_jobs) as threads:
            return scorer.by_signal(rows, items, threads)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(list(self._mixture.signals), object)

    @on_snapshot
    def explain(self, user: Id, item: Id) -> pd.DataFrame:
        """Split one score into parts that sum to it, by signal and by the user's items.

        Parameters
        ----------
        user, item : one id each

        Returns
        -------
        DataFrame with the columns signal, kind, source and contribution, largest first
            `kind` is "item" (one of the user's own items, named in `source`) or "baseline"
            (what the signal gives the item for anyone, and what rounding leaves).
        """
        scorer, rows, items = self._locate(one_pair(user, item))
        assert isinstance(scorer, HybridScorer)
        totals, parts = scorer.by_signal(rows, items, Threads(1))[0], []
        # An unknown user or item has only baselines.
        own, by_signal = items[:0], np.empty((len(totals), 0))
        if min(scorer.users[0], items[0]) >= 0:
            own, by_signal = scorer.contributions(0, items[0])
        for name, total, shares in zip(self._mixture.signals, totals, by_signal, strict=True):
            used = np.flatnonzero(shares)
            named = zip(self.item_ids_[own[used]].tolist(), shares[used].tolist(), strict=True)
            parts += [(name, "item", *part) for part in named]
            parts.append((name, "baseline", None, total - shares.sum()))
        parts.sort(key=lambda part: -part[3])
        frame = pd.DataFrame(parts, None, ["signal", "kind", "source", "contribution"], object)
        return frame.astype({"signal": str, "kind": str, "contribution": float})

    # Fitting.

    def _check_params(self) -> None:
        check_number("k", self.k, minimum=1, maximum=MAX_K, integer=True, also=["auto"])
        check_number("n_neighbors", self.n_neighbors, minimum=1, integer=True)
        check_flag("exact", self.exact)
        names = self.signals
        is_list = isinstance(names, list | tuple | set | np.ndarray | pd.Index) and len(names)
        is_valid = all(name in list(SIGNALS) for name in names) if is_list else _is_auto(names)
        if not is_valid:
            raise ValueError(f"signals must be 'auto' or a list from {[*SIGNALS]}; got {names!r}.")
        holdout = self.holdout
        if not (_is_auto(holdout) or hasattr(holdout, "get_n_splits")):
            raise ValueError(
                f"holdout must be 'auto' or a splitter, such as LeaveLastOut(); got {holdout!r}."
            )

    def _fit_bytes(self) -> float:
        n_items, k = len(self.item_ids_), 64 if isinstance(self.k, str) else self.k
        neighbors = 16.0 * n_items * min(self.n_neighbors, n_items)
        # Measured: the candidates of each user that the weights are learned from.
        learning = 70_000 * min(len(self.user_ids_), MAX_LISTS)
        return 8.0 * k * (len(self.user_ids_) + n_items) + neighbors + learning

    def _check_fits_on_blocks(self) -> None:
        super()._check_fits_on_blocks()
        holdout = self.holdout
        if _is_auto(holdout):
            return
        # A cluster never calls `split`, so a subclass's would be ignored.
        if type(holdout) is not TimeSplit:
            raise ValueError(
                f"holdout={holdout!r} is not supported on a cluster. Use a TimeSplit, or 'auto', "
                "which holds out users' last steps or, with time_col=None, random rows."
            )
        if self.time_col is None:
            raise ValueError(f"On a cluster, holdout={holdout!r} needs the model's time_col.")

    def _extra_columns(self, table: Table, ids: IdColumns) -> ExtraColumns:
        return extra_columns(table, ids, self.time_col, self.event_col, self.target)

    def _coding(self, summary: Summary) -> Coding:
        return coding_of(summary, self.event_col, self.target)

    def _prepare(self, table: Table, log: Log, purpose: Purpose) -> Log:
        if purpose == "update" and self._training.types is None:
            check_no_types(table, log, self.event_col)
        elif purpose == "update" and (
            grown := with_new_types(table, log, self._training, self.event_col, self.target)
        ):
            # The signals know only the earlier types, so the update learns afresh.
            self._training, self._n_learned = grown, 0
        fitted = self._training, self._mixture.facts, self.user_ids_
        return read_after_fit(table, log, purpose, *fitted)

    def _fit(self, data: Interactions) -> None:
        options = Options(
            None if _is_auto(self.signals) else self.signals,
            None if isinstance(self.holdout, str) else self.holdout,
            None if isinstance(self.k, str) else int(self.k),
            int(self.n_neighbors),
            bool(self.verbose),
        )
        features, rng = self._feature_rows("item"), make_rng(self.random_state)
        fitted = fit_hybrid(data, self._training, features, options, rng)
        if self._training.history is not None:
            self._training = replace(self._training, history=Store.of(fitted.events))
        self._mixture, self._predicts_next = fitted.mixture, fitted.predicts_next
        self._n_learned = int(fitted.n_events)
        self.weights_, self.holdout_scores_ = fitted.learned.totals, fitted.learned.scores
        if (types := self._training.types) is not None:
            weights = self._mixture.facts.type_weights
            self.event_weights_ = pd.Series(weights, types.names, name="weight")

    def _update(self, batch: Batch) -> None:
        """Once the log has doubled, the weights are learned afresh too."""
        store, clock = self._training.store, self._training.clock
        if store.row_counts().sum() < 2 * self._n_learned:
            now = clock.now if clock else 0.0
            self._mixture = updated(self._mixture, batch, store, self._feature_rows("item"), now)
            return
        self._check_params()
        events, backend = store.whole(), LocalBackend(batch.threads)
        split = partial(split_history, events, clock)
        self._fit(Interactions(self.user_ids_, self.item_ids_, events, backend, split))

    def _forget(self, erasure: Erasure) -> None:
        features = self._feature_rows("item")
        self._mixture = erased(self._mixture, erasure, self._training.history, features)

    # Scoring.

    def _lists_unmet_items(self, exclude_seen: bool) -> bool:
        hides_own = exclude_seen and not self._mixture.facts.has_other_types
        return not hides_own and bool(self._mixture.plan.own)

    def _scorer(self, query: Query) -> HybridScorer | VisitScorer:
        check_flag("exact", self.exact)
        mixture, given = self._mixture, self._histories(query).take(query.users)
        if given.pattern.n_columns > (n_known := len(self.item_ids_)):
            known = self._scorer(replace(query, given=known_events(query.given, n_known)))
            assert isinstance(known, HybridScorer)
            return VisitScorer.of(known, given)
        events = likes(given)
        users = np.where(events.pattern.row_counts() > 0, query.users, -1)
        hides_own = query.exclude_seen and not mixture.facts.has_other_types
        disliked = None if events is given else dislikes(given)
        return HybridScorer(
            users, mixture.fallback.scores, events, mixture, self.exact, hides_own, disliked
        )

    def _review_test(self, table: Table, test: Log) -> None:
        training = self._training
        if not self._predicts_next or training.history is None:
            return
        try:
            times = query_times(table, test, training, self._mixture.facts)[1]
        except ValueError:
            # A test needs no times, so it must not fail for want of them.
            return
        if times is not None:
            users = test.users.positions_in(self.user_ids_, "user")
            items = test.items.positions_in(self.item_ids_, "item")
            # Items without rows are ranked by their features, whenever they were picked.
            has_rows = (items >= 0) & (training.popularity[items] > 0)
            is_new = has_rows & (training.seen.find(users, items) < 0)
            last = np.where(users >= 0, training.store.by_user(Events.last_times)[users], -np.inf)
            _refuse_earlier_rows((times < last)[is_new])

    # Saving.

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        state |= {"predicts_next": self._predicts_next, "n_learned": self._n_learned}
        return state | self._mixture.state(self._training.history is not None)

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        history, types = self._training.history, self._training.types
        state.require(history is None or not history.holds_pairs, "history", "has no events")
        self._n_learned = int(state.number("n_learned"))
        self._predicts_next = bool(state["predicts_next"])
        n_types = 1 if types is None else len(types.names)
        facts = Facts.from_state(state.part("facts"), len(self.item_ids_), n_types)
        saved = Saved(facts, len(self.user_ids_), history, self._feature_rows("item"))
        self._mixture = Mixture.from_state(state, saved)


def _refuse_earlier_rows(is_earlier: np.ndarray) -> None:
    # A handful of rows says nothing of how they were chosen.
    if np.count_nonzero(is_earlier) > max(len(is_earlier) / 4, 10):
        raise ValueError(
            f"{is_earlier.mean():.0%} of the test rows are earlier than their user's last training "
            "row, but HybridRecommender learned to predict what comes next, so its score would be "
            "far too low. Split by time, with cv=LeaveLastOut() or cv=TimeSplit() from "
            "sklearn_recsys.model_selection, or fit it for a random split with "
            "holdout=PerUserKFold()."
        )


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"
