"""The hybrid's lists for a product page."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..._base import Mixin, Query, on_snapshot
from ..._data.events import Events, Rows
from ..._data.features import dense
from ..._lists.filters import ItemFilter
from ..._lists.mutual import neighbors
from ..._lists.rules import Rules, neighbor_queries
from ..._lists.scorer import Scorer
from ..._lists.top_n import QUERIES, Lists, block_size, select_by_columns
from ..._lists.vectors import row_norms, unit_rows
from ..._solvers.blend import reciprocal
from ..._solvers.neighbors import Cells, product_at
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

    def block(self, rows: np.ndarray) -> np.ndarray:
        return self._means(rows)(None)

    def top_n(self, rows: np.ndarray, n: int, keep: ItemFilter, threads: Threads) -> Lists:
        """In float32 and in squarer blocks: a product of a few whole rows waits for memory."""
        if len(rows) <= block_size(self.n_items):
            return super().top_n(rows, n, keep, threads)
        spaces = [(unit_rows(each).astype(np.float32), scales > 0) for each, scales in self.spaces]
        units, lists = replace(self, spaces=spaces), Lists.empty(len(rows), n, self.n_items, keep)

        def rank(part: np.ndarray) -> None:
            shape = len(part), self.n_items
            lists.put(part, select_by_columns(units._means(rows[part]), shape, n, keep[part]))

        threads.map(rank, np.array_split(np.arange(len(rows)), -(-len(rows) // QUERIES)))
        return lists

    def _means(self, rows: np.ndarray) -> Callable[[np.ndarray | None], np.ndarray]:
        """From some items, or None for all, to their scores for these rows.

        Only `top_n` asks for some, and it has made the vectors of unit length.
        """
        items, has = self.users[rows], np.array([scales > 0 for _, scales in self.spaces])
        queries = [unit_rows(vectors[items]).astype(vectors.dtype) for vectors, _ in self.spaces]
        kinds, of_kind = np.unique(has.T[items], axis=0, return_inverse=True)
        counts = kinds.sum(axis=1, keepdims=True).clip(1)
        # The share of the mean for which a listed item has no vector. Each such cosine is taken
        # to be half the mean of the item's others.
        missing = kinds / counts @ ~has
        factors = ((1 + missing / 2 / (1 - missing).clip(1e-9)) / counts).astype(np.float32)

        def score(others: np.ndarray | None) -> np.ndarray:
            cosines = (
                # In this order, SciPy does not transpose the whole of a sparse matrix.
                dense(vectors @ own.T).T * scales if others is None else _dots(own, vectors[others])
                for own, (vectors, scales) in zip(queries, self.spaces, strict=True)
            )
            means = reduce(iadd, cosines)
            means *= (factors if others is None else factors[:, others])[of_kind.ravel()]
            return means.clip(-1, 1, out=means)

        return score


def _dots(left: Any, right: Any) -> np.ndarray:
    if isinstance(left, np.ndarray):
        return left @ right.T
    # SciPy would build a sparse result, which common words fill.
    shape = left.shape[0], right.shape[0]
    return product_at(Cells.everywhere(*shape), left, right.T.tocsr()).reshape(shape)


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
            For many items at once with features it is in float32, so near ties may fall otherwise.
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
        norms = [row_norms(vectors) for vectors in spaces]
        with Threads(self.n_jobs) as threads:
            if len(spaces) == 1:
                lists = neighbors(spaces[0], items, "cosine", n, keep, threads, norms[0])
            else:
                scaled = list(zip(spaces, map(reciprocal, norms), strict=True))
                lists = _MeanCosines(items, self._training.popularity, scaled).lists(
                    n, keep, threads
                )
        lists.items[sum(lengths[items] for lengths in norms) == 0] = -1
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
