"""What a model adds to user·item, and what it predicts when the user or the item is unknown."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Baseline:
    # A known pair scores user[u] + item[i] + U_u·V_i.
    user: np.ndarray
    item: np.ndarray
    # The whole score of each item for an unknown user, and of an unknown item for each user.
    new_user: np.ndarray
    new_item: np.ndarray
    new_both: float

    @classmethod
    def of_biases(cls, mean: float, user: np.ndarray, item: np.ndarray) -> "Baseline":
        user, item = user.astype(np.float64), item.astype(np.float64)
        return cls(mean + user, item, mean + item, mean + user, mean)

    def at(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The baseline of each pair of positions, where −1 is unknown."""
        known_user = np.where(items >= 0, self.user[users] + self.item[items], self.new_item[users])
        unknown_user = np.where(items >= 0, self.new_user[items], self.new_both)
        return np.where(users >= 0, known_user, unknown_user)
