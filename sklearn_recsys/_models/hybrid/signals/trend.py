"""What many users have had lately."""

from functools import partial

import numpy as np

from ..counts import FadedCount
from ..facts import Facts
from ..score.terms import ItemBias, Term
from ..training import Survey
from .base import Params, Signal

# The half-lives are evenly spaced in log time, between these shares of the log's span.
N_HALF_LIVES, SHORTEST_SHARE, LONGEST_SHARE = 6, 1 / 3000, 1 / 3
# The shortest is also at least the time that so many rows take.
SHORTEST_ROWS = 30
SMOOTHING = 0.3


class Trend(Signal):
    words = "trending"
    needs = "a time column (time_col) that is a clock, and not each user's positions"

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return survey.facts.has_clock

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        facts, sampled = survey.facts, survey.sample.pairs.n_rows / survey.n_users
        ages = (facts.now - survey.sample.events.times).clip(0)
        # The pace of the last tenth of the log, of which the sample has only a part.
        per_row = np.quantile(ages, 0.1) / (0.1 * len(ages)) * sampled
        # With coarse times, such as days, a shorter one would only repeat the last day's counts.
        resolution = np.diff(np.unique(ages)).min()
        shortest = max(
            SHORTEST_ROWS * per_row,
            SHORTEST_SHARE * facts.span,
            resolution / 2,
            survey.horizon / 10,
        )
        longest = max(LONGEST_SHARE * facts.span, 4 * shortest)
        half_lives = np.geomspace(shortest, longest, N_HALF_LIVES).tolist()
        # A user with more items than this counts for less.
        n_items = survey.sample.pairs.row_counts()
        usual = float(np.quantile(n_items[n_items > 0], 0.99, method="lower"))
        return {f"faded_{n}": value for n, value in enumerate(half_lives)} | {"usual_items": usual}

    @classmethod
    def counts(cls, facts: Facts, params: Params) -> dict[str, FadedCount]:
        """Of target events and, with other types too, of any."""
        kinds = {"": True} | ({"any_": False} if facts.has_other_types else {})
        return {
            prefix + name: FadedCount(half_life, of_targets, params["usual_items"])
            for prefix, of_targets in kinds.items()
            for name, half_life in params.items()
            if name != "usual_items"
        }

    def fallback(self) -> dict[str, float]:
        names = [name for name, term in self.terms().items() if term.is_simple_rule]
        return dict.fromkeys(names, 1 / len(names))

    def terms(self) -> dict[str, Term]:
        counts = self.counts(self.facts, self.params)
        prior = 1 / sum(count.of_targets for count in counts.values())
        return {
            name: ItemBias(
                partial(self._log_counts, name),
                partial(np.log, SMOOTHING),
                prior=prior * (0.5 if count.of_targets else 0.1),
                is_simple_rule=count.of_targets,
            )
            for name, count in counts.items()
        }

    def _log_counts(self, name: str) -> np.ndarray:
        return np.log(SMOOTHING + self.sums[name].clip(0))
