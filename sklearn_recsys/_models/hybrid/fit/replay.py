"""The hold-out of a log with a clock: its last stretch, with each list as of its own time.

A *visit* is a user's steps between two long pauses. Most lists are made before a visit, for someone
who comes back, and are judged on all of it. The others are made within one, for its next step.
"""

import numpy as np

from ...._data.events import Events
from ...._utils.arrays import spaced
from ..history import History
from .holdout import MAX_LISTS, Holdout, is_wanted

# The stretch has at most this share of the log's events.
RECENT_SHARE = 0.15
# The share of the lists that are made before a visit.
RETURN_SHARE = 0.8
# Lists are made at so many times. So a list is a little out of date, as it is between updates.
N_MOMENTS = 8


def last_stretch(sample: History, last_times: np.ndarray) -> tuple[np.ndarray, float]:
    """The users to replay, and the latest start that leaves enough of them.

    `last_times` are those of `last_wanted_times`, for all the users.
    """
    earliest = np.quantile(sample.events.times, 1 - RECENT_SHARE, method="lower")
    start = np.sort(last_times[last_times >= earliest])[-MAX_LISTS:].min(initial=np.inf)
    users = np.flatnonzero(last_times >= start)
    return users[spaced(len(users), MAX_LISTS)], float(start)


def last_wanted_times(history: History) -> np.ndarray:
    """By user: of the last event that may be held out and has another before it, or −inf."""
    events, pattern = history.events, history.events.pattern
    is_later = events.times > events.times[pattern.repeat_by_row(pattern.indptr[:-1])]
    return events.only(is_wanted(history) & is_later).last_times()


def visit_gap(history: History) -> float:
    """The longest pause within a visit: where the logs of the pauses split best into two groups."""
    pauses = _pauses(history.events)
    logs = np.sort(np.log(pauses[(pauses > 0) & (pauses < np.inf)]))
    if len(logs) < 2 or logs[0] == logs[-1]:
        return 0.0
    # Otsu's method, which leaves the least variance within the groups.
    n_short, sums = np.arange(1, len(logs)), logs.cumsum()
    apart = (sums[-1] - sums[:-1]) / n_short[::-1] - sums[:-1] / n_short
    best = np.argmax(apart**2 * n_short * n_short[::-1])
    return float(np.exp(logs[best : best + 2].mean()))


def replay(history: History, start: float, gap: float, rng: np.random.Generator) -> Holdout:
    """Lists for the visits and steps from `start` on, in order of time."""
    events, wanted, pauses = history.events, is_wanted(history), _pauses(history.events)
    can_cut = (events.times >= start) & (pauses < np.inf)

    def draw_runs(begins: np.ndarray, is_kind: np.ndarray, share: float) -> np.ndarray:
        """The starts and the stops of some runs of events that have a target.

        A run goes from one event that `begins` to the next, and its first must be of the kind.
        """
        bounds = np.flatnonzero(np.append(begins, True))
        n_targets = np.diff(np.append(0, wanted.cumsum())[bounds])
        found = rng.permutation(np.flatnonzero(n_targets * (can_cut & is_kind)[bounds[:-1]]))
        # A list with h right items teaches as much as √h lists with one.
        found = found[np.sqrt(n_targets[found]).cumsum() <= share * MAX_LISTS]
        return bounds[np.array([found, found + 1])]

    visits = draw_runs(pauses > gap, pauses > gap, RETURN_SHARE)
    steps = draw_runs(pauses > 0, pauses <= gap, 1 - RETURN_SHARE)
    # Where few users come back, the steps outnumber their share. `ratio` would restore it, and its
    # root is a compromise.
    n_visits, n_steps = visits.shape[1], steps.shape[1]
    ratio = (1 / RETURN_SHARE - 1) * max(n_visits, 1) / max(n_steps, 1)
    weights = np.repeat([1, min(np.sqrt(ratio), 1)], [n_visits, n_steps])
    firsts, stops = np.hstack([visits, steps])
    order = events.times[firsts].argsort(kind="stable")
    firsts, stops, weights = firsts[order], stops[order], weights[order]
    times, users = events.times[firsts], events.pattern.rows()[firsts]
    moments = times[spaced(len(times), N_MOMENTS)]
    histories, _ = events.runs(events.pattern.indptr[users], firsts)
    later, entries = events.runs(firsts, stops)
    return Holdout(
        users,
        histories,
        later.only(wanted[entries]).distinct(),
        weights,
        weights,
        predicts_next=True,
        moments=moments[moments.searchsorted(times, "right") - 1],
    )


def _pauses(events: Events) -> np.ndarray:
    """By event: the time since its user's previous one, which is infinite for their first."""
    pattern, times = events.pattern, events.times
    return np.where(np.diff(pattern.rows(), prepend=-1) > 0, np.inf, np.diff(times, prepend=0))
