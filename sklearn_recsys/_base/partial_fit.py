"""Adding rows, users and items to a fitted model."""

import copy
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.ids import IndexUpdate, union
from .._data.interactions import TrainingLog
from .._utils.state import State
from .._utils.threads import Threads
from .._utils.typing import FeaturesLike, IdsLike, TableLike
from .mixins import Mixin


class PartialFitMixin(Mixin):
    """Merges the new rows, ids and features into those held. The model's `_update` then solves."""

    # After a partial_fit, which users and items had no interactions in fit.
    _new_users: np.ndarray | None
    _new_items: np.ndarray | None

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
    def _update(self, users: IndexUpdate, items: IndexUpdate, threads: Threads) -> None:
        """Make room for new ids and solve for the touched ones. The history is already merged."""

    @abstractmethod
    def _check_structure(self) -> None:
        """Refuse parameters that no longer suit the fitted arrays."""

    def _add(self, X: Any, y: Any, sample_weight: Any, features: dict[str, Any]) -> None:
        self._check_structure()
        table, log = self._read(X, y, sample_weight)
        if table.n_rows:
            log = self._prepare(table, log, "update")
        held = self._training
        users = self._add_ids("user", self.user_ids_, log.users.distinct, *features["user"])
        items = self._add_ids("item", self.item_ids_, log.items.distinct, *features["item"])
        self._new_users = users.grow(self._is_new("user"), True)
        self._new_items = items.grow(self._is_new("item"), True)
        self.user_ids_, self.item_ids_ = users.ids, items.ids
        with Threads(self.n_jobs) as threads:
            merged = held.pairs.merge(
                users.old, items.old, log.pairs(users.ids, items.ids, threads)
            )
            self._training = TrainingLog.of(held.columns, merged, threads)
            self._update(users, items, threads)

    def _is_new(self, kind: str) -> np.ndarray:
        """Which users, or items, had no interactions in fit."""
        if (new := self._new_users if kind == "user" else self._new_items) is not None:
            return new
        held = self._training
        return (held.pairs.pattern.row_counts() if kind == "user" else held.popularity) == 0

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

    def _set_training(self, training: TrainingLog) -> None:
        super()._set_training(training)
        self._new_users = self._new_items = None

    def _get_state(self) -> dict[str, Any]:
        new = {"new_users": self._new_users, "new_items": self._new_items}
        return super()._get_state() | new

    def _set_state(self, state: State) -> None:
        super()._set_state(state)
        n_users, n_items = len(self.user_ids_), len(self.item_ids_)
        self._new_users, self._new_items = (
            None if state[name] is None else state.array(name, size, dtypes=[np.bool_])
            for name, size in [("new_users", n_users), ("new_items", n_items)]
        )
