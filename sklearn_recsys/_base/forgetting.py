"""Removing users and items from a fitted model."""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data.erasure import Erasure, erased
from .._data.features import feature_params
from .._data.id_arguments import read_ids
from .._data.ids import locate
from .._utils.threads import Threads
from .._utils.typing import IdsLike
from .erased_features import split_table, without_traces
from .mixins import Mixin
from .turns import taking_turns


class ForgetMixin(Mixin):
    """Removes the ids, their rows and their features from those held, and then calls `_forget`."""

    def forget(self, users: IdsLike | None = None, items: IdsLike | None = None) -> Self:
        """Remove users and items, with their rows and features, without fitting again.

        They are then unknown, and may come back as new ones. A user or an item that loses its
        last row goes too, unless the model has features of that kind. The parameters
        `user_features`, `user_ids`, `item_features` and `item_ids` become copies without them.
        What the model learned from their rows about others stays until the next `fit`.

        If it fails, the model is unchanged. It takes turns with `partial_fit`, and a query sees
        the model as it was before or after.

        Parameters
        ----------
        users, items : one id or a list of ids, default=None
            Those that the model does not know are ignored. None is nobody.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        with taking_turns(self), Threads(self.n_jobs) as threads:
            # The work is done on a copy, which then replaces the model in one step.
            draft = copy.copy(self)
            stay = draft._without("user", users), draft._without("item", items)
            if not all(mask.all() for mask in stay):
                draft._erase(*stay, threads)
            self.__dict__ = draft.__dict__
        return self

    @abstractmethod
    def _forget(self, erasure: Erasure) -> None:
        """Drop what is held of these ids. The ids, the features and `_training` already lack them.

        It must replace arrays, and not write to them: copies of the model share them.
        """

    def _without(self, kind: str, given: IdsLike | None) -> np.ndarray:
        """Take these ids out of the parameters, and return which of the model's ids stay."""
        known = getattr(self, f"{kind}_ids_")
        stays = np.ones(len(known), bool)
        if given is not None:
            ids = read_ids(given, f"{kind}s", kind, known).distinct
            places = locate(ids, known, kind, f"{kind}s")
            stays[places[places >= 0]] = False
            if len(ids):
                self._erase_from_parameters(kind, ids)
        return stays

    def _erase_from_parameters(self, kind: str, gone: np.ndarray) -> None:
        table_name, ids_name, _ = feature_params(kind)
        table, ids = getattr(self, table_name, None), getattr(self, ids_name, None)
        if table is None and (ids is None or isinstance(ids, str)):
            return
        split = split_table(kind, table, ids, gone)
        self.__dict__ |= {table_name: split.table, ids_name: split.ids}
        transformer = getattr(self, f"{kind}_transformer_", None)
        if transformer is not None and split.inputs is not None:
            features = self._features[kind]
            transformer, names = without_traces(transformer, *split.inputs, features.names)
            setattr(self, f"{kind}_transformer_", transformer)
            self._features = self._features | {kind: replace(features, names=names)}

    def _erase(self, users: np.ndarray, items: np.ndarray, threads: Threads) -> None:
        self._training, erasure = erased(self._training, users, items, set(self._features), threads)
        stay = {"user": erasure.users, "item": erasure.items}
        self.user_ids_, self.item_ids_ = self.user_ids_[stay["user"]], self.item_ids_[stay["item"]]
        self._features = {
            kind: replace(
                held,
                ids=getattr(self, f"{kind}_ids_"),
                matrix=held.matrix if stay[kind].all() else held.matrix[np.flatnonzero(stay[kind])],
            )
            for kind, held in self._features.items()
        }
        self._forget(erasure)
