"""What many users have had lately."""

from functools import partial

import numpy as np

from ..history import History
from ..score.terms import ItemBias, Term
from ..training import Survey
from .base import Params, Signal

# Each has a half-life: the time that its share of the log took at the end.
HORIZONS = {"short": 0.01, "long": 0.1, "slow": 0.5}
PRIORS = 0.25, 0.1, 0.15
SMOOTHING = 0.3


class Trend(Signal):
    words = "trending"
    needs = "a time column (time_col) that is a clock, and not each user's positions"

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return survey.facts.has_clock

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        ages = (survey.facts.now - survey.sample.events.times).clip(0)
        # With coarse times, such as months, the last one alone may be more than a share of the log.
        least = ages[ages > 0].min() * np.array([0.5, 1, 2])
        half_lives = np.quantile(ages, list(HORIZONS.values())).clip(least).tolist()
        # A user with more items than this has a smaller say.
        n_items = survey.sample.pairs.row_counts()
        usual = float(np.quantile(n_items[n_items > 0], 0.99, method="lower"))
        return dict(zip(HORIZONS, half_lives, strict=True)) | {"usual_items": usual}

    @classmethod
    def summands(cls, history: History, params: Params) -> dict[str, np.ndarray]:
        """A user counts once for an item, at their last time with it."""
        facts, times = history.facts, history.events.times
        weights = (params["usual_items"] / history.pairs.row_counts()[history.users]).clip(max=1)
        # By the prefix of the sum's name.
        lasts = {"": history.greatest(np.where(history.is_target_event, times, -np.inf))}
        if facts.has_other_types:
            lasts["any_"] = history.greatest(times)
        return {
            prefix + horizon: weights * 0.5 ** ((facts.now - last).clip(0) / params[horizon])
            for prefix, last in lasts.items()
            for horizon in HORIZONS
        }

    def fallback(self) -> np.ndarray:
        return (self.log_counts("short") + self.log_counts("long")) / 2

    def kept_shares(self, duration: float) -> dict[str, float]:
        by_horizon = {name: 0.5 ** (duration / self.params[name]) for name in HORIZONS}
        return by_horizon | {f"any_{horizon}": share for horizon, share in by_horizon.items()}

    def log_counts(self, name: str) -> np.ndarray:
        return np.log(SMOOTHING + self.sums[name].clip(0))

    def terms(self) -> dict[str, Term]:
        terms: dict[str, Term] = {
            name: ItemBias(
                partial(self.log_counts, name), prior=prior, is_simple_rule=name != "slow"
            )
            for name, prior in zip(HORIZONS, PRIORS, strict=True)
        }
        if self.facts.has_other_types:
            for name in ("any_short", "any_long"):
                terms[name] = ItemBias(partial(self.log_counts, name), prior=0.05)
        return terms
