"""What the signals read of some users: their likes, and queries that weight them by age."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ..._solvers.neighbors import with_data
from ..._utils.threads import Threads
from .ranked_events import Events

# The weight of an item, by how many steps its user has taken since. Older items do not count.
FADES = {
    "last": np.ones(1),
    "short": 0.7 ** np.arange(16),
    "long": 1 / (1 + np.arange(200) / 3),
}


class History:
    def __init__(self, events: Events, threads: Threads) -> None:
        self.events, self.pairs, self.threads = events, events.pairs(), threads
        self._strengths: dict[str, sparse.csr_array] = {}
        self._queries: dict[str, sparse.csr_array] = {}

    @cached_property
    def popularity(self) -> np.ndarray:
        """Each item's number of users, plus 1."""
        return self.pairs.pattern.column_counts() + 1.0

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each pair occurs: in how many steps, or without an order in how many rows."""
        return self.pairs.weights if self.events.has_order else self.events.weights

    def strengths(self, fade: str) -> sparse.csr_array:
        """Users × items: log₂(1 + y) of "all" the pairs, or of the events under one of `FADES`."""
        if fade in self._strengths:
            return self._strengths[fade]
        if fade == "all":
            pattern, values = self.pairs.pattern, np.log1p(self.pairs.totals)
        else:
            ages = self.events.steps_back
            recent = ages < len(FADES[fade])
            pattern = self.events.pattern.only(recent)
            values = np.log1p(self.events.totals[recent]) * FADES[fade][ages[recent]]
        self._strengths[fade] = pattern.matrix((values / np.log(2)).astype(np.float32))
        return self._strengths[fade]

    def query(self, fade: str) -> sparse.csr_array:
        """The strengths, scaled so that each user's sum to 1."""
        if fade not in self._queries:
            self._queries[fade] = normalize_rows(self.strengths(fade))
        return self._queries[fade]


def normalize_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """With each row scaled to sum 1."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return with_data(matrix, matrix.data / np.bincount(rows, matrix.data).clip(1e-300)[rows])
