"""What the user has had before."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..._solvers.neighbors import diagonal, with_data
from ..._utils.state import State
from .history import History
from .signal import Settings, Signal
from .terms import Paths, Term


@dataclass(frozen=True)
class Repeats(Signal):
    # The share of each item's users who came back to it, smoothed.
    rates: np.ndarray
    ordered: bool

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        returning = history.pairs.pattern.column_sums(history.counts >= 2)
        return cls((returning + 0.5) / (history.popularity + 2), settings.ordered)

    @cached_property
    def _diagonals(self) -> list[sparse.csr_array]:
        return [diagonal(np.ones(len(self.rates))), diagonal(self.rates)]

    def terms(self, history: History) -> list[Term]:
        same, by_rate = self._diagonals
        fades = ["long", "all"] if self.ordered else ["all"]
        had = with_data(history.strengths("all"), np.ones(len(history.pairs.totals)))
        own = [Paths(history.strengths(fade), same) for fade in fades]
        return [*own, Paths(had, same), Paths(had, by_rate)]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        return cls(state.array("rates", n_items), bool(state["ordered"]))
