"""An item's number of users, faded with time: now, or as it was at earlier moments."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .history import History


@dataclass(frozen=True)
class FadedCount:
    """A user counts once for an item, and half as much for each half-life since their last time."""

    half_life: float = np.inf
    # Whether only target events count.
    of_targets: bool = False
    # A user with more items than this counts for less, in proportion.
    usual_items: float = np.inf

    def kept_share(self, duration: np.ndarray | float) -> np.ndarray:
        return np.exp2(np.divide(duration, -self.half_life))

    def summands(self, history: History) -> np.ndarray:
        """What each pair adds now."""
        has_one = history.has_target if self.of_targets else history.ones
        if self.half_life == np.inf:
            return has_one * self._votes(history)
        last = history.last_target_times if self.of_targets else history.last_times
        return self._votes(history) * self.kept_share((history.facts.now - last).clip(0))

    def gains(self, history: History, moments: np.ndarray) -> sparse.csr_array:
        """Moments × items: what the events since the moment before add to the count at each."""
        key = f"events before, {self.of_targets}"
        if key not in history.shared:
            history.shared[key] = _events_before(history, moments, self.of_targets)
        pairs, ages, pauses, starts = history.shared[key]
        # An event tops its pair up to 1. A pair's first has a pause of infinity.
        top_ups = np.isinf(pauses) if self.half_life == np.inf else 1 - self.kept_share(pauses)
        values = self._votes(history)[pairs] * top_ups * self.kept_share(ages)
        shape = len(moments), history.pairs.n_columns
        return sparse.csr_array((values, history.pairs.indices[pairs], starts), shape)

    def _votes(self, history: History) -> np.ndarray:
        return (self.usual_items / history.pairs.row_counts().clip(1)).clip(max=1)[history.users]


def _events_before(
    history: History, moments: np.ndarray, of_targets: bool
) -> tuple[np.ndarray, ...]:
    """The events before the last moment, grouped by the first moment that follows them.

    Returns each one's pair, its age at that moment, the pause since its pair's previous event,
    and the bounds of the groups.
    """
    times = history.events.times
    at = np.flatnonzero((times < moments[-1]) & (history.is_target_event | (not of_targets)))
    at = at[history.places[at].argsort(kind="stable")]
    pairs, times = history.places[at], times[at]
    pauses = np.where(np.diff(pairs, prepend=-1) > 0, np.inf, np.diff(times, prepend=0))
    periods = moments.searchsorted(times, "right").astype(np.int16)
    order = periods.argsort(kind="stable")
    starts = periods[order].searchsorted(np.arange(len(moments) + 1))
    return pairs[order], (moments[periods] - times)[order], pauses[order], starts
