"""The estimator: it reads the log, chooses the signals, and answers with their weighted sum."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from ..._base import BaseRecommender, Purpose, Query, RecommendFromMixin
from ..._base.explanation import one_pair
from ..._data.clock import elapsed
from ..._data.events import Rows
from ..._data.interactions import Interactions
from ..._data.log import Log
from ..._data.pairs import check_some_likes
from ..._data.table import Table
from ..._evaluation.mixin import RankingMixin
from ..._kernels.vector import MAX_K
from ..._lists.scorer import Scorer, by_rows
from ..._solvers.neighbors import Cells
from ..._utils.messages import warn
from ..._utils.params import check_number, make_rng
from ..._utils.state import State
from ..._utils.threads import Threads
from ..._utils.typing import Column, FeaturesLike, Id, IdsLike, Seed, TableLike
from .history import History
from .holdout import MAX_USERS, MIN_USERS, Holdout, has_last_steps
from .learning import learn
from .mixture import SIGNALS, Mixture, fit_signals
from .ranked_events import Events
from .signal import Settings
from .taste import auto_size
from .timing import fitted_time_col, last_split, last_times, later_time_col, mention_earlier_rows

SignalName = Literal["popularity", "taste", "together", "order", "trend", "repeats", "content"]

_NEEDS = {
    "order": "a time column (time_col) in which some user has more than one time",
    "trend": "a time column (time_col) that is a clock, and not each user's positions",
    "repeats": "a user who has the same item more than once",
    "content": "item_features",
}


@dataclass(frozen=True)
class _Scorer(Scorer):
    events: Events
    mixture: Mixture
    signal: str | None = None

    def history(self, rows: np.ndarray) -> History:
        return History(self.events.take(self.users[rows]), Threads(1))

    def block(self, rows: np.ndarray) -> np.ndarray:
        shape = len(rows), self.n_items
        return self.mixture.scores(self.history(rows), Cells.everywhere(*shape)).reshape(shape)

    def pairs(self, rows: np.ndarray, items: np.ndarray, threads: Threads) -> np.ndarray:
        def score(distinct: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
            cells = Cells.of(counts, columns)
            return self.mixture.scores(self.history(distinct), cells, self.signal)

        return by_rows(score, rows, items, threads)


class HybridRecommender(RankingMixin, TransformerMixin, RecommendFromMixin, BaseRecommender):
    """A weighted sum of simple signals, with the weights learned from the log's own held-out rows.

    The score of a user and an item is Σ_f w_f · x_f(the user's history, the item), over the
    features x of these signals:

    - "popularity": how many users have the item.
    - "taste": the score of `WALS`, and the item's cosine to the user's items among its vectors.
    - "together": the score of `ItemKNN`, two hops of it, and the items of the nearest users.
    - "order": how often the item comes soon after the user's latest ones. Needs times.
    - "trend": how many users have had the item lately. Needs times that are a clock.
    - "repeats": how often and how lately the user has had it. Needs repeated pairs.
    - "content": its cosine to the user's items among the features. Needs `item_features`.

    `fit` holds rows out, fits the signals on the others, chooses w for the held-out items to
    rank high, and fits the signals again on every row. `y` is a strength. A pair whose `y` sums
    to 0 or less counts as seen, and as nothing else. An unknown user gets what is trending, or
    without that signal what is popular. An unknown item scores 0.

    Parameters
    ----------
    k : int or "auto", default="auto"
        The length of the vectors of "taste". "auto" is from 64 to 192, by the number of items.
    n_neighbors : int, default=200
        The neighbours kept for each item by "together". "order" keeps half as many again.
    signals : "auto" or list of str, default="auto"
        The signals to use. "auto" is all that the data allows.
    holdout : "auto" or splitter, default="auto"
        The rows to learn the weights on, which should resemble what the lists are for. "auto"
        takes users' last steps if there are times, and otherwise a random eighth. Of a splitter,
        such as ``TimeSplit(1, test_size="14D")``, the last split is used. To test on a random
        split of a log that has times, pass ``PerUserKFold()``.
    time_col : str, int or None, default="time"
        The column of `X` with the times, as dates or numbers. A user's rows of one time are one
        step, such as a basket. None ignores times, as does the default if there is no such column.
    item_features : frame, Series, array, sparse matrix or list of texts, default=None
        What "content" compares. An item that has features needs no interactions.
    item_ids : str or array-like, default=None
        The id of each row of `item_features`, or the column that holds it. By default the index.
    item_transformer : transformer, default=None
        Cloned and fitted on `item_features`, for example a `TfidfVectorizer`.
    user_col, item_col : str or int, default=None
        The id columns of `X`. By default those named "user" and "item", or else the first two.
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

    def __init__(
        self,
        *,
        k: int | Literal["auto"] = "auto",
        n_neighbors: int = 200,
        signals: Literal["auto"] | Sequence[SignalName] = "auto",
        holdout: Literal["auto"] | BaseCrossValidator | BaseShuffleSplit = "auto",
        time_col: Column = "time",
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
        self.item_features = item_features
        self.item_ids = item_ids
        self.item_transformer = item_transformer
        self.user_col = user_col
        self.item_col = item_col
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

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
        return self._by_signal(*self._locate(X, bare=False))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(list(self._mixture.signals), object)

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
        query, rows, items = self._locate(one_pair(user, item))
        known, parts = min(query.users[0], items[0]) >= 0, []
        totals = self._by_signal(query, rows, items)[0]
        for name, total in zip(self._mixture.signals, totals, strict=True):
            shares = np.zeros(len(self.item_ids_))
            if known:
                for sources, values in self._mixture.shares(
                    name, History(self._events.take(query.users), Threads(1)), items[0]
                ):
                    np.add.at(shares, sources, values)
            used = np.flatnonzero(shares)
            named = zip(self.item_ids_[used].tolist(), shares[used].tolist(), strict=True)
            parts += [(name, "item", *part) for part in named]
            parts.append((name, "baseline", None, total - shares.sum()))
        parts.sort(key=lambda part: -part[3])
        frame = pd.DataFrame(parts, None, ["signal", "kind", "source", "contribution"], object)
        return frame.astype({"signal": str, "kind": str, "contribution": float})

    # Fitting.

    def _check_params(self) -> None:
        check_number("k", self.k, minimum=1, maximum=MAX_K, integer=True, also=["auto"])
        check_number("n_neighbors", self.n_neighbors, minimum=1, integer=True)
        names = self.signals
        listed = isinstance(names, list | tuple | set | np.ndarray | pd.Index) and len(names)
        if not (all(name in list(SIGNALS) for name in names) if listed else _is_auto(names)):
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
        learning = 70_000 * min(len(self.user_ids_), MAX_USERS)
        return 8.0 * k * (len(self.user_ids_) + n_items) + neighbors + learning

    def _prepare(self, table: Table, log: Log, purpose: Purpose) -> Log:
        if purpose == "fit":
            self._log = log
        elif table.n_rows and (time_col := self._time_col_in(table)) is not None:
            times = log.times(table, time_col)
            return replace(log, elapsed=elapsed(times, times[:1]))
        return log

    def _rows(self, data: Interactions) -> Rows:
        times = None if self._time_col is None else self._log.times(data.table, self._time_col)
        return self._log.rows(data.user_ids, data.item_ids)._replace(times=times)

    def _fit(self, data: Interactions) -> None:
        threads, rng = data.threads, make_rng(self.random_state)
        events, clock = self._read_events(data)
        history = History(events, threads)
        names = self._choose_signals(history, clock)
        k, w0 = auto_size(history.pairs.pattern)
        settings = Settings(
            k=k if isinstance(self.k, str) else int(self.k),
            w0=w0,
            n_neighbors=int(self.n_neighbors),
            ordered="order" in names,
            features=self._feature_rows("item"),
            seed=int(rng.integers(2**31)),
        )
        holdout = self._hold_out(data, events, clock, rng)
        held_out, name = holdout.train is not events, type(self).__name__
        with tqdm(
            total=len(names) * (1 + held_out) + 1, desc=name, disable=not self.verbose
        ) as bar:
            training = History(holdout.train, threads) if held_out else history
            signals = fit_signals(names, training, settings, bar.update)
            learned = learn(signals, holdout, rng, threads)
            bar.update()
            if held_out:
                # Only the taste starts warm, so the rest need not be in memory twice.
                taste = signals.get("taste")
                del signals, holdout, training
                signals = fit_signals(names, history, settings, bar.update, taste)

        self._mixture = Mixture(signals, learned.weights)
        # A copy, without what the fit has cached.
        self._events = replace(events)
        del self._log
        self.weights_, self.holdout_scores_ = learned.totals, learned.scores

    def _read_events(self, data: Interactions) -> tuple[Events, bool]:
        """The likes, and whether their times compare across users."""
        self._time_col = fitted_time_col(data.table, self._training.columns, self.time_col)
        rows = self._rows(data)
        events = _likes(rows, data)
        check_some_likes(events.pattern)
        predicts_next = _is_auto(self.holdout) and has_last_steps(events)
        self._last_times = last_times(rows) if predicts_next else None
        dated = rows.times is not None and rows.times.dtype.kind == "M"
        return events, bool(np.ptp(events.times)) and (dated or not events.are_positions)

    def _choose_signals(self, history: History, clock: bool) -> list[str]:
        allowed = dict.fromkeys(SIGNALS, True) | {
            "order": history.events.has_order,
            "trend": clock,
            "repeats": history.counts.max() >= 2,
            "content": "item" in self._features,
        }
        if _is_auto(self.signals):
            return [name for name in SIGNALS if allowed[name]]
        for name in self.signals:
            if not allowed[name]:
                raise ValueError(f"signals has {name!r}, which needs {_NEEDS[name]}.")
        return [name for name in SIGNALS if name in self.signals]

    def _hold_out(
        self, data: Interactions, events: Events, clock: bool, rng: np.random.Generator
    ) -> Holdout:
        if not isinstance(self.holdout, str):
            split = last_split(self.holdout, data.table, self._training.columns, self._time_col)
            rows, kept = self._rows(data), self._log.kept
            masks = (np.isin(np.arange(data.table.n_rows), part) for part in split)
            train, test = (_likes(rows.only(m if kept is None else m[kept]), data) for m in masks)
            holdout = Holdout.of(train, test, rng)
            if len(holdout.users) < MIN_USERS:
                warn(
                    f"holdout={self.holdout!r} leaves {len(holdout.users)} users with rows on both "
                    f"sides, and learning the weights takes {MIN_USERS}. The signals get fixed "
                    "weights. Hold out more."
                )
        elif has_last_steps(events):
            holdout = Holdout.last_steps(events, clock, rng)
        else:
            holdout = Holdout.random(events, rng)
        return holdout if len(holdout.users) >= MIN_USERS else Holdout.nothing(events, rng)

    # Scoring.

    def _scorer(self, query: Query) -> _Scorer:
        events, given = self._events, query.given
        if given is not None:
            pattern, times = given.pattern, getattr(given, "times", None)
            rows = Rows(pattern.rows(), pattern.indices, given.totals, None, times)
            events = Events.of(rows, (pattern.n_rows, pattern.n_columns), Threads(1)).likes()
        indptr = events.pattern.indptr
        users = np.where(indptr[query.users + 1] > indptr[query.users], query.users, -1)
        return _Scorer(users, self._fallback()[1], events, self._mixture)

    def _time_col_in(self, table: Table) -> Column:
        return later_time_col(table, self._training.columns, self._time_col)

    def _review_test(self, table: Table, test: Log) -> None:
        if self._last_times is None:
            return
        # A test needs no times, so it cannot fail for want of them.
        with suppress(ValueError):
            if (time_col := self._time_col_in(table)) is not None:
                users = test.users.positions_in(self.user_ids_, "user")
                items = test.items.positions_in(self.item_ids_, "item")
                new = np.flatnonzero((users >= 0) & (items >= 0))
                new = new[self._training.seen.find(users[new], items[new]) < 0]
                mention_earlier_rows(test.times(table, time_col)[new], self._last_times[users[new]])

    def _fallback(self) -> tuple[str, np.ndarray]:
        """The scores for an unknown user, and the signal that they are listed under."""
        signals: dict[str, Any] = self._mixture.signals
        if "trend" in signals:
            return "trend", signals["trend"].log_counts.mean(axis=0)
        if "popularity" in signals:
            return "popularity", signals["popularity"].log_users
        return next(iter(signals)), np.log1p(self._training.popularity)

    def _by_signal(self, query: Any, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        names, users = list(self._mixture.signals), query.users[rows]
        parts, known = np.zeros((len(rows), len(names))), (users >= 0) & (items >= 0)
        for column, name in enumerate(names):
            parts[known, column] = self._predict(
                replace(query, signal=name), rows[known], items[known]
            )
        fallback = query.fallback(rows[~known], items[~known])
        parts[~known, names.index(self._fallback()[0])] = fallback
        return parts

    # Saving.

    def _get_state(self) -> dict[str, Any]:
        own = {"events": self._events.state(), "signals": self._mixture.state()}
        return (
            super()._get_state()
            | own
            | {"time_col": self._time_col, "last_times": self._last_times}
        )

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        shape = len(self.user_ids_), len(self.item_ids_)
        self._time_col, self._last_times = state["time_col"], state["last_times"]
        fits = self._last_times is None or np.shape(self._last_times) == shape[:1]
        state.require(fits, "last_times", "is not one time for each user")
        self._events = Events.from_state(state.part("events"), *shape)
        someone = History(self._events.take(np.array([0])), Threads(1))
        self._mixture = Mixture.from_state(state.part("signals"), list(state["signals"]), someone)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def _likes(rows: Rows, data: Interactions) -> Events:
    shape = len(data.user_ids), len(data.item_ids)
    return Events.of(rows, shape, data.threads).likes()
