"""What many users have."""

import numpy as np

from ..history import History
from ..terms import ItemBias, Term
from .base import Signal


class Popularity(Signal):
    @classmethod
    def summands(cls, history: History) -> dict[str, np.ndarray]:
        return {"target_users": history.has_target} if history.settings.has_other_types else {}

    def log_users(self) -> np.ndarray:
        """Of those who have a target event."""
        return np.log1p(self.sums.get("target_users", self.sums["users"]))

    def terms(self) -> dict[str, Term]:
        terms: dict[str, Term] = {"users": ItemBias(self.log_users, prior=0.1, is_baseline=True)}
        if self.settings.has_other_types:
            terms["any_users"] = ItemBias(lambda: np.log1p(self.sums["users"]))
            terms["target_rate"] = ItemBias(self._log_rates, prior=0.3)
        return terms

    def _log_rates(self) -> np.ndarray:
        """The log of an item's target users over those expected at the mean rate, each plus 1."""
        users, converted = self.sums["users"], self.sums["target_users"]
        mean = (converted.sum() + 1) / (users.sum() + 1)
        return np.log((converted + 1) / (users * mean + 1))
