"""What comes soon after the user's latest items."""

from functools import partial

import numpy as np
from scipy import sparse

from ...._kernels.hybrid.arrays import ROOT
from ...._solvers.cooccurrence import Baskets, Neighbors
from ...._solvers.neighbors import transposed
from ...._utils.lazy import lazy
from ...._utils.threads import Threads
from ..history import History
from ..score.terms import LAST, LONG, SHORT, ItemBias, Path, Term
from ..training import BasketsOf, Survey
from .base import Params, Signal

# A larger step is an import, not a basket. It says nothing of order, and would cost its square.
MAX_STEP = 500
# The window reaches about this many items to either side, and at least 2 steps.
WINDOW_ITEMS = 10


class Order(Signal):
    words = "often comes next"
    needs = "a time column (time_col) in which some user has more than one time"
    brings_order = guides_shortlist = True

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return survey.facts.has_times

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        steps = survey.sample.baskets[0]
        return {
            "n_neighbors": survey.n_neighbors * 3 // 2,
            "n_middles": survey.n_middles,
            "window": max(round(WINDOW_ITEMS * steps.n_rows / len(steps.indices)), 2),
        }

    @classmethod
    def summands(cls, history: History, params: Params) -> dict[str, np.ndarray]:
        """How many events an item has, and how many are near the end of their users' histories."""
        return {"events": history.by_pair(None), "late": history.by_pair(0.7**history.steps_back)}

    @classmethod
    def cooccurrences(cls, params: Params) -> dict[str, tuple[Neighbors, BasketsOf]]:
        """How often the second item is within the window of the first, and how often next."""
        k, after = int(params["n_neighbors"]), 1 / np.arange(1, params["window"] + 1)
        # The weights of the steps before an item's own, of that step, and of those after it.
        nearby = np.concatenate([after[::-1] / 2, [1], after])
        following = np.array([0, 0, 0, 1, 0.3])
        return {
            "nearby": (Neighbors(k, 0.6, 0.4), partial(_steps, nearby)),
            "following": (Neighbors(k, 1, 0, smoothing=4), partial(_steps, following)),
        }

    def terms(self) -> dict[str, Term]:
        def nearby() -> sparse.csr_array:
            return self.matrices["nearby"]

        two_hops = partial(
            Path, matrix=nearby, first=nearby, n_middles=int(self.params["n_middles"])
        )
        return {
            "short": Path(SHORT, nearby, prior=0.15, root_prior=0.1, is_simple_rule=True),
            "last": Path(LAST, nearby),
            "long": Path(LONG, nearby, prior=-0.05),
            # Summing the links' roots favours an item that several of the user's items lead to.
            "agreed": Path(SHORT, nearby, ROOT),
            "preceding": Path(SHORT, lambda: self._backward, root_prior=-0.05),
            "following": Path(LAST, lambda: self.matrices["following"], root_prior=0.1),
            "short_two_hops": two_hops(SHORT),
            "last_two_hops": two_hops(LAST, prior=-0.05, root_prior=0.2),
            "lateness": ItemBias(
                self._lateness, lambda: np.log(self._late_share + 1e-30), prior=0.2
            ),
        }

    @lazy
    def _backward(self) -> sparse.csr_array:
        return transposed(self.matrices["nearby"], Threads(1))

    def _lateness(self) -> np.ndarray:
        """The log of the share of an item's events that are near the end of a history, smoothed."""
        late, events = self.sums["late"].clip(0), self.sums["events"]
        return np.log((late + 3 * self._late_share + 1e-30) / (events + 3))

    @lazy
    def _late_share(self) -> float:
        return self.sums["late"].clip(0).sum() / max(self.sums["events"].sum(), 1)


def _steps(band: np.ndarray, history: History, is_new: np.ndarray | None) -> Baskets:
    steps, owners, firsts = history.baskets
    sizes = steps.repeat_by_row(steps.row_counts())
    kept = sizes <= MAX_STEP
    weights = sizes**-0.5
    if history.facts.has_types:
        weights *= history.weights[history.places[firsts]]
    weights = weights[kept].astype(np.float32)
    is_new = None if is_new is None else is_new[firsts[kept]]
    return Baskets(steps.only(kept), weights, weights, is_new, band, owners)
