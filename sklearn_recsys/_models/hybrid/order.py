"""What comes soon after the user's latest items."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ..._solvers.neighbors import scale_rows, top_product, transposed, with_data
from ..._utils.state import State
from ..._utils.threads import Threads
from .history import History
from .signal import Settings, Signal
from .terms import Offsets, Paths, Term

# The window reaches about this many items to either side, and at least 2 steps.
WINDOW = 10
# A larger step is an import, not a basket. It says nothing of order, and would cost its square.
MAX_STEP = 500


@dataclass(frozen=True)
class Order(Signal):
    # Items × items: how often the second is within the window of the first, and how often next.
    nearby: sparse.csr_array
    following: sparse.csr_array
    # The log of the share of each item's events that are near the end of their users' histories.
    lateness: np.ndarray

    @classmethod
    def fit(cls, history: History, settings: Settings) -> Self:
        events, popularity, threads = history.events, history.popularity, history.threads
        owners, sizes = events.pattern.rows()[events.steps.indptr[:-1]], events.steps.row_counts()
        baskets = events.steps.only(events.steps.repeat_by_row(sizes <= MAX_STEP))
        by_step = baskets.matrix(baskets.repeat_by_row((sizes**-0.5).astype(np.float32)))
        by_item = transposed(by_step, threads)

        def count(band: np.ndarray, scales: np.ndarray | None = None) -> sparse.csr_array:
            k, window = settings.n_neighbors * 3 // 2, (band, owners)
            return top_product(
                by_item, by_step, k, threads, scales=scales, keep_diagonal=False, window=window
            )

        after = 1 / np.arange(1, max(round(WINDOW / sizes.mean()), 2) + 1)
        nearby = count(np.concatenate([after[::-1] / 2, [1], after]), popularity**-0.4)
        following = count(np.array([0, 0, 0, 1, 0.3]))
        late, items = 0.7**events.steps_back, events.pattern
        return cls(
            scale_rows(nearby, popularity**-0.6),
            scale_rows(following, 1 / (popularity + 3)),
            np.log((items.column_sums(late) + 3 * late.mean()) / (items.column_counts() + 3)),
        )

    @cached_property
    def _roots(self) -> sparse.csr_array:
        """They favour an item that several of the user's lead to, over one with a single link."""
        return with_data(self.nearby, np.sqrt(self.nearby.data))

    @cached_property
    def _backward(self) -> sparse.csr_array:
        return transposed(self.nearby, Threads(1))

    def terms(self, history: History) -> list[Term]:
        short, last, long = map(history.query, ["short", "last", "long"])
        return [
            *(Paths(query, self.nearby) for query in (short, last, long)),
            *(Paths.two_hops(query, self.nearby, history.threads) for query in (short, last)),
            Paths(short, self._roots),
            Paths(short, self._backward),
            Paths(last, self.following),
            Offsets(self.lateness[None]),
        ]

    @classmethod
    def from_state(cls, state: State, n_items: int) -> Self:
        matrices = (state.sparse(name, n_items, n_items) for name in ("nearby", "following"))
        return cls(next(matrices), next(matrices), state.array("lateness", n_items))
