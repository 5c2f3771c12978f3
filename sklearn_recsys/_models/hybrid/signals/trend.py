"""What many users have had lately."""

from functools import partial

import numpy as np

from ..history import History
from ..settings import Settings
from ..terms import ItemBias, Term
from .base import Signal

# One for each of the settings' half-lives. With event types, these count target events alone.
HORIZONS = "short", "long", "slow"
PRIORS = 0.25, 0.1, 0.15
SMOOTHING = 0.3


class Trend(Signal):
    @classmethod
    def summands(cls, history: History) -> dict[str, np.ndarray]:
        """A user counts once for an item, at their last time with it."""
        settings, times = history.settings, history.events.times
        weights = (settings.usual_items / history.pairs.row_counts()[history.users]).clip(max=1)
        # By the prefix of the sum's name.
        lasts = {"": history.greatest(np.where(history.is_target_event, times, -np.inf))}
        if settings.has_other_types:
            lasts["any_"] = history.greatest(times)
        return {
            prefix + horizon: weights * 0.5 ** ((settings.now - last).clip(0) / half_life)
            for prefix, last in lasts.items()
            for horizon, half_life in zip(HORIZONS, settings.half_lives, strict=True)
        }

    def kept_shares(self, later: Settings) -> dict[str, float]:
        shares = 0.5 ** ((later.now - self.settings.now) / later.half_lives)
        by_horizon = dict(zip(HORIZONS, shares, strict=True))
        return by_horizon | {f"any_{horizon}": share for horizon, share in by_horizon.items()}

    def log_counts(self, name: str) -> np.ndarray:
        return np.log(SMOOTHING + self.sums[name].clip(0))

    def terms(self) -> dict[str, Term]:
        terms: dict[str, Term] = {
            name: ItemBias(partial(self.log_counts, name), prior=prior, is_baseline=name != "slow")
            for name, prior in zip(HORIZONS, PRIORS, strict=True)
        }
        if self.settings.has_other_types:
            for name in ("any_short", "any_long"):
                terms[name] = ItemBias(partial(self.log_counts, name), prior=0.05)
        return terms
