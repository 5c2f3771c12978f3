"""The mixture that completes baskets, learned by hiding a part of each of the latest ones."""

from dataclasses import replace

import numpy as np

from ...._backend.local import LocalBackend
from ...._data.events import Events
from ...._data.pairs import Pattern
from ...._utils.threads import Threads
from ..facts import Facts
from ..history import History, likes
from ..mixture import Mixture
from ..score.plan import Plan
from ..signals.base import Signal
from ..signals.basket import OPEN, PAST, Basket, baskets_of
from ..training import Training
from .candidates import gather
from .holdout import MIN_LISTS, Holdout
from .learning import learn
from .stocks import stocks_of

# The latest baskets that are held out, and the most that they may be of all.
MAX_LISTS, HELD_SHARE = 1000, 0.15
# A log has baskets if this share of its events are in steps of several items.
LEAST_SHARE = 0.25
# The most of a basket that is hidden.
HIDDEN_SHARE = 0.6
# Of each user's history, so that the hold-out's size has a bound.
MAX_EVENTS = 1000


def past_baskets(events: Events, facts: Facts) -> Events:
    """The target events that are likes, as `Basket` reads them."""
    events = likes(events.only(facts.is_target[events.types]))
    events = replace(events, types=np.full_like(events.types, PAST))
    if np.count_nonzero(facts.is_target) > 1:
        # Adding no events sums those of one item and time, which had two types.
        events = events.plus(events.only(np.zeros(len(events.times), bool)))
    return events


def fit_baskets(events: Events, facts: Facts, threads: Threads) -> Mixture | None:
    """None for a log with too few baskets. The same log always gives the same mixture."""
    events = past_baskets(events, facts)
    facts = replace(facts, type_weights=np.ones(2), is_target=np.ones(2, bool))
    history, rng = History.to_learn_from(events, facts), np.random.default_rng(0)
    baskets, starts = baskets_of(history)
    sizes = baskets.row_counts()
    several = np.flatnonzero(sizes > 1)
    n_held = min(int(HELD_SHARE * len(several)), MAX_LISTS)
    if n_held < MIN_LISTS or sizes[several].sum() < LEAST_SHARE * sizes.sum():
        return None

    # Without a clock, the latest are those with the fewest of their user's after them.
    lateness = history.events.times if facts.has_clock else -history.steps_back
    several = rng.permutation(several)
    held = np.sort(several[np.argsort(lateness[starts[several]], kind="stable")[-n_held:]])
    is_rest = baskets.repeat_by_row(~np.isin(np.arange(len(sizes)), held))
    now = history.events.times[starts[held]].min() if facts.has_clock else facts.now

    def signals_of(history: History) -> tuple[dict[str, Signal], Training]:
        log = Training(history, history.facts, None, LocalBackend(threads))
        return {"basket": Basket.fit(log, {})}, log

    signals, rest = signals_of(History(history.events.only(is_rest), replace(facts, now=now)))
    plan, holdout = Plan(signals), _hiding_parts(history.events, baskets, held, rng)
    lists = gather(plan, stocks_of(signals, plan, rest, holdout), holdout, rng, threads)
    learned = learn(plan.features, signals, lists, False)
    return Mixture(signals_of(history)[0], learned.weights, {})


def _hiding_parts(
    events: Events, baskets: Pattern, held: np.ndarray, rng: np.random.Generator
) -> Holdout:
    """A list for each held basket, made from its user's earlier ones and a random part of it."""
    starts, stops = baskets.indptr[held], baskets.indptr[held + 1]
    users = events.pattern.indptr.searchsorted(starts, "right") - 1
    firsts = np.minimum(np.maximum(events.pattern.indptr[users], stops - MAX_EVENTS), starts)
    rows, entries = events.runs(firsts, stops)
    pattern = rows.pattern
    is_open = entries >= pattern.repeat_by_row(starts)

    # Each open event gets a random place in its basket, and the first places are hidden.
    sizes, owners = stops - starts, pattern.rows()[is_open]
    n_hidden = 1 + rng.uniform(0, HIDDEN_SHARE, len(held)) * (sizes - 1)
    places = np.lexsort((rng.random(len(owners)), owners)) - (sizes.cumsum() - sizes)[owners]
    is_hidden = np.zeros(len(entries), bool)
    is_hidden[is_open] = places < n_hidden.astype(int)[owners]
    histories = replace(rows, types=(OPEN * is_open).astype(np.int8)).only(~is_hidden)
    ones = np.ones(len(held))
    return Holdout(users, histories, pattern.only(is_hidden), ones, ones)
