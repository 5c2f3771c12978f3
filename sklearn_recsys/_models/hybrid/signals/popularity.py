"""What many users have."""

import numpy as np

from ..counts import FadedCount
from ..facts import Facts
from ..score.terms import ItemBias, Term
from .base import Params, Signal


class Popularity(Signal):
    words = "popular"

    @classmethod
    def counts(cls, facts: Facts, params: Params) -> dict[str, FadedCount]:
        of_targets = {"target_users": FadedCount(of_targets=True)} if facts.has_other_types else {}
        return {"users": FadedCount()} | of_targets

    def log_users(self) -> np.ndarray:
        """Of those who have a target event."""
        return np.log1p(self.sums.get("target_users", self.sums["users"]))

    def fallback(self) -> dict[str, float]:
        return {"users": 1.0}

    def terms(self) -> dict[str, Term]:
        terms: dict[str, Term] = {"users": ItemBias(self.log_users, prior=0.1, is_simple_rule=True)}
        if self.facts.has_other_types:
            terms["any_users"] = ItemBias(lambda: np.log1p(self.sums["users"]))
            terms["target_rate"] = ItemBias(self._log_rates, prior=0.3)
            terms["unsold"] = ItemBias(lambda: (self._log_rates() + 1).clip(max=0), least_weight=1)
        return terms

    def _log_rates(self) -> np.ndarray:
        """The log of an item's target users over those expected at the mean rate, each plus 1."""
        users, converted = self.sums["users"], self.sums["target_users"]
        mean = (converted.sum() + 1) / (users.sum() + 1)
        return np.log((converted + 1) / (users * mean + 1))
