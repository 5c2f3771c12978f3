"""What a signal is: arrays learned from a log, and the terms that they give for any history."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ..._utils.state import State
from ..._utils.typing import Matrix
from .history import History
from .terms import Term


@dataclass(frozen=True)
class Settings:
    k: int
    w0: float
    n_neighbors: int
    # Whether the order of a user's steps may be used.
    ordered: bool
    features: Matrix | None
    seed: int


class Signal(ABC):
    """A dataclass, whose fields are its saved state."""

    # In standardised features: the weight of its first when there are no rows to learn from,
    # and the least weight of each.
    prior: ClassVar[float] = 0.5
    floor: ClassVar[float] = -np.inf

    @classmethod
    @abstractmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        """Learn from every user's history."""

    @abstractmethod
    def terms(self, history: History) -> list[Term]:
        """The first feature of the first term stands for the signal alone."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        """Check and restore the fields."""
