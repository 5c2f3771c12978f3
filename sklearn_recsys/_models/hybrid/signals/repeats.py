"""What the user has had before, how often and how lately, and when it is due again."""

from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from ...._utils.lazy import lazy
from ..history import LONG_FADE, History
from ..score.terms import ByPair, Own, Term
from ..training import Survey
from .base import Params, Signal

# The half-lives of a user's own counts, as shares of the log's span.
HALF_LIVES = {"short": 1 / 100, "medium": 1 / 25, "long": 1 / 6}
# The share of the span below which a difference of times counts for little.
TIME_UNIT = 1 / 300

Counts = TypeVar("Counts", float, np.ndarray)


class Repeats(Signal):
    needs = "a user who has the same item more than once"

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return survey.has_repeats or survey.facts.has_other_types

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        """For each type that makes a target event rarer, as a dislike does, the log of that ratio.

        It is against the type that most pairs begin with, such as a view.
        """
        history, types = survey.sample, survey.sample.events.types
        if not (history.facts.has_other_types and history.facts.has_times):
            return {}
        times, n_types = history.events.times, len(history.facts.is_target)
        # By event: when its pair had its first event, and its first target event.
        first_met = history.least(times)[history.places]
        target_times = np.where(history.is_target_event, times, np.inf)
        first_target = history.least(target_times)[history.places]
        # The events that a target event may yet follow.
        is_open = ~history.is_target_event & (times <= first_target)
        n_open = np.bincount(types[is_open], minlength=n_types)
        n_followed = np.bincount(types[is_open & (first_target < np.inf)], minlength=n_types)
        usual = np.bincount(types, is_open & (times == first_met)).argmax()
        expected = n_open * n_followed[usual] / max(n_open[usual], 1)
        logs = np.log((n_followed + 0.5) / (expected + 0.5))
        return {f"after_{code}": float(logs[code]) for code in np.flatnonzero(logs < -1)}

    @classmethod
    def summands(cls, history: History, params: Params) -> dict[str, np.ndarray]:
        """The users who came back to an item, and the logs of their mean gaps between times."""
        summands = {"returning": history.counts >= 2}
        if history.facts.has_other_types:
            summands["target_users"] = history.has_target
        if history.facts.has_times:
            gaps = _timing(history).gaps
            summands["gaps"] = gaps > 0
            summands["log_gaps"] = np.log(np.where(gaps > 0, gaps, 1))
        return summands

    def terms(self) -> dict[str, Term]:
        facts = self.facts
        terms: dict[str, Term] = {
            "count": Own(lambda history: np.log1p(history.counts), prior=0.3, is_simple_rule=True),
            "had": Own(lambda history: history.ones, is_intercept=True),
            "habit": Own(_habit, prior=0.2),
            "n_items": Own(lambda h: np.log(h.pairs.row_counts()[h.users]), prior=-0.2),
            **_with_root("rate", lambda history: history.of_items(self._rates, _rate(0, 0)), 0.15),
        }
        if facts.has_values:
            terms |= _with_root("strength", lambda history: history.strengths, 0)
        if facts.uses_order:
            terms |= _with_root("steps", lambda history: history.faded(LONG_FADE), 0.15)
        if facts.has_times:
            for name, share in HALF_LIVES.items():
                terms[name] = Own(partial(_log_faded, share), prior=0.1, is_simple_rule=True)
            terms |= {
                "since": Own(lambda h: _log_time(h, _timing(h).since + h.idle), prior=-0.1),
                "wait": Own(lambda h: _log_time(h, self._due(h).clip(0))),
                "overdue": Own(lambda h: np.log1p((-self._due(h)).clip(0) / self._gaps(h))),
                "soonest": Own(self._soonest, is_simple_rule=True),
            }
        if not facts.has_types:
            return terms
        if facts.has_times:
            terms["latest"] = Own(_latest, prior=0.2, is_simple_rule=True)
            for name, share in HALF_LIVES.items():
                terms[f"any_{name}"] = Own(
                    partial(_log_faded_rows, share), prior=0.1, is_simple_rule=True
                )
        if self.params:
            terms["turned_down"] = Own(self._turned_down, least_weight=2)
        for code in range(len(facts.type_weights)):
            terms[f"had_{code}"] = Own(partial(_has_type, code))
            terms[f"count_{code}"] = Own(partial(_log_count_of_type, code), prior=0.1)
            if facts.has_times:
                terms[f"lately_{code}"] = Own(partial(_lately_of_type, code), prior=0.1)
        return terms

    @lazy
    def _rates(self) -> np.ndarray:
        """The share of each item's users who came back to it, smoothed."""
        users = self.sums.get("target_users", self.sums["users"])
        return _rate(self.sums["returning"], users)

    @lazy
    def _usual_gaps(self) -> tuple[np.ndarray, float]:
        """By item, the geometric mean of its users' gaps, and that of all, for one without any."""
        logs, counts = self.sums["log_gaps"], self.sums["gaps"]
        overall = logs.sum() / counts.sum() if counts.any() else np.log(self.facts.span)
        return np.exp((logs + 0.1 * overall) / (counts + 0.1)), np.exp(overall)

    def _turned_down(self, history: History) -> np.ndarray:
        """For an item without a target event, the log ratio in `params` of its latest type."""
        logs = np.array(
            [self.params.get(f"after_{code}", 0) for code in range(len(self.facts.is_target))]
        )
        is_last = history.events.times == history.last_times[history.places]
        return history.least(logs[history.events.types] * is_last) * ~history.has_target

    def _gaps(self, history: History) -> np.ndarray:
        own = _timing(history).gaps
        return np.where(own > 0, own, history.of_items(*self._usual_gaps))

    def _due(self, history: History) -> np.ndarray:
        """How long after the user's last event the item is due again."""
        return self._gaps(history) - _timing(history).since

    def _soonest(self, history: History) -> np.ndarray:
        """1 for the user's item that is due next, less for later ones, and 0 for overdue ones."""
        due = self._due(history)
        is_ahead, least = due > 0, np.full(history.pairs.n_rows, np.inf)
        np.minimum.at(least, history.users[is_ahead], due[is_ahead])
        later = (due - least[history.users]).clip(0)
        return is_ahead / (1 + later / (TIME_UNIT * history.facts.span))


