"""The hybrid's lists for a product page."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..._base import Mixin, Query, on_snapshot
from ..._data.events import Events, Rows
from ..._data.features import dense
from ..._lists.filters import ItemFilter
from ..._lists.rules import Rules, neighbor_queries
from ..._lists.scorer import Scorer
from ..._lists.top_n import Lists
from ..._lists.vectors import row_norms
from ..._solvers.blend import reciprocal
from ..._utils.params import check_choice
from ..._utils.threads import Threads
from ..._utils.typing import IdsLike, Matrix
from .columns import as_latest_steps
from .mixture import Mixture


@dataclass(frozen=True)
class _MeanCosines(Scorer):
    """Scores items for the query items in `users`, over the spaces in which they have vectors."""

    # Item vectors, and 1 over their lengths, or 0.
    spaces: list[tuple[Matrix, np.ndarray]]

    def n_vectors(self, items: np.ndarray) -> np.ndarray:
        return np.sum([scales[items] > 0 for _, scales in self.spaces], axis=0)

    def block(self, rows: np.ndarray) -> np.ndarray:
        items, means = self.users[rows], np.zeros((len(rows), self.n_items))
        missing = np.zeros_like(means)
        for vectors, scales in self.spaces:
            # In this order, SciPy does not transpose the whole of a sparse matrix.
            cosines = dense(vectors @ vectors[items].T).T * scales
            cosines *= (scales[items] / self.n_vectors(items).clip(1))[:, None]
            means += cosines
            # The share of the mean for which a listed item has no vector.
            missing += np.outer((scales[items] > 0) / self.n_vectors(items).clip(1), scales == 0)
        # Each such cosine is taken to be half the mean of the item's others.
        means *= 1 + missing / 2 / (1 - missing).clip(1e-9)
        return means.clip(-1, 1, out=means)


class SimilarItemsMixin(Mixin):
    _mixture: Mixture

    @on_snapshot
    def similar_items(
        self,
        items: IdsLike | None,
        n: int = 10,
        *,
        relation: Literal["alike", "next"] = "alike",
        among: IdsLike | None = None,
        exclude: IdsLike | None = None,
        rules: Rules | None = None,
    ) -> pd.DataFrame:
        """List the other items to show on each item's page.

        Parameters
        ----------
        items : one id, a list of ids, or None for all items
        n : int, default=10
        relation : {"alike", "next"}, default="alike"
            "alike" lists what could stand in for the item. The score is the mean of two cosines,
            between the vectors of "taste" and between the features. If the item has only one of
            them, as a new one does, that one is used. If it has neither, it gets no rows.
            "next" is the list of a visitor who has only that item, as a target event.
        among : list of item ids, default=None
            List only these. Those that the model does not know are left out.
        exclude : list of item ids, default=None
            Never list these.
        rules : Rules, default=None
            Filters, caps, quotas and boosts. The other arguments hold as well.

        Returns
        -------
        DataFrame with the columns item, neighbor, score and rank
        """
        check_is_fitted(self)
        check_choice("relation", relation, ["alike", "next"])
        queries, rows, keep = neighbor_queries("item", items, self.item_ids_, among, exclude, rules)
        lists = (self._alike if relation == "alike" else self._next)(rows, n, keep)
        return lists.frame(queries, self.item_ids_, ("item", "neighbor"))

    def _alike(self, items: np.ndarray, n: int, keep: ItemFilter) -> Lists:
        found = (signal.item_vectors() for signal in self._mixture.signals.values())
        spaces = [vectors for vectors in found if vectors is not None]
        if not spaces:
            raise ValueError(
                "relation='alike' needs a signal with vectors, such as 'taste', and the model has "
                f"{[*self._mixture.signals]}. Fit it with one, or pass relation='next'."
            )
        scaled = [(vectors, reciprocal(row_norms(vectors))) for vectors in spaces]
        scorer = _MeanCosines(items, self._training.popularity, scaled)
        with Threads(self.n_jobs) as threads:
            lists = scorer.lists(n, keep, threads)
        lists.items[scorer.n_vectors(items) == 0] = -1
        return lists

    def _next(self, items: np.ndarray, n: int, keep: ItemFilter) -> Lists:
        facts, visitors, times = self._mixture.facts, np.arange(len(items)), None
        if self._training.clock:
            times = as_latest_steps(None, visitors, np.full(len(items), -np.inf), facts)
        best_target = np.where(facts.is_target, facts.type_weights, -1).argmax()
        types = np.full(len(items), best_target, np.int8)
        visits = Rows(visitors, items.astype(np.int32), None, None, times, types)
        given = Events.of(visits, (len(items), len(self.item_ids_)))
        return self._lists(Query(visitors, given, exclude_seen=True), n, keep)
