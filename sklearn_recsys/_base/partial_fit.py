"""Adding rows, users and items to a fitted model."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.ids import IndexUpdate, locate, union
from .._data.interactions import Batch
from .._data.pairs import Pattern
from .._utils.threads import Threads
from .._utils.typing import FeaturesLike, IdsLike, TableLike
from .mixins import Mixin


class PartialFitMixin(Mixin):
    """Merges the new rows, ids and features into those held. The model's `_update` follows."""

    def partial_fit(
        self,
        X: TableLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        item_features: FeaturesLike | None = None,
        item_ids: IdsLike | None = None,
        user_features: FeaturesLike | None = None,
        user_ids: IdsLike | None = None,
    ) -> Self:
        """Add rows, users and items to those held, and bring the model up to date with them.

        This is for updates between refits. A factor model solves again for the users and items
        that the rows touch, and `HybridRecommender` keeps its learned weights. On an unfitted
        model it is `fit`. If it fails, the model is unchanged. Queries from other threads see the
        model as it was before or after.

        Parameters
        ----------
        X, y, sample_weight
            The new rows only, as in `fit`. `X` may be empty when only features are added.
        item_features, item_ids : default=None
            Features of new items, or new features of known ones, in the form given to the
            constructor. The fitted `item_transformer` is applied to them.
        user_features, user_ids : default=None
            The same for users.

        Returns
        -------
        self
        """
        draft, fitted = copy.copy(self), self.__sklearn_is_fitted__()
        given = {"user": (user_features, user_ids), "item": (item_features, item_ids)}
        first: dict[str, Any] = {}
        for kind, (table, ids) in given.items():
            name = f"{kind}_features"
            if table is None:
                if ids is not None:
                    raise ValueError(f"{kind}_ids is given, but {name} is None. Pass the features.")
                continue
            if not (kind in self._features if fitted else hasattr(self, name)):
                raise ValueError(
                    f"This {type(self).__name__} has no {kind} features, so partial_fit cannot add "
                    f"any. Leave {name} out, or fit a model that has them."
                )
            if not fitted and getattr(self, name) is not None:
                raise ValueError(
                    f"{name} was given to both the constructor and the first partial_fit. "
                    "Pass all of them in one place."
                )
            first |= {name: table} | ({} if ids is None else {f"{kind}_ids": ids})
        if fitted:
            draft._add(X, y, sample_weight, given)
        else:
            draft.set_params(**first).fit(X, y, sample_weight)
            draft.set_params(**{name: getattr(self, name) for name in first})
        self.__dict__ = draft.__dict__
        return self

    @abstractmethod
    def _update(self, batch: Batch) -> None:
        """Follow the new rows. The ids, the features and `_training` already have them.

        It must replace arrays, and not write to them: copies of the model share them.
        """

    def _add(self, X: Any, y: Any, sample_weight: Any, features: dict[str, Any]) -> None:
        earlier, store = self._training, self._training.store
        table, log = self._read(X, y, sample_weight)
        log = self._prepare(table, log, "update")
        users = self._add_ids("user", self.user_ids_, log.users.distinct, *features["user"])
        items = self._add_ids("item", self.item_ids_, log.items.distinct, *features["item"])
        touched_ids, share = users.ids[users.touched], float(log.history_share)
        before = store.take(locate(touched_ids, self.user_ids_, "user"))
        moved = Pattern(before.pattern.indptr, items.old[before.pattern.indices], len(items.ids))
        before = replace(before if share == 1 else before.faded(share), pattern=moved)
        self.user_ids_, self.item_ids_ = users.ids, items.ids
        with Threads(self.n_jobs) as threads:
            after = before.plus(log.block(touched_ids, items.ids, threads))
            gained = after.pairs().pattern.column_counts() - before.pairs().pattern.column_counts()
            self._training = replace(
                earlier.reaching(self._plain_times(table)),
                popularity=items.grow(earlier.popularity) + gained,
                history=store.updated(users, items, after, share),
            )
            self._update(Batch(users, items, before, after, earlier, threads))

    def _add_ids(
        self, kind: str, known: np.ndarray, logged: np.ndarray, table: Any, ids: Any
    ) -> IndexUpdate:
        """Take in the ids of new rows and of new features, and those features."""
        if kind not in self._features:
            return IndexUpdate.of(known, logged, kind)
        old, transformer = self._features[kind], getattr(self, f"{kind}_transformer_", None)
        new = None if table is None else old.read_more(table, ids, transformer)
        update = IndexUpdate.of(known, union(logged, new.ids, kind) if new else logged, kind)
        self._features = self._features | {kind: old.aligned(update.ids, new)}
        return update
