"""Taking users and items out of the signals."""

from dataclasses import replace

from ..._backend.local import LocalBackend
from ..._data.erasure import Erasure
from ..._data.store import Store
from ..._solvers.cooccurrence import is_worth_recounting
from ..._utils.typing import Matrix
from .history import History
from .mixture import Mixture
from .training import Removal, Training
from .update import LARGE_BATCH, without_backlog


def erased(
    mixture: Mixture, erasure: Erasure, store: Store | None, features: Matrix | None
) -> Mixture:
    """`store` and `features` lack the forgotten."""
    # The backlog holds users' rows, and the signals that wait for it could not take them off.
    mixture = without_backlog(mixture, erasure.earlier, erasure.threads)
    facts = replace(mixture.facts, is_ubiquitous=mixture.facts.is_ubiquitous[erasure.items])
    histories, whole = [], None
    if store is not None:
        sides = erasure.before, erasure.after
        histories = [History.to_learn_from(events, mixture.facts) for events in sides]
        n_pairs = erasure.earlier.popularity.sum()
        if is_worth_recounting(n_pairs, len(histories[0].pairs.indices), LARGE_BATCH):
            whole = Training.of(store.whole(), facts, features, LocalBackend(erasure.threads))
    masks = erasure.users, erasure.items
    removal = Removal(*masks, histories, facts, whole, features, erasure.threads)
    return replace(mixture, signals={n: s.erased(removal) for n, s in mixture.signals.items()})
