"""Fitted signals with their weights: the whole of the score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..._solvers.neighbors import Cells
from ..._utils.state import State
from .content import Content
from .history import History
from .order import Order
from .popularity import Popularity
from .repeats import Repeats
from .signal import Settings, Signal
from .taste import Taste
from .terms import Shares, Term
from .together import Together
from .trend import Trend

SIGNALS: dict[str, Any] = {
    "popularity": Popularity,
    "taste": Taste,
    "together": Together,
    "order": Order,
    "trend": Trend,
    "repeats": Repeats,
    "content": Content,
}


def fit_signals(
    names: list[str],
    history: History,
    settings: Settings,
    after_each: Callable[[], object],
    earlier_taste: Signal | None = None,
) -> dict[str, Signal]:
    signals: dict[str, Signal] = {}
    for name in names:
        if name == "taste" and isinstance(earlier_taste, Taste):
            signals[name] = earlier_taste.refit(history, settings)
        else:
            signals[name] = SIGNALS[name].fit(history, settings)
        after_each()
    return signals


@dataclass(frozen=True)
class Mixture:
    signals: dict[str, Signal]
    # By signal, one for each feature of its terms.
    weights: dict[str, np.ndarray]

    def scores(self, history: History, cells: Cells, only: str | None = None) -> np.ndarray:
        """The sum of the signals, or one of them."""
        out = cells.zeros()
        for name in [only] if only else self.signals:
            for term, weights in self._terms(name, history):
                term.add_to(out, cells, weights)
        return out

    def shares(self, name: str, history: History, item: int) -> list[Shares]:
        """What one user's items give to a signal's part of a score."""
        terms = self._terms(name, history)
        return [shares for term, weights in terms for shares in term.shares(item, weights)]

    def _terms(self, name: str, history: History) -> Iterator[tuple[Term, np.ndarray]]:
        start = 0
        for term in self.signals[name].terms(history):
            yield term, self.weights[name][start : start + term.size]
            start += term.size

    def state(self) -> dict[str, Any]:
        def of(signal: Any) -> dict[str, Any]:
            return {field.name: getattr(signal, field.name) for field in fields(signal)}

        return {
            name: of(signal) | {"weights": self.weights[name]}
            for name, signal in self.signals.items()
        }

    @classmethod
    def from_state(cls, state: State, names: list[str], someone: History) -> "Mixture":
        """The terms of `someone` tell how many weights each signal must have."""
        signals, weights = {}, {}
        for name in names:
            state.require(name in SIGNALS, name, "is not a signal")
            part = state.part(name)
            signals[name] = SIGNALS[name].from_state(part, someone.pairs.pattern.n_columns)
            size = sum(term.size for term in signals[name].terms(someone))
            weights[name] = part.array("weights", size)
        return cls(signals, weights)
