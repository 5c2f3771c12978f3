"""What has features like those of the user's items."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ..._kernels.vector import MAX_K, as_rows
from ..._utils.state import State
from ..._utils.typing import Matrix
from .history import History
from .signal import Settings, Signal
from .terms import Dots, Paths, Term


@dataclass(frozen=True)
class Content(Signal):
    # It is all that a new item has, so it must count even where it adds nothing to the others.
    floor = 0.02
    prior = 0.15

    # Of length 1.
    features: Matrix
    ordered: bool

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        features = normalize(settings.features).astype(np.float32)
        is_dense = isinstance(features, np.ndarray) and features.shape[1] <= MAX_K
        return cls(as_rows(features) if is_dense else sparse.csr_array(features), settings.ordered)

    @cached_property
    def _by_feature(self) -> sparse.csr_array:
        return sparse.csr_array(self.features.T)

    def terms(self, history: History) -> list[Term]:
        query = history.query("long" if self.ordered else "all")
        if isinstance(self.features, np.ndarray):
            return [Dots.of([query], self.features, np.ones(len(self.features), np.float32))]
        return [Paths(query @ self.features, self._by_feature, (query, self.features))]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        features = state.array("features", n_items, None, dtypes=[np.float32], csr=True)
        is_dense = isinstance(features, np.ndarray)
        return cls(as_rows(features) if is_dense else features, bool(state["ordered"]))
