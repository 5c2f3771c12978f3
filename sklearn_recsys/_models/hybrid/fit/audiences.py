"""The weights of an audience's features, learned from who had which item in the last stretch."""

from dataclasses import replace

import numpy as np

from ...._data.events import Events
from ...._solvers.blend import Candidates, learn_weights
from ...._utils.threads import Threads
from ..history import History
from ..mixture import Mixture
from ..score.audiences import OWN, AudienceFeatures
from .holdout import MIN_LISTS, is_wanted

# The share of the events that are in the stretch.
RECENT_SHARE = 0.1
# A list is a user who had an item, and so many others.
N_RIVALS = 150
MAX_ITEMS, MAX_LISTS = 150, 2000
# The least share of its prior that a nearness keeps. A new item may have only one.
LEAST_SHARE = 0.02


def audience_weights(mixture: Mixture, sample: Events, priors: np.ndarray) -> np.ndarray:
    """The same log always gives the same weights. Without a clock they are the priors."""
    facts, rng = mixture.facts, np.random.default_rng(0)
    whole = History.to_learn_from(sample, facts)
    events = whole.events
    if not facts.has_clock or not len(events.times):
        return priors
    start = np.quantile(events.times, 1 - RECENT_SHARE, method="lower")
    is_known = events.pattern.row_sums(events.times < start) > 0
    users = np.flatnonzero(is_known)
    later = events.only((events.times >= start) & is_wanted(whole)).take(users).distinct()
    if len(later.indices) < MIN_LISTS:
        return priors
    earlier = History(events.only(events.times < start).take(users), replace(facts, now=start))
    features = AudienceFeatures.of(mixture.signals, earlier, Threads(1))

    buyers, lists, blocks = later.by_columns(Threads(1)), [], []
    drawn = rng.permutation(later.indices)
    items = drawn[np.sort(np.unique(drawn, return_index=True)[1])[:MAX_ITEMS]]
    for item in items:
        own = buyers.indices[buyers.indptr[item] : buyers.indptr[item + 1]]
        own = rng.permutation(own)[: 2 * MAX_LISTS // len(items)]
        lists.append(np.column_stack([own, rng.integers(len(users), size=(len(own), N_RIVALS))]))
        blocks.append(features.of_item(item).T[lists[-1]])
    cells = np.concatenate(blocks)

    # First among the users who have not had a target event with the item, as most audiences are.
    # Then, with those weights fixed, how far up the others come.
    # The last two features are those of having had a target event with it.
    is_seen, n_near = cells[:, :, -2] > 0, len(features.nearnesses)
    groups = np.repeat([0, 1, 2], [n_near, len(features.activity), len(OWN) - 2])
    weights = _learned(cells[:, :, :-2], ~is_seen, priors[:-2], groups)
    weights[:n_near] = np.maximum(weights[:n_near], LEAST_SHARE * priors[:n_near])
    scores = cells[:, :, :-2] @ weights.astype(np.float32)
    both = np.dstack([scores, cells[:, :, -2:]])
    size, *seen = _learned(both, np.ones_like(is_seen), np.array([1, *priors[-2:]]), np.zeros(3))
    return np.append(weights, np.array(seen) / max(size, 0.1))


def _learned(
    cells: np.ndarray, allowed: np.ndarray, priors: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The first place of each list is the right one."""
    cells, allowed = cells[allowed[:, 0]], allowed[allowed[:, 0]]
    if len(cells) < MIN_LISTS:
        return priors.copy()
    relevant, ones = np.zeros_like(allowed), np.ones(len(cells))
    relevant[:, 0] = True
    # In reverse, so that the right one loses a tie.
    lists = Candidates(
        cells[:, ::-1].copy(), allowed[:, ::-1], relevant[:, ::-1], ones.astype(int), ones
    )
    lists.center()
    return learn_weights(lists, priors, groups, np.empty((0, len(priors))))
