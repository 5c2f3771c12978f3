"""What many users have."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.state import State
from .history import History
from .signal import Settings, Signal
from .terms import Offsets, Term


@dataclass(frozen=True)
class Popularity(Signal):
    log_users: np.ndarray

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        return cls(np.log(history.popularity))

    def terms(self, history: History) -> list[Term]:
        return [Offsets(self.log_users[None])]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        return cls(state.array("log_users", n_items))
