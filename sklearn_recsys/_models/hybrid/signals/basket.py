"""What belongs in an open basket. It scores by itself, so it is not one of `SIGNALS`.

It reads histories of target events with two types: `PAST`, and `OPEN` for the basket to complete.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from ...._data.pairs import Pattern
from ...._kernels.hybrid.arrays import SQUARE
from ...._solvers.cooccurrence import Baskets, Neighbors
from ...._solvers.neighbors import diagonal, top_product, transposed
from ..history import History
from ..score.terms import ItemBias, Own, Path, Term
from ..training import Training
from .base import Params, Signal
from .order import MAX_STEP

PAST, OPEN = range(2)
# As shares of the log's span: for an item's number of baskets, and for a user's own counts.
HALF_LIVES = {"short": 1 / 100, "medium": 1 / 20, "long": 1 / 4}
N_NEIGHBORS = 100
# The nearest baskets are looked for among so many of each item's.
N_NEAREST, BASKETS_PER_ITEM = 50, 200


@dataclass(frozen=True)
class Basket(Signal):
    guides_shortlist = True

    @classmethod
    def fit(cls, log: Training, params: Params, warm_start: Self | None = None) -> Self:
        history, threads = log.blocks, log.threads
        assert isinstance(history, History)
        facts, events = history.facts, history.events
        baskets, starts = baskets_of(history)
        ages = (facts.now - events.times[starts]).clip(0) / facts.span * facts.has_clock
        kept = baskets.repeat_by_row(baskets.row_counts() <= MAX_STEP)
        baskets = baskets.only(kept)
        shares = {name: 0.5 ** (ages / half_life) for name, half_life in HALF_LIVES.items()}
        sums = {name: baskets.column_sums(baskets.repeat_by_row(s)) for name, s in shares.items()}
        sums["users"] = baskets.column_counts().astype(float)

        # A basket counts for less the larger and the older it is.
        fades = np.sqrt(shares["long"])
        weights = baskets.repeat_by_row(fades / np.sqrt(baskets.row_counts().clip(1)))
        weights, ones = weights.astype(np.float32), np.ones(len(weights), np.float32)
        counts, items = baskets.column_sums(baskets.repeat_by_row(fades)), baskets.matrix(ones)
        rarity = diagonal((counts + 1) ** -0.5)
        by_item = transposed(baskets.matrix(weights), threads)
        matrices = {
            "together": Neighbors(N_NEIGHBORS, 0.5, 0.5).count(
                Baskets(baskets, ones, weights), counts, threads
            ),
            "baskets": top_product(rarity, by_item, BASKETS_PER_ITEM, threads),
            "items": items,
        }
        return cls(facts, params, sums, matrices)

    def terms(self) -> dict[str, Term]:
        def matrix(name: str) -> partial[sparse.csr_array]:
            return partial(self.matrices.__getitem__, name)

        path = partial(Path, matrix=matrix("together"))
        terms: dict[str, Term] = {
            "open": path(_open, prior=0.1, root_prior=0.3, is_simple_rule=True),
            "close": path(_open, power=SQUARE, root_prior=0.4),
            "past": path(_past, root_prior=0.1),
            "nearest": Path(
                _open,
                matrix("items"),
                first=matrix("baskets"),
                n_middles=N_NEAREST,
                sharpens=True,
                root_prior=0.3,
            ),
            "baskets": ItemBias(partial(self._log_baskets, "users")),
            "had": Own(lambda history: history.ones, is_intercept=True),
            "count": Own(lambda history: np.log1p(history.counts), prior=0.2),
            "share": Own(_share, prior=0.3),
            "since": Own(lambda history: np.log1p(history.least(_baskets_back(history)))),
        }
        if self.facts.has_clock:
            for name, half_life in HALF_LIVES.items():
                terms[name] = ItemBias(partial(self._log_baskets, name), prior=0.1)
                terms[f"own_{name}"] = Own(partial(_faded, half_life))
        return terms

    def _log_baskets(self, name: str) -> np.ndarray:
        return np.log(0.3 + self.sums[name])


def baskets_of(history: History) -> tuple[Pattern, np.ndarray]:
    """Baskets × items, with an entry for each event, and each basket's first event."""
    pattern, starts = history.events.pattern, np.flatnonzero(np.diff(history.moments, prepend=0))
    indptr = np.append(starts, len(pattern.indices))
    return Pattern(indptr, pattern.indices, pattern.n_columns), starts


def _open(history: History) -> np.ndarray:
    return history.profile(history.by_pair(history.events.types == OPEN))


def _baskets_back(history: History) -> np.ndarray:
    return history.of_last_event(history.moments) - history.moments


def _past(history: History) -> np.ndarray:
    """The last few baskets."""
    back = _baskets_back(history)
    return history.profile(history.by_pair((history.events.types == PAST) * (back < 6) * 0.7**back))


def _share(history: History) -> np.ndarray:
    """The log of the share of the user's baskets that have the item, with later ones worth more."""
    back = _baskets_back(history)
    n_baskets = back[history.events.pattern.indptr[history.users]]
    return np.log((history.by_pair(0.9**back) + 0.05) / (1 + 9 * (1 - 0.9**n_baskets)))


def _faded(half_life: float, history: History) -> np.ndarray:
    return np.log1p(history.by_pair(0.5 ** (history.ages / (half_life * history.facts.span))))
