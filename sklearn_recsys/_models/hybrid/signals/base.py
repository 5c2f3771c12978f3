"""What a signal is: sums and counts over a log's users, and the terms that are made of them.

A signal says what it sums. Fitting, updating, saving and a cluster's fit all follow from that. To
add a term, give it a new name in `terms`, and add any sum or count that it needs. A model that was
saved without the term gives it the weight 0.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from ...._solvers.cooccurrence import Neighbors
from ...._utils.state import State
from ..history import History
from ..settings import Settings
from ..terms import Term
from ..training import BasketsOf, Change, Saved, Training

# A signal's first three fields: its settings, sums and matrices.
Fields = tuple[Settings, dict[str, np.ndarray], dict[str, sparse.csr_array]]


@dataclass(frozen=True)
class Signal(ABC):
    # The least weight of each of its standardised features.
    floor: ClassVar[float] = -np.inf

    settings: Settings
    # By item, what `summands` add up to. "users" is always there.
    sums: dict[str, np.ndarray]
    # Items × items, what `cooccurrences` asks for.
    matrices: dict[str, sparse.csr_array]

    @abstractmethod
    def terms(self) -> dict[str, Term]:
        """By name. The names are part of the file format."""

    @classmethod
    def summands(cls, history: History) -> dict[str, np.ndarray]:
        """By name, what each pair adds to its item's sum."""
        return {}

    @classmethod
    def cooccurrences(cls, settings: Settings) -> dict[str, tuple[Neighbors, BasketsOf]]:
        """By name, the item-to-item counts to make."""
        return {}

    def kept_shares(self, later: Settings) -> dict[str, float]:
        """For the sums that fade with time, what is left of them under later settings."""
        return {}

    # A signal that learns more than sums and counts overrides the methods below.

    @classmethod
    def fit(cls, log: Training, warm_start: Any = None) -> Self:
        """`warm_start` is the same signal, fitted on most of this log."""
        return cls(*cls.summed(log))

    @classmethod
    def summed(cls, log: Training) -> Fields:
        settings = log.settings
        sums = log.total(partial(sums_of, cls))
        matrices = {
            name: log.count(neighbors, baskets, sums["users"])
            for name, (neighbors, baskets) in cls.cooccurrences(settings).items()
        }
        return settings, sums, matrices

    def updated(self, change: Change) -> Self:
        settings = change.after.settings
        before, after = (sums_of(type(self), side) for side in (change.before, change.after))
        shares, sums, matrices = self.kept_shares(settings), {}, {}
        for name, values in self.sums.items():
            others = change.items.grow(values) - before[name]
            sums[name] = shares.get(name, 1) * others + after[name]
        for name, matrix in self.matrices.items():
            neighbors, baskets = self.cooccurrences(settings)[name]
            if change.whole is not None:
                matrices[name] = change.whole.count(neighbors, baskets, sums["users"])
            else:
                start = neighbors.counts_in(matrix, self.sums["users"], change.items)
                added = baskets(change.after, change.is_new)
                matrices[name] = neighbors.count(added, sums["users"], change.threads, start)
        return replace(self, settings=settings, sums=sums, matrices=matrices)

    def state(self, holds_history: bool) -> dict[str, Any]:
        return {"sums": self.sums, "matrices": self.matrices}

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        return cls(*cls.restored(state, saved))

    @classmethod
    def restored(cls, state: State, saved: Saved) -> Fields:
        n_items = len(saved.settings.is_ubiquitous)
        sums = {name: state.part("sums").array(name, n_items) for name in ["users", *state["sums"]]}
        matrices = {
            name: state.part("matrices").sparse(name, n_items, n_items)
            for name in state["matrices"]
        }
        return saved.settings, sums, matrices

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived on first use."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def sums_of(signal: type[Signal], history: History) -> dict[str, np.ndarray]:
    summands = {"users": history.ones} | signal.summands(history)
    return {
        name: history.pairs.column_sums(values).astype(float) for name, values in summands.items()
    }
