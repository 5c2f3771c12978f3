"""What a model adds to user·item, and what stands in for an unknown user or item."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.state import State


@dataclass(frozen=True)
class Offsets:
    # A known pair scores user[u] + item[i] + U_u·V_i.
    user: np.ndarray
    item: np.ndarray
    # The whole score of each item for an unknown user, and of an unknown item for each user.
    new_user: np.ndarray
    new_item: np.ndarray
    new_both: float
    # Whether `transform` has a column for these.
    is_baseline: bool = True
    # The vectors that `transform` gives an unknown user and an unknown item. None is zero.
    new_user_vector: np.ndarray | None = None
    new_item_vector: np.ndarray | None = None

    @classmethod
    def of_biases(cls, mean: float, user: np.ndarray, item: np.ndarray) -> "Offsets":
        user, item = user.astype(np.float64), item.astype(np.float64)
        return cls(mean + user, item, mean + item, mean + user, mean)

    def at(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The offset of each pair of positions, where −1 is unknown."""
        known_user = np.where(items >= 0, self.user[users] + self.item[items], self.new_item[users])
        unknown_user = np.where(items >= 0, self.new_user[items], self.new_both)
        return np.where(users >= 0, known_user, unknown_user)

    def take(self, users: np.ndarray, items: np.ndarray) -> "Offsets":
        known = replace(self, user=self.user[users], item=self.item[items])
        return replace(known, new_user=self.new_user[items], new_item=self.new_item[users])

    def state(self) -> dict[str, Any]:
        return {
            "known": {"user": self.user, "item": self.item},
            "unknown": {"user": self.new_user, "item": self.new_item, "both": self.new_both},
            "is_baseline": self.is_baseline,
            "vectors": {"user": self.new_user_vector, "item": self.new_item_vector},
        }

    @classmethod
    def from_state(cls, state: State, n_users: int, n_items: int, k: int) -> "Offsets":
        known, unknown, vectors = map(state.part, ["known", "unknown", "vectors"])
        return cls(
            known.array("user", n_users),
            known.array("item", n_items),
            unknown.array("user", n_items),
            unknown.array("item", n_users),
            unknown.number("both"),
            bool(state["is_baseline"]),
            *(None if vectors[n] is None else vectors.array(n, k) for n in ("user", "item")),
        )
