"""What the recommenders with user and item vectors add: neighbours, fold-in, updates, reasons."""

import copy
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import Audience, Recommender, lists_frame
from .._data.ids import encode_argument, locate, union
from .._data.pairs import Pairs, collect
from .._ranking.top_n import SIMILARITIES, Lists, Matrix, Seen, most_similar
from .._utils.params import check_choice, check_flag, check_number
from .._utils.progress import Progress
from .._utils.threads import Threads


@dataclass(frozen=True)
class IndexUpdate:
    """How `partial_fit` changes the users, or the items."""

    size: int
    # Where the earlier ones now are.
    old: np.ndarray
    # Those in the new rows, or with new features.
    touched: np.ndarray

    @classmethod
    def of(
        cls, known: np.ndarray, touched: np.ndarray, kind: str
    ) -> tuple[np.ndarray, "IndexUpdate"]:
        """All the ids, and how they came about."""
        ids = union(known, touched, kind)
        return ids, cls(len(ids), locate(known, ids, kind), locate(touched, ids, kind))

    def grow(self, values: np.ndarray, fill: Any = 0) -> np.ndarray:
        grown = np.full((self.size, *values.shape[1:]), fill, values.dtype)
        grown[self.old] = values
        return grown


class VectorRecommender(TransformerMixin, Recommender):
    max_iter: int | str
    tol: float
    verbose: bool | int
    warm_start: bool

    user_factors_: Matrix
    item_factors_: Matrix

    def transform(self, X: Any) -> Matrix:
        """Turn each row into features: the user's vector, the item's, and the baseline if any.

        Training rows have shaped their own vectors, so their features have seen `y`.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or a list of (user, item) pairs.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out), sparse if the vectors are
        """
        # scikit-learn requires a transformer to refuse an array that has lost a column.
        users, items = self._positions(X, bare=False)
        blocks = [
            _rows_or(matrix, rows, fallback)
            for matrix, rows, fallback in zip(
                self._vectors(), (users, items), self._fallback_vectors(), strict=True
            )
        ]
        if self._has_baseline():
            blocks.append(self._baseline.at(users, items)[:, None])
        if sparse.issparse(blocks[0]):
            return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
        return np.hstack(blocks, dtype=np.float64)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`. `input_features` is ignored."""
        check_is_fitted(self)
        names = [f"{side}_{lane}" for side in ("user", "item") for lane in self._lane_names()]
        return np.array(names + ["baseline"] * self._has_baseline(), object)

    def similar_items(self, items: Any, n: int = 10, *, similarity: str = "cosine") -> pd.DataFrame:
        """List each item's nearest other items.

        Parameters
        ----------
        items : one id, a list of ids, or None for all items
        n : int, default=10
        similarity : {"cosine", "dot", "euclidean"}, default="cosine"
            For "euclidean" the score is the distance, nearest first.

        Returns
        -------
        DataFrame with the columns item, neighbor, score and rank
        """
        check_is_fitted(self)
        return self._neighbors("item", items, self.item_ids_, self.item_factors_, n, similarity)

    def similar_users(self, users: Any, n: int = 10, *, similarity: str = "cosine") -> pd.DataFrame:
        """List each user's nearest other users, as `similar_items` does for items."""
        check_is_fitted(self)
        return self._neighbors("user", users, self.user_ids_, self.user_factors_, n, similarity)

    def recommend_from(
        self,
        X: Any,
        y: Any = None,
        n: int = 10,
        *,
        sample_weight: Any = None,
        items: Any = None,
        exclude: Any = None,
        exclude_seen: bool = True,
        similarity: str | None = None,
    ) -> pd.DataFrame:
        """List the best items for users who are described by these rows alone.

        The model does not change, and what it knows under the same user ids is not used. Rows
        with unknown items are ignored, and a user with no other rows gets the fallback list.
        An empty `X` gives the fallback list once, with None as the user.

        Parameters
        ----------
        X, y, sample_weight
            The users' histories, as in `fit`. Bare (user, item) pairs are accepted too.
        n, items, exclude, exclude_seen, similarity
            As in `recommend`.

        Returns
        -------
        DataFrame with the columns user, item, score and rank
        """
        check_flag("exclude_seen", exclude_seen)
        self._check_structure()
        table, log = self._read(X, y, sample_weight)
        if table.n_rows:
            log = self._observe(table, log, "query")
        ids = log.users.distinct if table.n_rows else np.array([None])
        columns = log.items.positions_in(self.item_ids_, "item")
        kept = columns >= 0
        values, weights = (None if a is None else a[kept] for a in (log.values, log.weights))
        with Threads(self.n_jobs) as threads:
            shape = len(ids), len(self.item_ids_)
            pairs = collect(log.users.codes[kept], columns[kept], values, weights, shape, threads)
            vectors, offsets = self._fold_in(pairs, threads)
            known = (pairs.pattern.row_counts() > 0) & self._informed(vectors)
            seen = Seen.of(pairs.pattern, np.arange(len(ids))) if exclude_seen else None
            audience = Audience(vectors, offsets, known, seen)
            lists = self._rank(audience, n, self._allowed(items, exclude), similarity)
        return lists_frame(("user", "item"), ids, self.item_ids_, lists)

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        item_features: Any = None,
        item_ids: Any = None,
    ) -> Self:
        """Add rows, users and items to those held, and solve again for the ones they touch.

        This is for updates between refits: the other vectors, the penalty and the scale of
        the weights stay as they are. On an unfitted model it is `fit`. If it fails, the model
        is unchanged.

        Parameters
        ----------
        X, y, sample_weight
            The new rows only, as in `fit`. `X` may be empty when only features are added.
        item_features, item_ids : default=None
            Features of new items, or new features of known ones, in the form given to the
            constructor. The fitted `item_transformer` is applied to them.

        Returns
        -------
        self
        """
        draft, fitted = copy.copy(self), self.__sklearn_is_fitted__()
        if item_features is None and item_ids is not None:
            raise ValueError("item_ids is given, but item_features is None. Pass the features.")
        featured = getattr(self, "_features", None) is not None
        if item_features is not None and not (
            featured if fitted else hasattr(self, "item_features")
        ):
            raise ValueError(
                f"This {type(self).__name__} has no item features, so partial_fit cannot add any. "
                "Leave item_features out, or fit a model that has them."
            )
        if fitted:
            draft._add(X, y, sample_weight, item_features, item_ids)
        elif item_features is None:
            draft.fit(X, y, sample_weight)
        elif self.get_params()["item_features"] is None:
            given = {"item_features": item_features, "item_ids": item_ids}
            draft.set_params(**{name: v for name, v in given.items() if v is not None})
            draft.fit(X, y, sample_weight).set_params(
                **{name: getattr(self, name) for name in given}
            )
        else:
            raise ValueError(
                "item_features was given to both the constructor and the first partial_fit. "
                "Pass all of them in one place."
            )
        self.__dict__ = draft.__dict__
        return self

    def explain(self, user: Any, item: Any) -> pd.DataFrame:
        """Split one score into parts that sum to it, before any clipping.

        Parameters
        ----------
        user, item : one id each

        Returns
        -------
        DataFrame with the columns kind, source and contribution, largest contribution first
            `kind` is "item" (one of the user's own items, named in `source`), "feature" (one
            of the item's features), "baseline", or "remainder" (what an inexact solver leaves).
            A pair that gets the fallback is all baseline.
        """
        self._check_structure()
        pair = np.array([[user, item]], object)
        users, items = self._positions(pd.DataFrame(pair, columns=["user", "item"], dtype=object))
        baseline = float(self._baseline.at(users, items)[0])
        parts: list[tuple[str, Any, float]] = []
        if users[0] >= 0 and items[0] >= 0:
            with Threads(self.n_jobs) as threads:
                kind, sources, shares, shift = self._reasons(users[0], items[0], threads)
            parts = [(kind, *part) for part in zip(sources.tolist(), shares.tolist(), strict=True)]
            baseline += shift
            if kind == "item":
                remainder = self._scores(users, items)[0] - baseline - shares.sum()
                parts.append(("remainder", None, remainder))
        parts = sorted([*parts, ("baseline", None, baseline)], key=lambda part: -part[2])
        frame = pd.DataFrame(parts, columns=["kind", "source", "contribution"], dtype=object)
        return frame.astype({"kind": str, "contribution": float})

    # What a model provides.

    @abstractmethod
    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray]:
        """The vectors and baseline offsets of users with these histories."""

    @abstractmethod
    def _update(self, users: IndexUpdate, items: IndexUpdate, threads: Threads) -> None:
        """Make room for new ids and solve for the touched ones. The history is already merged."""

    @abstractmethod
    def _reasons(
        self, user: int, item: int, threads: Threads
    ) -> tuple[str, np.ndarray, np.ndarray, float]:
        """The kind, sources and sizes of a score's parts, and what else belongs to the baseline."""

    def _fallback_vectors(self) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The vectors of an unknown user and an unknown item. None is zero."""
        return None, None

    def _has_baseline(self) -> bool:
        return False

    def _lane_names(self) -> Any:
        return range(self.item_factors_.shape[1])

    def _add_features(self, known: np.ndarray, logged: np.ndarray, table: Any, ids: Any) -> Any:
        """Take in new features. Returns the ids that they describe, and those `logged`."""
        return logged

    # Shared steps.

    def _vectors(self) -> tuple[Matrix, Matrix]:
        return self.user_factors_, self.item_factors_

    def _check_params(self) -> None:
        super()._check_params()
        check_number("max_iter", self.max_iter, minimum=1, integer=True, also=["auto"])
        check_number("tol", self.tol)
        check_flag("warm_start", self.warm_start)

    def _progress(self, auto_max_iter: int, unit: float) -> Progress:
        max_iter = auto_max_iter if isinstance(self.max_iter, str) else self.max_iter
        return Progress(type(self).__name__, max_iter, self.tol, self.verbose, unit)

    def _keep(self, losses: list[float]) -> None:
        self.loss_curve_, self.n_iter_ = np.array(losses), len(losses)

    def _carry_over(self, previous: Self, kind: str, old: np.ndarray, new: np.ndarray) -> None:
        """For a warm start, copy the rows of `old` whose ids are still here into `new`."""
        if old.shape[1] != new.shape[1]:
            raise ValueError(
                "warm_start=True needs vectors of the same length as in the previous fit. "
                "Set warm_start=False to change k or the features."
            )
        rows = locate(getattr(self, f"{kind}_ids_"), getattr(previous, f"{kind}_ids_"), kind)
        new[rows >= 0] = old[rows[rows >= 0]]

    def _nearest(self, queries: Matrix, vectors: Matrix, similarity: str, *options: Any) -> Lists:
        check_choice("similarity", similarity, SIMILARITIES)
        return most_similar(queries, vectors, similarity, *options)

    def _neighbors(
        self, kind: str, asked: Any, ids: np.ndarray, vectors: Matrix, n: int, similarity: str
    ) -> pd.DataFrame:
        queries = ids if asked is None else encode_argument(asked, f"{kind}s").values
        rows = locate(queries, ids, kind)
        if (rows < 0).any():
            raise ValueError(
                f"The {kind} {queries[rows < 0][:1].tolist()[0]!r} is unknown to the model, so it "
                f"has no neighbours. The known ones are in {kind}_ids_."
            )
        itself = Seen(np.arange(len(rows)), np.arange(1, len(rows) + 1), rows)
        with Threads(self.n_jobs) as threads:
            lists = self._nearest(vectors[rows], vectors, similarity, n, None, itself, threads)
        return lists_frame((kind, "neighbor"), queries, ids, lists)

    def _add(self, X: Any, y: Any, sample_weight: Any, item_features: Any, item_ids: Any) -> None:
        self._check_params()
        self._check_structure()
        table, log = self._read(X, y, sample_weight)
        if table.n_rows:
            log = self._observe(table, log, "update")
        held = self._pairs()
        changed = self._add_features(self.item_ids_, log.items.distinct, item_features, item_ids)
        self.user_ids_, users = IndexUpdate.of(self.user_ids_, log.users.distinct, "user")
        self.item_ids_, items = IndexUpdate.of(self.item_ids_, changed, "item")
        earlier = self._popularity == 0 if self._newcomers is None else self._newcomers
        self._newcomers = items.grow(earlier, True)
        with Threads(self.n_jobs) as threads:
            rows = log.users.positions_in(self.user_ids_, "user")
            columns = log.items.positions_in(self.item_ids_, "item")
            added = collect(
                rows, columns, log.values, log.weights, (users.size, items.size), threads
            )
            self._remember(held.merge(users.old, items.old, added))
            self._update(users, items, threads)


def _rows_or(matrix: Matrix, rows: np.ndarray, fallback: np.ndarray | None) -> Matrix:
    """matrix[rows], with `fallback` for row −1."""
    taken = matrix[rows]
    if sparse.issparse(taken):
        return sparse.diags_array((rows >= 0).astype(float), format="csr") @ taken
    taken[rows < 0] = 0 if fallback is None else fallback
    return taken
