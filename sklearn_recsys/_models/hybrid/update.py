"""Bringing the signals up to date with a batch of new rows."""

from dataclasses import replace

import numpy as np

from ..._backend.local import LocalBackend
from ..._data.events import Events
from ..._data.ids import IndexUpdate
from ..._data.interactions import Batch, TrainingLog
from ..._data.store import Store
from ..._solvers.cooccurrence import is_worth_recounting
from ..._utils.threads import Threads
from ..._utils.typing import Matrix
from .backlog import Backlog
from .facts import Facts
from .fit.newcomers import releveled
from .history import History
from .mixture import Mixture
from .training import Change, Training

# As a share of the log. Beside such a batch, exact counts of the whole log cost little.
LARGE_BATCH = 1 / 8
# Batches wait in the backlog while their users' histories are under this share of the log.
MAX_BACKLOG = 0.02


def updated(
    mixture: Mixture, batch: Batch, store: Store, features: Matrix | None, now: float
) -> Mixture:
    """`store` has the new rows."""
    change = _change_of(batch, store, mixture.facts, features, now)
    # Signals with item-to-item counts may wait in the backlog. The others are updated at once.
    signals = {name: s.updated(change) for name, s in mixture.signals.items() if not s.matrices}
    counting = {name: signal for name, signal in mixture.signals.items() if signal.matrices}
    mixture = replace(mixture, weights=releveled(mixture.weights, mixture.signals, signals))
    if not counting:
        return replace(mixture, signals=signals)

    if mixture.backlog is not None:
        batch = mixture.backlog.joined(batch, store)
    is_small = len(batch.after.times) < MAX_BACKLOG * store.row_counts().sum()
    # The mixture takes `now` from its signals, so at least one must be updated at once.
    if is_small and signals and not batch.items.has_new and change.whole is None:
        backlog = Backlog(batch.users.old, batch.users.touched, batch.before)
        return replace(mixture, signals=mixture.signals | signals, backlog=backlog)

    if mixture.backlog is not None:
        change = _change_of(batch, store, mixture.facts, features, now)
    signals |= {name: signal.updated(change) for name, signal in counting.items()}
    return replace(mixture, signals=mixture.signals | signals, backlog=None)


def without_backlog(mixture: Mixture, training: TrainingLog, threads: Threads) -> Mixture:
    """With the batches that wait added to the counts."""
    if (backlog := mixture.backlog) is None:
        return mixture
    store, facts = training.store, mixture.facts
    # The signals go by positions, so those can stand in for the ids.
    every_user, every_item = np.arange(len(store.row_of)), np.arange(facts.n_items, dtype=np.int32)
    users = IndexUpdate(every_user, backlog.old, backlog.touched)
    items = IndexUpdate(every_item, every_item, every_item[:0])
    batch = Batch(users, items, backlog.before, store.take(users.touched), training, threads)
    change = _change_of(batch, store, facts, None, facts.now)
    signals = {name: s.updated(change) if s.matrices else s for name, s in mixture.signals.items()}
    return replace(mixture, signals=signals, backlog=None)


def _change_of(
    batch: Batch, store: Store, facts: Facts, features: Matrix | None, now: float
) -> Change:
    """`store` has the new rows, and `facts` are those from before them."""
    facts = replace(facts, is_ubiquitous=batch.items.grow(facts.is_ubiquitous))
    later, users = replace(facts, now=now), batch.users
    before, after = batch.before, batch.after
    earlier, history = History.to_learn_from(before, facts), History.to_learn_from(after, later)
    is_new, whole = _is_new(history.events, earlier.events), None
    if is_worth_recounting(batch.earlier.popularity.sum(), int(is_new.sum()), LARGE_BATCH):
        whole = Training.of(store.whole(), later, features, LocalBackend(batch.threads))
    return Change(users, batch.items, earlier, history, is_new, whole, features, batch.threads)


def _is_new(after: Events, before: Events) -> np.ndarray:
    """For each event of `after`. The two are summed, with weights that tell where each was."""

    def marked(events: Events, mark: float) -> Events:
        marks = np.full(len(events.times), mark)
        return replace(events, weights=marks, totals=marks)

    marks = marked(after, 1).plus(marked(before, 2)).weights
    # 1 is only in `after`, 2 only in `before`, and 3 in both.
    return marks[marks != 2] == 1
