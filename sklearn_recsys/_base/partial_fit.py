"""Adding rows, users and items to a fitted model."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._backend.local import LocalLog
from .._data.ids import IndexUpdate, locate, union
from .._data.interactions import Batch
from .._utils.threads import Threads
from .._utils.typing import FeaturesLike, IdsLike, TableLike
from .given_features import GivenFeatures
from .mixins import Mixin
from .turns import taking_turns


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
        that the rows touch, and `HybridRecommender` learns afresh whenever the log has doubled.
        On an unfitted model it is `fit`, except that later batches may bring new event types. If it
        fails, the model is unchanged. Updates from several threads take turns, and a query sees
        the model as it was before or after each.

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
            "user": GivenFeatures(user_features, user_ids),
            "item": GivenFeatures(item_features, item_ids),
        }
        with taking_turns(self), Threads(self.n_jobs) as threads:
            for kind, features in given.items():
                self._check_features(kind, features)
            if self.__sklearn_is_fitted__():
                # The work is done on a copy, which then replaces the model in one step.
                draft = copy.copy(self)
                draft._add(X, y, sample_weight, given, threads)
                self.__dict__ = draft.__dict__
            else:
                time_col = getattr(self, "time_col", None)
                self._fit_from(LocalLog(X, y, sample_weight, time_col, threads), given)
        return self

    @abstractmethod
    def _update(self, batch: Batch) -> None:
        """Learn from the new rows. The ids, the features and `_training` already have them.

        It must replace arrays, and not write to them: copies of the model share them.
        """

    def _check_features(self, kind: str, features: GivenFeatures) -> None:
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

    def _add(
        self,
        X: TableLike,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        given: dict[str, GivenFeatures],
        threads: Threads,
    ) -> None:
        table, log = self._read(X, y, sample_weight)
        log = self._prepare(table, log, "update")
        earlier, store = self._training, self._training.store
        users = self._add_ids("user", self.user_ids_, log.users.distinct, given["user"])
        items = self._add_ids("item", self.item_ids_, log.items.distinct, given["item"])
        touched_ids = users.ids[users.touched]
        # Below 1 under a half-life, where the held rows fade as the new ones move time on.
        share = float(log.kept_share)

        # The touched users' histories, with the items in their new positions.
        before = store.take(locate(touched_ids, self.user_ids_, "user"))
        before = replace(before, pattern=before.pattern.renumbered(items.old, len(items.ids)))
        if share != 1:
            before = before.faded(share)

        self.user_ids_, self.item_ids_ = users.ids, items.ids
        after = before.plus(log.block(touched_ids, items.ids, threads))
        new_users_by_item = after.distinct().column_counts() - before.distinct().column_counts()
        times = table.plain_times(getattr(self, "time_col", None))
        self._training = replace(
            earlier.reaching(times).with_coding(clock=log.clock or earlier.clock),
            popularity=items.grow(earlier.popularity) + new_users_by_item,
            history=store.updated(users, items, after, share),
        )
        self._update(Batch(users, items, before, after, earlier, threads))

    def _add_ids(
        self, kind: str, known: np.ndarray, logged: np.ndarray, given: GivenFeatures
    ) -> IndexUpdate:
        """Merge the batch's ids into the `known` ones, and its features into `_features`."""
        if kind not in self._features:
            return IndexUpdate.of(known, logged, kind)
        held = self._features[kind]
        added, touched = None, logged
        if given.table is not None:
            transformer = getattr(self, f"{kind}_transformer_", None)
            added = held.read_more(given.table, given.ids, transformer)
        if added is not None:
            touched = union(logged, added.ids, kind)
        update = IndexUpdate.of(known, touched, kind)
        self._features = self._features | {kind: held.aligned(update.ids, added)}
        return update
