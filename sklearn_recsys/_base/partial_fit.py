"""Adding rows, users and items to a fitted model."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.ids import IndexUpdate, locate, union
from .._data.interactions import Batch
from .._utils.threads import Threads
from .._utils.typing import FeaturesLike, IdsLike, TableLike
from .mixins import Mixin


class _Features(NamedTuple):
    """The users' or the items' features, as they were passed."""

    table: Any
    ids: Any


class PartialFitMixin(Mixin):
    """Merges the new rows, ids and features into those held, and then calls `_update`."""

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
        model as it was before or after. Only one thread at a time may update it.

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
        given = {
            "user": _Features(user_features, user_ids),
            "item": _Features(item_features, item_ids),
        }
        for kind, features in given.items():
            self._check_features(kind, features)
        # The work is done on a copy, which then replaces the model in one step.
        draft = copy.copy(self)
        if self.__sklearn_is_fitted__():
            draft._add(X, y, sample_weight, given)
        else:
            draft._fit_first(X, y, sample_weight, given)
        self.__dict__ = draft.__dict__
        return self

    @abstractmethod
    def _update(self, batch: Batch) -> None:
        """Learn from the new rows. The ids, the features and `_training` already have them.

        It must replace arrays, and not write to them: copies of the model share them.
        """

    def _check_features(self, kind: str, features: _Features) -> None:
        name, is_fitted = f"{kind}_features", self.__sklearn_is_fitted__()
        if features.table is None:
            if features.ids is not None:
                raise ValueError(f"{kind}_ids is given, but {name} is None. Pass the features.")
            return
        takes_them = kind in self._features if is_fitted else hasattr(self, name)
        if not takes_them:
            raise ValueError(
                f"This {type(self).__name__} has no {kind} features, so partial_fit cannot add "
                f"any. Leave {name} out, or fit a model that has them."
            )
        if not is_fitted and getattr(self, name) is not None:
            raise ValueError(
                f"{name} was given to both the constructor and the first partial_fit. "
                "Pass all of them in one place."
            )

    def _fit_first(self, X: Any, y: Any, sample_weight: Any, given: dict[str, _Features]) -> None:
        """`fit` reads features from the parameters, so these stand there while it runs."""
        params: dict[str, Any] = {}
        for kind, features in given.items():
            params |= {f"{kind}_features": features.table, f"{kind}_ids": features.ids}
        params = {name: value for name, value in params.items() if value is not None}
        original = {name: getattr(self, name) for name in params}
        self.set_params(**params)
        self.fit(X, y, sample_weight)
        self.set_params(**original)

    def _add(self, X: Any, y: Any, sample_weight: Any, given: dict[str, _Features]) -> None:
        earlier, store = self._training, self._training.store
        table, log = self._read(X, y, sample_weight)
        log = self._prepare(table, log, "update")
        users = self._add_ids("user", self.user_ids_, log.users.distinct, given["user"])
        items = self._add_ids("item", self.item_ids_, log.items.distinct, given["item"])
        touched_ids = users.ids[users.touched]
        # Below 1 under a half-life, where the held rows fade as the new ones move time on.
        share = float(log.history_share)

        # The touched users' histories, with the items in their new positions.
        before = store.take(locate(touched_ids, self.user_ids_, "user"))
        before = replace(before, pattern=before.pattern.renumbered(items.old, len(items.ids)))
        if share != 1:
            before = before.faded(share)

        self.user_ids_, self.item_ids_ = users.ids, items.ids
        with Threads(self.n_jobs) as threads:
            after = before.plus(log.block(touched_ids, items.ids, threads))
            new_users_by_item = after.distinct().column_counts() - before.distinct().column_counts()
            self._training = replace(
                earlier.reaching(self._plain_times(table)),
                popularity=items.grow(earlier.popularity) + new_users_by_item,
                history=store.updated(users, items, after, share),
            )
            self._update(Batch(users, items, before, after, earlier, threads))

    def _add_ids(
        self, kind: str, known: np.ndarray, logged: np.ndarray, given: _Features
    ) -> IndexUpdate:
        """Merge the batch's ids into the `known` ones, and its features into `_features`."""
        if kind not in self._features:
            return IndexUpdate.of(known, logged, kind)
        held = self._features[kind]
        added, touched = None, logged
        if given.table is not None:
            transformer = getattr(self, f"{kind}_transformer_", None)
            added = held.read_more(given.table, given.ids, transformer)
            touched = union(logged, added.ids, kind)
        update = IndexUpdate.of(known, touched, kind)
        self._features = self._features | {kind: held.aligned(update.ids, added)}
        return update
