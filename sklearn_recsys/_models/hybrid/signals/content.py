"""What has features like those of the user's items."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ...._kernels.vector import MAX_K, as_rows
from ...._utils.lazy import lazy
from ...._utils.state import State
from ...._utils.typing import Matrix
from ..score.terms import ALL, LONG, Cosine, Path, Space, Term
from ..training import Change, Removal, Saved, Survey, Training
from .base import Params, Signal


@dataclass(frozen=True)
class Content(Signal):
    words = "like their items"
    needs = "item_features"
    # It is all that a new item has, so it must count even where it adds nothing to the others.
    floor = 0.02

    # The model's own, which it saves and updates.
    features: Matrix

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return survey.has_features

    def item_vectors(self) -> Matrix:
        return self.features

    def terms(self) -> dict[str, Term]:
        profile, n_features = LONG if self.facts.uses_order else ALL, self.features.shape[1]
        if isinstance(self.features, np.ndarray) and n_features <= MAX_K:
            return {"cosine": Cosine(profile, lambda: self.space, prior=0.15, is_simple_rule=True)}
        path = Path(
            profile,
            lambda: self._by_feature,
            first=lambda: self._by_item,
            n_middles=n_features,
            prior=0.15,
            is_simple_rule=True,
        )
        return {"cosine": path}

    @lazy
    def space(self) -> Space:
        return Space.of(as_rows(normalize(self.features)))

    @lazy
    def _by_item(self) -> sparse.csr_array:
        return sparse.csr_array(normalize(self.features).astype(np.float32))

    @lazy
    def _by_feature(self) -> sparse.csr_array:
        return sparse.csr_array(self._by_item.T)

    @classmethod
    def fit(cls, log: Training, params: Params, warm_start: Self | None = None) -> Self:
        return cls(*cls.summed(log, params), log.features)

    def updated(self, change: Change) -> Self:
        return replace(super().updated(change), features=change.features)

    def erased(self, removal: Removal) -> Self:
        return replace(super().erased(removal), features=removal.features)

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        state.require(saved.features is not None, "features", "is missing")
        return cls(*cls.restored(state, saved), saved.features)
