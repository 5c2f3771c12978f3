"""Fitted signals with their weights: the whole of the score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.lazy import lazy
from ..._utils.state import State
from .plan import Plan, Weights, features_of
from .settings import Settings
from .signals import SIGNALS, Popularity, Signal, Trend
from .training import Change, Saved


@dataclass(frozen=True)
class Mixture:
    signals: dict[str, Signal]
    weights: Weights

    @property
    def settings(self) -> Settings:
        return next(iter(self.signals.values())).settings

    @lazy
    def plan(self) -> Plan:
        return Plan(self.signals, self.weights)

    @lazy
    def fallback(self) -> tuple[str, np.ndarray]:
        """The scores for an unknown user, and the signal that they are listed under."""
        trend, popularity = self.signals.get("trend"), self.signals.get("popularity")
        if isinstance(trend, Trend):
            return "trend", (trend.log_counts("short") + trend.log_counts("long")) / 2
        if isinstance(popularity, Popularity):
            return "popularity", popularity.log_users()
        name, signal = next(iter(self.signals.items()))
        return name, np.log1p(signal.sums["users"])

    def by_signal(self, features: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        """From rows of the plan's features, each signal's part of the score."""
        belongs = [[f.signal == name for name in self.signals] for f in self.plan.features]
        shape = len(self.plan.features), len(self.signals)
        return self.plan.contributions(features, is_own) @ np.array(belongs, float).reshape(shape)

    def updated(self, change: Change) -> "Mixture":
        signals = {name: signal.updated(change) for name, signal in self.signals.items()}
        return Mixture(signals, self.weights)

    def __getstate__(self) -> dict[str, Any]:
        return {"signals": self.signals, "weights": self.weights}

    def state(self, holds_history: bool) -> dict[str, Any]:
        return {
            "settings": self.settings.state(),
            "signals": {name: signal.state(holds_history) for name, signal in self.signals.items()},
            "weights": {name: np.array(pair) for name, pair in self.weights.items()},
        }

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> "Mixture":
        state.require(state["signals"], "signals", "is empty")
        signals, weights = {}, {}
        for name in state["signals"]:
            state.require(name in SIGNALS, name, "is not a signal")
            signals[name] = SIGNALS[name].from_state(state.part("signals").part(name), saved)
        known = {feature.name for feature in features_of(signals)}
        for name in state["weights"]:
            state.require(name in known, name, "is not a feature of these signals")
            new, own = state.part("weights").array(name, 2).tolist()
            weights[name] = new, own
        return cls(signals, weights)
