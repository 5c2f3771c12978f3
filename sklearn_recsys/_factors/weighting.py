"""From a pair's summed interactions to its weight and target in the weighted loss."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from .._data.pairs import Pairs, Pattern
from .._solvers.objective import Observations
from .._utils.arrays import extremes, once, parts_of
from .._utils.messages import Argument, Message
from .._utils.state import State
from .._utils.threads import Threads

Confidence: TypeAlias = Literal["log", "linear", "constant"] | None
CONFIDENCES = ["log", "linear", "constant", None]
_SAVED_NUMBERS = ["item_power", "user_power", "weight_scale", "target_scale"]


@dataclass(frozen=True)
class Weighting:
    confidence: Confidence
    item_power: float = 0.0
    user_power: float = 0.0
    # Every weight is 1, as in the SVD loss.
    uniform: bool = False
    # Learned in fit and kept, so that later rows are weighted as the training rows were.
    weight_scale: float = 1.0
    # The root mean square of the targets. The solvers see targets divided by it.
    target_scale: float = 1.0

    def observed(self, pairs: Pairs) -> Pairs:
        """Under a confidence, a pair that sums to 0 is unobserved."""
        if self.confidence is None or once(pairs.totals).all():
            return pairs
        return pairs.only(pairs.totals != 0)

    def raw(self, pairs: Pairs, part: slice = slice(None)) -> np.ndarray:
        """The weights before any scaling."""
        totals = pairs.totals[part]
        if self.uniform or self.confidence == "constant":
            return np.ones(len(totals))
        if self.confidence is None:
            return pairs.weights[part]
        sizes = np.abs(once(totals))
        sizes = np.log1p(sizes, out=sizes) if self.confidence == "log" else sizes
        return np.broadcast_to(sizes, len(totals))

    def frequency(self, pattern: Pattern, item_counts: np.ndarray) -> np.ndarray | None:
        if self.uniform or not (self.item_power or self.user_power):
            return None
        by_user = pattern.repeat_by_row(pattern.row_counts().clip(1) ** -float(self.user_power))
        return by_user * item_counts[pattern.indices].clip(1) ** -float(self.item_power)

    def sums(self, pairs: Pairs, item_counts: np.ndarray, threads: Threads) -> np.ndarray:
        """Over observed pairs: their number, Σ raw, Σ raw · frequency weight, and Σ raw · t²."""
        frequency = self.frequency(pairs.pattern, item_counts)

        def add_up(part: slice) -> list[float]:
            raw = self.raw(pairs, part)
            total = raw.sum()
            means = None if self.confidence else pairs.totals[part] / pairs.weights[part]
            return [
                len(raw),
                total,
                total if frequency is None else raw @ frequency[part],
                total if means is None else raw @ means**2,
            ]

        return np.reshape(threads.map(add_up, parts_of(pairs.totals)), (-1, 4)).sum(axis=0)

    def calibrated(self, sums: np.ndarray) -> "Weighting":
        n_pairs, raw, weighted, squares = sums.tolist()
        if not squares:
            problem = (
                "y sums to 0 for every pair, and the model needs at least one sample that is not "
                "0. To count each row as an interaction, pass "
            )
            raise ValueError(Message(problem, Argument("y=None"), "."))
        scale = (n_pairs if self.confidence else raw) / weighted
        return replace(self, weight_scale=scale, target_scale=float(np.sqrt(squares / raw)))

    def observations(self, pairs: Pairs, item_counts: np.ndarray, threads: Threads) -> Observations:
        """The observations of observed pairs."""
        frequency = self.frequency(pairs.pattern, item_counts)
        weights = np.empty(len(pairs.totals), np.float32)

        def fill(part: slice) -> None:
            scale = self.weight_scale if frequency is None else self.weight_scale * frequency[part]
            np.multiply(self.raw(pairs, part), scale, out=weights[part], casting="same_kind")

        threads.map(fill, parts_of(pairs.totals))
        if self.confidence is None:
            weighted_targets = (pairs.means / self.target_scale).astype(np.float32) * weights
        elif extremes(pairs.totals, threads)[0] < 0:
            weighted_targets = weights * (pairs.totals > 0)
        else:
            weighted_targets = weights
        return Observations(pairs.pattern, weights, weighted_targets)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ["confidence", "uniform", *_SAVED_NUMBERS]}

    @classmethod
    def from_state(cls, state: State) -> "Weighting":
        numbers = {name: state.number(name) for name in _SAVED_NUMBERS}
        return cls(state["confidence"], uniform=bool(state["uniform"]), **numbers)
