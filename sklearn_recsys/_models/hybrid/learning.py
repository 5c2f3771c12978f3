"""From signals and a hold-out to the signals' weights."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..._data.pairs import Pattern
from ..._lists.filters import ItemFilter
from ..._lists.top_n import block_size, select_top_n
from ..._solvers.blend import Candidates, learn_weights, standardize
from ..._solvers.neighbors import Cells
from ..._utils.threads import Threads, spans
from .history import History
from .holdout import Holdout
from .signal import Signal

# A user's candidates: the signals share the first number, and the rest are drawn at random.
N_BEST, N_RANDOM = 270, 30


@dataclass(frozen=True)
class Learned:
    # By signal, the weights of its features as the terms give them.
    weights: dict[str, np.ndarray]
    # The sums of the standardised weights, and NDCG@10 on the hold-out.
    totals: pd.Series
    scores: pd.Series


def learn(
    signals: dict[str, Signal], holdout: Holdout, rng: np.random.Generator, threads: Threads
) -> Learned:
    views, sizes = _candidates(signals, holdout, rng, threads)
    factors = standardize(views[0].features, views[0].allowed)
    ends = np.cumsum(sizes)
    alone = np.eye(ends[-1])[ends - sizes]
    start = np.array([signal.prior for signal in signals.values()]) @ alone
    weights = learn_weights(views, start, alone)
    weights = np.maximum(weights, np.repeat([signal.floor for signal in signals.values()], sizes))
    weights *= factors > 0

    tested = zip([*signals, "all"], [*alone, weights], strict=True)
    scores = {name: views[0].ndcg(row).mean() for name, row in tested if len(holdout.test.indices)}
    return Learned(
        dict(zip(signals, np.split(weights * factors, ends[:-1]), strict=True)),
        pd.Series(np.add.reduceat(weights, ends - sizes), list(signals), name="weight"),
        pd.Series(scores, dtype=float, name="ndcg"),
    )


def _candidates(
    signals: dict[str, Signal], holdout: Holdout, rng: np.random.Generator, threads: Threads
) -> tuple[list[Candidates], list[int]]:
    """The lists to learn from, and each signal's number of features.

    With repeats there is a second view, without the users' own items, since a list may be asked
    for either way.
    """
    users, n_items, repeats = holdout.users, holdout.test.n_columns, "repeats" in signals
    drawn = rng.integers(n_items, size=(len(users), N_RANDOM))
    sizes: list[int] = []

    def gather(part: slice) -> list[np.ndarray]:
        history = History(holdout.train.take(users[part]), Threads(1))
        terms = [signal.terms(history) for signal in signals.values()]
        sizes[:] = [sum(term.size for term in own) for own in terms]
        seen, held = _dense(history.pairs.pattern), _dense(holdout.test.take(users[part])[0])
        rows, everywhere = np.arange(len(seen))[:, None], Cells.everywhere(*seen.shape)
        taken, picks = np.zeros_like(seen) if repeats else seen.copy(), []
        for own in terms:
            block = own[0].feature(everywhere).reshape(seen.shape)
            block[taken] = np.nan
            options = N_BEST // len(terms), ItemFilter(), history.threads
            best = select_top_n(block.__getitem__, (len(block), n_items), *options).items
            taken[np.nonzero(best >= 0)[0], best[best >= 0]] = True
            picks.append(best)
        random = np.sort(drawn[part])
        random[taken[rows, random] | (np.diff(random, prepend=-1) == 0)] = -1
        items = np.hstack([*picks, random])
        cells = Cells.of(np.full(len(items), items.shape[1]), items.clip(0))
        features = [row for own in terms for term in own for row in term.features(cells)]
        n_held = [held.sum(axis=1), (held & ~seen).sum(axis=1)]
        shaped = np.array(features, np.float32).reshape(-1, *items.shape)
        return [
            shaped,
            np.array([items >= 0, held[rows, items], seen[rows, items]]),
            np.array(n_held),
        ]

    parts = zip(*threads.map(gather, spans(len(users), block_size(n_items))), strict=True)
    features, (allowed, held, seen), (n_held, n_new) = (np.concatenate(part, 1) for part in parts)
    everything = Candidates(features, allowed, allowed & held, n_held)
    new = replace(everything, allowed=allowed & ~seen, relevant=allowed & held & ~seen)
    return [everything] * repeats + [replace(new, n_relevant=n_new)], sizes


def _dense(pattern: Pattern) -> np.ndarray:
    dense = np.zeros((pattern.n_rows, pattern.n_columns), bool)
    dense[pattern.rows(), pattern.indices] = True
    return dense
