"""Recommenders whose score is offsets + user vector · item vector."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import TransformerMixin, is_regressor
from sklearn.utils.validation import check_is_fitted

from .._base import (
    BaseRecommender,
    ExplainListsMixin,
    ForgetMixin,
    PartialFitMixin,
    Query,
    on_snapshot,
)
from .._base.explanation import Explanation, one_pair
from .._data.erasure import Erasure
from .._data.ids import locate
from .._data.interactions import Batch, TrainingLog
from .._data.log import Log
from .._data.pairs import Pairs
from .._lists.mutual import neighbors
from .._lists.rules import Rules, neighbor_queries
from .._lists.top_n import Lists
from .._lists.vectors import SIMILARITIES, row_norms
from .._utils.params import check_choice, check_flag, check_number
from .._utils.progress import Progress
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import Id, IdsLike, Matrix, Similarity, TableLike
from .contributions import Contributions, Explained
from .cross_fit import cross_fitted
from .offsets import Offsets
from .scorer import VectorScorer


class FactorRecommender(
    TransformerMixin, PartialFitMixin, ForgetMixin, ExplainListsMixin, BaseRecommender
):
    """A model's `_fit` sets the factors and `_offsets`. It also provides the hooks below."""

    max_iter: int | Literal["auto"]
    tol: float
    verbose: bool | int
    warm_start: bool

    user_factors_: Matrix
    item_factors_: Matrix
    _offsets: Offsets
    # The lengths of the item vectors, with which a search skips most of them.
    _item_norms: np.ndarray | None
    # The parameters that give the fitted arrays their meaning, and their values in fit.
    _STRUCTURAL: ClassVar[tuple[str, ...]] = ("k",)
    _structure: dict[str, Any]
    # Whether a user whose vector is zero takes the fallback.
    _ZERO_IS_UNKNOWN: ClassVar[bool] = False
    # The names of a vector's entries, if they have any.
    _vector_names: np.ndarray | None = None
    # Why similarities between these vectors mean nothing, if so.
    _similarity_error: str | None = None
    # After a partial_fit, which users and items had no interactions in fit.
    _new_users: np.ndarray | None
    _new_items: np.ndarray | None

    @on_snapshot
    def transform(self, X: TableLike) -> Matrix:
        """Turn each row into features: the user's vector, the item's, and the offset if any.

        The vectors were fitted to the training rows, so the features of those rows leak `y`.
        For those, a rating model has `fit_transform`.

        Parameters
        ----------
        X : frame, array or list
            Rows laid out as in `fit`, or a list of (user, item) pairs.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out), sparse if the vectors are
        """
        # scikit-learn requires a transformer to refuse an array that has lost a column.
        return self._features_of(self._read(X, bare=False)[1])

    def fit_transform(
        self, X: TableLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Matrix:
        """Fit, and turn the same rows into features for the next step of a Pipeline.

        A rating model cross-fits, as `TargetEncoder` does: each fifth of the pairs gets its
        features from a fit on the others, turned to the basis of the fit on all. So they do not
        leak `y`, and differ from those of `transform`. That takes six fits. Under 50 pairs, and
        for a ranking model, this is `fit` and then `transform`.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out), sparse if the vectors are
        """
        self.fit(X, y, sample_weight)
        if is_regressor(self):
            return cross_fitted(self, X, y, sample_weight)
        return self._features_of(self._read(X)[1])

    def _features_of(self, log: Log, rotation: np.ndarray | None = None) -> Matrix:
        scorer = self._scorer(Query(locate(log.users.distinct, self.user_ids_, "user")))
        users, offsets = scorer.users[log.users.codes], self._offsets
        items = log.items.positions_in(self.item_ids_, "item")
        blocks = [
            _rows_or(self.user_factors_, users, offsets.new_user_vector),
            _rows_or(self.item_factors_, items, offsets.new_item_vector),
        ]
        if rotation is not None:
            blocks = [block @ rotation for block in blocks]
        if offsets.is_baseline:
            blocks.append(offsets.at(users, items)[:, None])
        return _side_by_side(blocks, np.float64)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`. `input_features` is ignored."""
        check_is_fitted(self)
        k, named = self.item_factors_.shape[1], self._vector_names
        entries = range(k) if named is None else named
        names = [f"{side}_{entry}" for side in ("user", "item") for entry in entries]
        return np.array(names + ["baseline"] * self._offsets.is_baseline, object)

    @on_snapshot
    def similar_items(
        self,
        items: IdsLike | None,
        n: int = 10,
        *,
        similarity: Similarity = "cosine",
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
        rules: Rules | None = None,
    ) -> pd.DataFrame:
        """List each item's nearest other items.

        Parameters
        ----------
        items : one id, a list of ids, or None for all items
        n : int, default=10
        similarity : {"cosine", "dot", "euclidean"}, default="cosine"
            For "euclidean" the score is the distance, nearest first.
        among : list of item ids, default=None
            List only these. Those that the model does not know are left out.
        exclude : list of item ids, default=None
            Never list these.
        rules : Rules, default=None
            Filters, caps, quotas and boosts. The other arguments apply too.

        Returns
        -------
        DataFrame with the columns item, neighbor, score and rank
        """
        return self._neighbors("item", items, n, similarity, among, exclude, rules)

    @on_snapshot
    def similar_users(
        self,
        users: IdsLike | None,
        n: int = 10,
        *,
        similarity: Similarity = "cosine",
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
    ) -> pd.DataFrame:
        """List each user's nearest other users, as `similar_items` does for items."""
        return self._neighbors("user", users, n, similarity, among, exclude)

    @on_snapshot
    def export_vectors(self) -> tuple[Matrix, Matrix]:
        """Return vectors whose dot product is the unclipped score, to serve from another system.

        A rating model's have two more entries, for the biases: (U, b_u, 1) and (V, 1, b_i).

        Returns
        -------
        users, items : float32 arrays, sparse if the factors are
            New arrays, in the order of `user_ids_` and `item_ids_`.
        """
        check_is_fitted(self)
        everyone = self._scorer(Query(np.arange(len(self.user_ids_))))
        users, items, offsets = [everyone.scoring_vectors()], [self.item_factors_], self._offsets
        if is_regressor(self):
            users.append(np.column_stack([offsets.user, np.ones_like(offsets.user)]))
            items.append(np.column_stack([np.ones_like(offsets.item), offsets.item]))
        return _side_by_side(users, np.float32), _side_by_side(items, np.float32)

    @on_snapshot
    def explain(self, user: Id, item: Id) -> pd.DataFrame:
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
        scorer, rows, items = self._locate(one_pair(user, item))
        baseline = float(self._offsets.at(scorer.users, items)[0])
        if min(scorer.users[0], items[0]) < 0:
            return Explanation("item", items[:0], items[:0]).frame(baseline)
        assert isinstance(scorer, VectorScorer)
        parts = self._parts(scorer, items[0])
        # The contributions come from an exact solve, which the stored vector only approaches.
        score = self._predict(scorer, rows, items)[0] if parts.kind == "item" else None
        return parts.frame(baseline, score)

    def _parts(self, scorer: VectorScorer, item: int) -> Explanation:
        """The parts of a known item's score, for a scorer's only user."""
        with Threads(self.n_jobs) as threads:
            contributions = scorer.contributions(np.zeros(1, int), threads)
            return Explanation(
                "item", self.item_ids_[contributions.own.indices], *contributions.of_one(item)
            )

    # What a model provides.

    @abstractmethod
    def _fold_in(self, pairs: Pairs, threads: Threads) -> tuple[Matrix, np.ndarray]:
        """The vectors and offsets of users with these histories."""

    @abstractmethod
    def _explain(self, users: Explained, threads: Threads) -> Contributions:
        """How these users' scores are split among their own items."""

    @abstractmethod
    def _solve_batch(self, batch: Batch) -> None:
        """Make room for new ids, and solve for the touched ones."""

    @abstractmethod
    def _erase_rest(self, erasure: Erasure) -> None:
        """Drop what it holds of the forgotten beside the factors and `_offsets`."""

    # Scoring.

    def _scorer(self, query: Query) -> VectorScorer:
        if query.similarity is not None:
            self._check_similarity(query.similarity)
        if query.given is None:
            vectors, offsets = self.user_factors_[query.users], self._offsets.user[query.users]
        else:
            self._check_structure()
            with Threads(self.n_jobs) as threads:
                vectors, offsets = self._fold_in(query.given, threads)

        def contributions(rows: np.ndarray, threads: Threads) -> Contributions:
            self._check_structure()
            positions = query.users[rows] if query.given is None else None
            history = self._histories(query).take(query.users[rows])
            return self._explain(
                Explained(history, positions, vectors[rows], offsets[rows]), threads
            )

        has_signal = vectors.any(axis=1) if self._ZERO_IS_UNKNOWN else True
        return VectorScorer(
            users=np.where(has_signal, query.users, -1),
            popularity=self._offsets.new_user,
            vectors=vectors,
            user_offsets=offsets,
            item_vectors=self.item_factors_,
            item_norms=self._norms(),
            offsets=self._offsets,
            similarity=query.similarity,
            contributions=contributions,
        )

    @property
    def _scores_from_history(self) -> bool:
        return False

    def _check_similarity(self, similarity: str) -> None:
        check_choice("similarity", similarity, SIMILARITIES)
        if self._similarity_error:
            raise ValueError(self._similarity_error)

    def _neighbors(
        self,
        kind: str,
        asked: IdsLike | None,
        n: int,
        similarity: str,
        among: IdsLike | None,
        exclude: IdsLike | None,
        rules: Rules | None = None,
    ) -> pd.DataFrame:
        check_is_fitted(self)
        ids, vectors = getattr(self, f"{kind}_ids_"), getattr(self, f"{kind}_factors_")
        queries, rows, keep = neighbor_queries(kind, asked, ids, among, exclude, rules)
        self._check_similarity(similarity)
        norms = self._norms() if kind == "item" else None
        with Threads(self.n_jobs) as threads:
            lists = neighbors(vectors, rows, similarity, n, keep, threads, norms)
        if similarity == "euclidean":
            lists = Lists(lists.items, -lists.scores)
        return lists.frame(queries, ids, (kind, "neighbor"))

    def _norms(self) -> np.ndarray:
        return row_norms(self.item_factors_) if self._item_norms is None else self._item_norms

    def __setattr__(self, name: str, value: object) -> None:
        # A search that trusted the old lengths would skip items that now belong in a list.
        if name == "item_factors_":
            self._item_norms = None
        super().__setattr__(name, value)

    # Fitting and storing.

    def _check_params(self) -> None:
        check_number("max_iter", self.max_iter, minimum=1, integer=True, also=["auto"])
        check_number("tol", self.tol)
        check_flag("warm_start", self.warm_start)

    @contextmanager
    def _refitting(self) -> Iterator[tuple[Self, Self | None]]:
        with super()._refitting() as (draft, previous):
            draft._structure = {name: getattr(self, name) for name in self._STRUCTURAL}
            draft._new_users = draft._new_items = None
            yield draft, previous
            draft._item_norms = row_norms(draft.item_factors_)

    def _check_structure(self) -> None:
        """Before solving for rows: `set_params` may have come since `fit`."""
        check_is_fitted(self)
        for name, fitted in self._structure.items():
            if getattr(self, name) != fitted:
                raise ValueError(
                    f"{name} is {getattr(self, name)!r}, but was {fitted!r} in fit. "
                    "Set it back, or fit again."
                )

    @contextmanager
    def _progress(self, auto_max_iter: int, unit: float = 1.0) -> Iterator[Progress]:
        """For a solver that works on targets divided by `unit`. Sets the loss curve at the end."""
        max_iter = auto_max_iter if isinstance(self.max_iter, str) else self.max_iter
        with Progress(type(self).__name__, max_iter, self.tol, self.verbose, unit**2) as progress:
            yield progress
        self.loss_curve_, self.n_iter_ = np.array(progress.losses), len(progress.losses)

    def _update(self, batch: Batch) -> None:
        self._check_structure()
        self._new_users = batch.users.grow(self._is_new("user", batch.earlier), True)
        self._new_items = batch.items.grow(self._is_new("item", batch.earlier), True)
        self._solve_batch(batch)
        self._item_norms = row_norms(self.item_factors_)

    def _forget(self, erasure: Erasure) -> None:
        users, items = np.flatnonzero(erasure.users), np.flatnonzero(erasure.items)
        self.user_factors_, self.item_factors_ = (
            self.user_factors_[users],
            self.item_factors_[items],
        )
        self._offsets = self._offsets.take(users, items)
        if self._new_users is not None:
            self._new_users = self._new_users[users]
        if self._new_items is not None:
            self._new_items = self._new_items[items]
        self._erase_rest(erasure)
        self._item_norms = row_norms(self.item_factors_)

    def _is_new(self, kind: str, training: TrainingLog | None = None) -> np.ndarray:
        """Which users, or items, had no interactions in fit."""
        new = self._new_users if kind == "user" else self._new_items
        if new is not None:
            return new
        training = training or self._training
        return (training.store.row_counts() if kind == "user" else training.popularity) == 0

    def _get_state(self) -> dict[str, Any]:
        self._check_structure()
        new = {"new_users": self._new_users, "new_items": self._new_items}
        return super()._get_state() | new | {"offsets": self._offsets.state()}

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        self._structure = {name: getattr(self, name) for name in self._STRUCTURAL}
        n_users, n_items, k = len(self.user_ids_), len(self.item_ids_), self._structure.get("k")
        items = state.array("item_factors_", n_items, k, csr=k is None)
        users = state.array("user_factors_", n_users, items.shape[1], csr=k is None)
        state.require(
            type(users) is type(items), "user_factors_", "is not stored as the items' are"
        )
        self._offsets = Offsets.from_state(state.part("offsets"), n_users, *items.shape)
        self._item_norms = row_norms(items)
        self._new_users, self._new_items = (
            None if state[name] is None else state.array(name, size, dtypes=[np.bool_])
            for name, size in [("new_users", n_users), ("new_items", n_items)]
        )


def _side_by_side(blocks: list[Matrix], dtype: type) -> Matrix:
    if sparse.issparse(blocks[0]):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr", dtype)
    return np.hstack(blocks, dtype=dtype)


def _rows_or(matrix: Matrix, rows: np.ndarray, fallback: np.ndarray | None) -> Matrix:
    """matrix[rows], with `fallback` for row −1."""
    taken = matrix[rows]
    if sparse.issparse(taken):
        return sparse.diags_array((rows >= 0).astype(float), format="csr") @ taken
    taken[rows < 0] = 0 if fallback is None else fallback
    return taken
