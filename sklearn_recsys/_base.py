"""What every recommender shares: reading the log, predicting, and top-N lists."""

import copy
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._data.ids import encode_argument, locate
from ._data.log import Log, read_log
from ._data.pairs import Pairs, collect
from ._data.table import Layout, Table
from ._models.offsets import Baseline
from ._ranking.top_n import Lists, Matrix, Seen, pair_dots, top_n
from ._utils.params import check_flag, check_memory
from ._utils.threads import Threads
from ._utils.typing import Column

_STRUCTURE = ["k", "loss", "normalization"]


@dataclass(frozen=True)
class Audience:
    """The users to rank items for."""

    vectors: Matrix
    offsets: np.ndarray
    # False for a user who gets the fallback.
    known: np.ndarray
    seen: Seen | None


class Recommender(BaseEstimator, metaclass=ABCMeta):
    """A model of the form baseline + user vector · item vector, over raw ids.

    Fitting works on a shallow copy, which replaces the model once it is complete. So a failed
    or interrupted call changes nothing, provided that no fitted array is written in place.
    """

    user_col: Column
    item_col: Column
    n_jobs: int | None

    user_ids_: np.ndarray
    item_ids_: np.ndarray
    _layout: Layout
    _baseline: Baseline
    # The training pairs, or None for a model that was fitted on a cluster.
    _history: Pairs | None
    # The number of users that each item has.
    _popularity: np.ndarray
    # After a partial_fit, which items had no interactions in fit.
    _newcomers: np.ndarray | None
    # The parameters that give the fitted arrays their meaning, as they were in fit.
    _structure: dict[str, Any]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_baseline")

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a log of interactions.

        Parameters
        ----------
        X : pandas or polars frame, array, or list of pairs
            One interaction a row, with raw user and item ids. Other columns are ignored.
        y : array-like of shape (n_rows,), default=None
            The rating or strength of each row. The ranking models take None as all ones.
        sample_weight : array-like of shape (n_rows,), default=None
            A weight of 2 is the same as the row twice. Rows of weight 0 are dropped.

        Returns
        -------
        self
        """
        draft, previous = self._draft()
        table = Table(X)
        draft._set_layout(Layout.of(table, self.user_col, self.item_col))
        if not table.n_rows:
            raise ValueError("X has 0 rows, and a model needs at least 1 interaction to fit.")
        with Threads(self.n_jobs) as threads:
            columns = draft._layout.user, draft._layout.item
            log = draft._observe(table, read_log(table, columns, y, sample_weight, threads), "fit")
            draft.user_ids_ = log.users.distinct
            draft.item_ids_ = draft._catalogue(log.items.distinct)
            shape = len(draft.user_ids_), len(draft.item_ids_)
            check_memory(
                50 * table.n_rows + draft._bytes_per_id() * sum(shape),
                f"A fit of {table.n_rows:,} rows, {shape[0]:,} users and {shape[1]:,} items",
                "Lower k, or fit on fewer rows.",
            )
            users, items = log.users.codes, log.items.codes
            if shape[1] > len(log.items.distinct):
                items = log.items.positions_in(draft.item_ids_, "item")
            pairs = collect(users, items, log.values, log.weights, shape, threads)
            del log, users, items
            draft._remember(pairs)
            draft._fit(pairs, previous, threads)
        self.__dict__ = draft.__dict__
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Score each row's user and item. An unknown id gets the model's fallback, never NaN.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or bare (user, item) pairs.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._scores(*self._positions(X))

    def recommend(
        self,
        users: Any = None,
        n: int = 10,
        *,
        items: Any = None,
        exclude: Any = None,
        exclude_seen: bool = True,
        similarity: str | None = None,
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
        exclude_seen : bool, default=True
            Leave out each user's training items.
        similarity : {"dot", "cosine", "euclidean"}, default=None
            Rank by this measure between the user's and the item's vectors instead of by the
            prediction. For "euclidean" the score is the distance, nearest first.

        Returns
        -------
        DataFrame with the columns user, item, score and rank
            Ranks start at 1. Of tied items, the one with the lower id comes first.
        """
        check_is_fitted(self)
        check_flag("exclude_seen", exclude_seen)
        if users is None:
            ids, rows = self.user_ids_, np.arange(len(self.user_ids_))
        else:
            asked = encode_argument(users, "users")
            ids, rows = asked.values, asked.positions_in(self.user_ids_, "user")
        audience = self._audience(rows, exclude_seen)
        lists = self._rank(audience, n, self._allowed(items, exclude), similarity)
        return lists_frame(("user", "item"), ids, self.item_ids_, lists)

    # What a model provides.

    @abstractmethod
    def _fit(self, pairs: Pairs, previous: Self | None, threads: Threads) -> None:
        """Set the vectors and `_baseline`. `previous` is the model to start warm from."""

    @abstractmethod
    def _vectors(self) -> tuple[Matrix, Matrix]:
        """The users' and the items' vectors."""

    def _check_params(self) -> None:
        """Refuse bad hyperparameters."""

    def _observe(self, table: Table, log: Log, purpose: str) -> Log:
        """Check or adjust rows to learn from. `purpose` is "fit", "update" or "query"."""
        return log

    def _catalogue(self, logged: np.ndarray) -> np.ndarray:
        """The ids of all the items that can be recommended, given those in the log."""
        return logged

    def _bytes_per_id(self) -> float:
        return 0

    def _informed(self, vectors: Matrix) -> np.ndarray:
        """Which user vectors say anything. The others take the fallback."""
        return np.ones(vectors.shape[0], bool)

    def _nearest(self, queries: Matrix, vectors: Matrix, similarity: str, *options: Any) -> Lists:
        """`most_similar`, for a model that has vectors."""
        raise ValueError(f"{type(self).__name__} has no vectors; leave similarity as None.")

    # Shared steps.

    def _draft(self) -> tuple[Self, Self | None]:
        """A checked copy to fit, without public fitted attributes, and the model to start from."""
        self._check_params()
        draft = copy.copy(self)
        for name in [name for name in vars(draft) if name.endswith("_") and name[0] != "_"]:
            delattr(draft, name)
        draft._newcomers = None
        draft._structure = {name: getattr(self, name) for name in _STRUCTURE if hasattr(self, name)}
        warm = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        return draft, self if warm else None

    def _check_structure(self) -> None:
        """Before solving for rows: `set_params` may have come since `fit`."""
        check_is_fitted(self)
        for name, fitted in self._structure.items():
            if getattr(self, name) != fitted:
                raise ValueError(
                    f"{name} is {getattr(self, name)!r}, but was {fitted!r} in fit. "
                    "Set it back, or fit again."
                )

    def _set_layout(self, layout: Layout) -> None:
        self._layout = layout
        self.n_features_in_ = layout.n_columns
        if layout.names and all(isinstance(name, str) for name in layout.names):
            self.feature_names_in_ = np.array(layout.names, object)

    def _remember(self, pairs: Pairs) -> None:
        self._history = pairs
        self._popularity = pairs.pattern.column_counts()

    def _pairs(self) -> Pairs:
        if self._history is None:
            raise ValueError(
                "This call needs the users' histories, which a model fitted on a cluster does not "
                "hold. For lists, use recommend_from with a user's rows, or "
                "sklearn_recsys.distributed.recommend. recommend and ranking_scorer also work "
                "with exclude_seen=False. To add rows, fit again with warm_start=True."
            )
        return self._history

    def _read(
        self, X: Any, y: Any = None, sample_weight: Any = None, bare: bool = True
    ) -> tuple[Table, Log]:
        check_is_fitted(self)
        table = Table(X)
        columns = self._layout.id_columns(table, type(self).__name__, bare)
        with Threads(self.n_jobs) as threads:
            return table, read_log(table, columns, y, sample_weight, threads)

    def _positions(self, X: Any, bare: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Each row's user and item, with −1 for those that take the fallback."""
        _, log = self._read(X, bare=bare)
        users = self._or_fallback(log.users.distinct)[log.users.codes]
        return users, log.items.positions_in(self.item_ids_, "item")

    def _or_fallback(self, users: np.ndarray) -> np.ndarray:
        rows = locate(users, self.user_ids_, "user")
        return np.where(self._informed(self._vectors()[0][rows]), rows, np.int32(-1))

    def _scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = self._baseline.at(users, items)
        known = (users >= 0) & (items >= 0)
        left, right = self._vectors()
        scores[known] += pair_dots(left, users[known], right, items[known])
        return scores

    def _audience(self, rows: np.ndarray, exclude_seen: bool) -> Audience:
        vectors = self._vectors()[0][rows]
        seen = Seen.of(self._pairs().pattern, rows) if exclude_seen else None
        known = (rows >= 0) & self._informed(vectors)
        return Audience(vectors, self._baseline.user[rows], known, seen)

    def _allowed(self, items: Any, exclude: Any) -> np.ndarray | None:
        if items is None and exclude is None:
            return None
        allowed = np.full(len(self.item_ids_), items is None)
        for name, ids in [("items", items), ("exclude", exclude)]:
            if ids is not None:
                rows = locate(encode_argument(ids, name).distinct, self.item_ids_, "item")
                allowed[rows[rows >= 0]] = name == "items"
        return np.flatnonzero(allowed)

    def _rank(
        self, audience: Audience, n: int, allowed: np.ndarray | None, similarity: str | None = None
    ) -> Lists:
        known, seen, baseline = audience.known, audience.seen, self._baseline
        right = self._vectors()[1]
        with Threads(self.n_jobs) as threads:
            vectors = audience.vectors if known.all() else audience.vectors[known]
            options = n, allowed, seen and seen[known], threads
            if similarity is None:
                lists = top_n(vectors, right, baseline.item, *options)
                lists.scores[:] += audience.offsets[known, None]
            else:
                lists = self._nearest(vectors, right, similarity, *options)
            if known.all():
                return lists
            blank, nothing = np.empty(((~known).sum(), 0)), np.empty((right.shape[0], 0))
            rest = top_n(
                blank, nothing, baseline.new_user, n, allowed, seen and seen[~known], threads
            )
        order = np.argsort(np.argsort(~known, kind="stable"))
        return Lists(
            np.vstack([lists.items, rest.items])[order],
            np.vstack([lists.scores, rest.scores])[order],
        )


def lists_frame(
    names: tuple[str, str], queries: np.ndarray, ids: np.ndarray, lists: Lists
) -> pd.DataFrame:
    filled = lists.items >= 0
    rows, places = np.nonzero(filled)
    columns = {
        names[0]: queries[rows],
        names[1]: ids[lists.items[filled]],
        "score": lists.scores[filled],
        "rank": places + 1,
    }
    return pd.DataFrame(columns, copy=False)