class _Timing(NamedTuple):
    # From the pair's last target event, or else its last event, to the user's last event.
    since: np.ndarray
    # The mean time between its target events, or 0 if it has only one.
    gaps: np.ndarray


def _timing(history: History) -> _Timing:
    if "timing" not in history.shared:
        is_counted = history.is_target_event | ~history.has_target[history.places]
        since = history.least(np.where(is_counted, history.ages, np.inf))
        oldest = history.greatest(np.where(is_counted, history.ages, -np.inf))
        gaps = (oldest - since) / (history.counts - 1).clip(1) * history.has_target
        history.shared["timing"] = _Timing(since, gaps)
    return history.shared["timing"]


def _rate(n_returning: Counts, n_users: Counts) -> Counts:
    return (n_returning + 0.5) / (n_users + 3)


def _with_root(name: str, values: ByPair, prior: float) -> dict[str, Term]:
    root = Own(lambda history: np.sqrt(values(history)), prior=prior)
    return {name: Own(values), f"{name}.root": root}


def _habit(history: History) -> np.ndarray:
    """How often the user has an item again, over all their items."""
    again = np.bincount(history.users, (history.counts - 1).clip(0))
    return np.log((again + 0.5) / (history.pairs.row_counts()[: len(again)] + 2))[history.users]


def _latest(history: History) -> np.ndarray:
    """1 for the user's latest items, ½ for those before, and so on: "recently viewed"."""
    order = np.lexsort((-history.last_times, history.users))
    counted = np.cumsum(np.diff(history.last_times[order], prepend=np.inf) != 0)
    ranks = np.empty(len(order))
    ranks[order] = 1 + counted - counted[history.pairs.indptr[history.users]]
    return 1 / ranks


def _log_time(history: History, times: np.ndarray) -> np.ndarray:
    return np.log1p(times / (TIME_UNIT * history.facts.span))


def _faded(history: History, share: float, weights: np.ndarray) -> np.ndarray:
    """As of the user's last event."""
    return history.by_pair(weights * 0.5 ** (history.ages / (share * history.facts.span)))


def _log_faded(share: float, history: History) -> np.ndarray:
    return np.log1p(_faded(history, share, history.is_target_event))


def _log_faded_rows(share: float, history: History) -> np.ndarray:
    return np.log1p(_faded(history, share, history.events.weights))


def _log_count_of_type(code: int, history: History) -> np.ndarray:
    return np.log1p(history.by_pair(history.occurrences * (history.events.types == code)))


def _has_type(code: int, history: History) -> np.ndarray:
    return history.by_pair(history.events.types == code) > 0


def _lately_of_type(code: int, history: History) -> np.ndarray:
    """As of now."""
    share = HALF_LIVES["medium"]
    left = 0.5 ** (history.idle / (share * history.facts.span))
    return np.sqrt(left * _faded(history, share, history.events.types == code))
