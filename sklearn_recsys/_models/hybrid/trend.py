"""What many users have had lately."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.state import State
from .history import History
from .signal import Settings, Signal
from .terms import Offsets, Term

# An event's age is the share of the log that came after it, so a stray date changes nothing.
HALF_LIVES = 0.01, 0.1


@dataclass(frozen=True)
class Trend(Signal):
    # For each half-life, the log of each item's faded number of events.
    log_counts: np.ndarray

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        times, pattern = history.events.times, history.events.pattern
        ages = 1 - np.cumsum(np.bincount(times)) / len(times)
        counts = [pattern.column_sums((0.5 ** (ages / life))[times]) for life in HALF_LIVES]
        return cls(np.log(0.3 + np.array(counts)))

    def terms(self, history: History) -> list[Term]:
        return [Offsets(self.log_counts)]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        return cls(state.array("log_counts", len(HALF_LIVES), n_items))
