"""Fitted signals with their weights: the whole of the score."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, NamedTuple, cast

import numpy as np

from ..._base.turns import taking_turns
from ..._utils.lazy import Value, lazy
from ..._utils.state import State
from .backlog import Backlog
from .facts import Facts
from .score.plan import Plan, Weights, features_of
from .score.terms import ItemBias
from .signals import SIGNALS, Signal, linked
from .training import Saved


class Fallback(NamedTuple):
    """The scores for an unknown user, and the signal that they are listed under."""

    signal: str
    scores: np.ndarray


@dataclass(frozen=True)
class Mixture:
    signals: dict[str, Signal]
    weights: Weights
    # By feature, the weights for an unknown user. They are biases of one signal, or there are none.
    fallback_weights: dict[str, float]
    backlog: Backlog | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "signals", linked(self.signals))

    @lazy
    def facts(self) -> Facts:
        """The latest facts. A signal that waits for the backlog has an older `now`."""
        return max((signal.facts for signal in self.signals.values()), key=attrgetter("now"))

    @lazy
    def plan(self) -> Plan:
        return Plan(self.signals, self.weights)

    @lazy
    def fallback(self) -> Fallback:
        if self.fallback_weights:
            used = [f for f in features_of(self.signals) if f.name in self.fallback_weights]
            parts = [self.fallback_weights[f.name] * cast(ItemBias, f.term).values() for f in used]
            return Fallback(used[0].signal, np.sum(parts, axis=0))
        name, signal = next(iter(self.signals.items()))
        return Fallback(name, np.log1p(signal.sums["users"]))

    @lazy
    def fallback_lead(self) -> float:
        """How far the fallback's best score is above the best sum of a new item's biases."""
        return float(self.fallback.scores.max() - self.plan.model.offsets.max())

    def derived(self, make: Callable[[], Value]) -> Value:
        """What `make` gives, once. It may read the whole model, since any change to that brings a
        new mixture. Threads that ask meanwhile wait for it."""
        name = f"derived by {make.__name__}"
        if name not in vars(self):
            with taking_turns(self):
                if name not in vars(self):
                    vars(self)[name] = make()
        return cast(Value, vars(self)[name])

    def by_signal(self, features: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        """From rows of the plan's features, each signal's part of the score."""
        belongs = [[f.signal == name for name in self.signals] for f in self.plan.features]
        shape = len(self.plan.features), len(self.signals)
        return self.plan.weighted_features(features, is_own) @ np.array(belongs, float).reshape(
            shape
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def state(self, holds_history: bool) -> dict[str, Any]:
        # A signal that waits cannot be restored from the history, which is ahead of it.
        from_history = holds_history and self.backlog is None
        return {
            "backlog": self.backlog and self.backlog.state(),
            "facts": self.facts.state(),
            "signals": {name: signal.state(from_history) for name, signal in self.signals.items()},
            "weights": {name: np.array(pair) for name, pair in self.weights.items()},
            "fallback_weights": self.fallback_weights,
        }

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> "Mixture":
        state.require(state["signals"], "signals", "is empty")
        signals, weights, backlog = {}, {}, None
        if state["backlog"] is not None:
            backlog = Backlog.from_state(state.part("backlog"), saved)
            saved = replace(saved, n_users=len(backlog.old), history=None)
        for name in state["signals"]:
            state.require(name in SIGNALS, name, "is not a signal")
            signals[name] = SIGNALS[name].from_state(state.part("signals").part(name), saved)
        known = {feature.name: feature.term for feature in features_of(linked(signals))}
        for name in state["weights"]:
            state.require(name in known, name, "is not a feature of these signals")
            new, own = state.part("weights").array(name, 2).tolist()
            weights[name] = new, own
        fallback = {
            name: state.part("fallback_weights").number(name) for name in state["fallback_weights"]
        }
        are_biases = all(isinstance(known.get(name), ItemBias) for name in fallback)
        state.require(are_biases, "fallback_weights", "has a feature that is no bias")
        return cls(signals, weights, fallback, backlog)
