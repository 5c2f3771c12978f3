"""What has features like those of the user's items, and what features say of a newcomer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from ...._kernels.vector import MAX_K, as_rows, zero_rows
from ...._solvers.neighbors import diagonal, transposed
from ...._utils.lazy import lazy
from ...._utils.state import State
from ...._utils.threads import Threads
from ...._utils.typing import Matrix
from ..history import History
from ..score.terms import ALL, LONG, Cosine, Factors, ItemBias, Path, Space, Term
from ..training import Change, Removal, Saved, Survey, Training
from .base import Params, Signal
from .newcomers import Newcomers, strongest_by_feature, unit_rows
from .taste import Taste
from .together import Together

# In a catalogue above the first size, a list goes by so many of the user's sparse features, and by
# so many items of each. A common word would otherwise lead to the whole catalogue.
LARGE_CATALOGUE, MAX_FEATURES, ITEMS_PER_FEATURE = 20_000, 30, 300
# A newcomer borrows the scores of so many of the user's best items by "together".
N_BORROWED = 120
# So many users of its own halve what it borrows. With fewer, its first picks would sink it.
HALVING_USERS = 4
_ONE_THREAD = Threads(1)


@dataclass(frozen=True)
class Content(Signal):
    words = "like their items"
    needs = "item_features"
    scores_newcomers = True
    # Items × features. The model saves and updates them, and this only refers to them.
    features: Matrix
    # None if nothing was learned of newcomers. They then have only their cosine.
    newcomers: Newcomers | None = None
    # The model's other signals, if it has these. See `linked`.
    taste: Taste | None = None
    together: Together | None = None

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return survey.has_features

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        is_large = survey.facts.n_items > LARGE_CATALOGUE
        return {"n_features": MAX_FEATURES, "n_items": ITEMS_PER_FEATURE} if is_large else {}

    def item_vectors(self) -> Matrix:
        return self.features

    def linked(self, others: Mapping[str, Signal]) -> Self:
        by_type: dict[type, Any] = {type(signal): signal for signal in others.values()}
        return replace(self, taste=by_type.get(Taste), together=by_type.get(Together))

    def terms(self) -> dict[str, Term]:
        profile = LONG if self.facts.uses_order else ALL
        n_middles = int(self.params.get("n_features") or self.features.shape[1])
        by_features = partial(Path, first=lambda: self._by_item, n_middles=n_middles)
        rule: dict[str, Any] = {"prior": 0.15, "is_simple_rule": True}
        terms: dict[str, Term] = {
            "cosine": Cosine(profile, lambda: self.space, **rule)
            if self._is_dense
            else by_features(profile, lambda: self._by_feature, **rule)
        }
        if self.newcomers is None:
            return terms
        new: dict[str, Term] = {
            "new": ItemBias(lambda: self._spread(1), is_intercept=True),
            "new_users": ItemBias(lambda: self._spread(self._outputs[:, -1]), prior=0.05),
            "new_near": Path(ALL, lambda: self._lent, root_prior=0.1),
        }
        if not self._is_dense:
            new["new_cosine"] = by_features(
                ALL, lambda: self._new_by_feature, root_prior=0.2, **rule
            )
        if self.taste is not None:
            for name, halves in [("new_alike", [1, 0]), ("new_taste", [0, 1])]:
                lanes = partial(np.repeat, halves, len(self.newcomers.lanes))
                new[name] = Factors(lanes, lambda: self._new_space, self, prior=0.2)
        if self.together is not None:
            similarities = partial(self.together.matrices.__getitem__, "similarities")
            new["new_borrowed"] = Path(
                ALL, lambda: self._lent, first=similarities, n_middles=N_BORROWED, root_prior=0.3
            )
        flags: dict[str, Any] = {"is_for_newcomers": True, "is_idle": not len(self.newcomers.items)}
        return terms | {name: replace(term, **flags) for name, term in new.items()}

    # The cosine.

    @property
    def _is_dense(self) -> bool:
        return isinstance(self.features, np.ndarray) and self.features.shape[1] <= MAX_K

    @lazy
    def space(self) -> Space:
        return Space.of(as_rows(self._by_item))

    @lazy
    def _by_item(self) -> Matrix:
        units = normalize(self.features).astype(np.float32)
        return units if self._is_dense else sparse.csr_array(units)

    @lazy
    def _by_feature(self) -> sparse.csr_array:
        features = self._by_item
        if self.newcomers is not None and len(self.newcomers.items):
            # A newcomer's cosine has a weight of its own.
            features = diagonal(1 - self._spread(1)) @ features
        return self._index(features, np.log(2 + self.sums["users"]))

    def _index(self, features: sparse.csr_array, priorities: np.ndarray) -> sparse.csr_array:
        if "n_items" not in self.params:
            return transposed(features, _ONE_THREAD)
        return strongest_by_feature(features, priorities, int(self.params["n_items"]), _ONE_THREAD)

    # The newcomers.

    @property
    def _outputs(self) -> np.ndarray:
        assert self.newcomers is not None
        return self.newcomers.outputs

    @lazy
    def _placing(self) -> sparse.csr_array:
        """Items × newcomers. What a newcomer borrows fades as it gets users of its own."""
        assert self.newcomers is not None
        items = self.newcomers.items
        shares = np.exp2(-self.sums["users"][items] / HALVING_USERS).astype(np.float32)
        return sparse.csr_array(
            (shares, (items, np.arange(len(items)))), (self.facts.n_items, len(items))
        )

    def _spread(self, values: np.ndarray | float) -> np.ndarray:
        """From a value of each newcomer to one of each item, which is 0 for the others."""
        return self._placing @ (values * np.ones(self._placing.shape[1]))

    @lazy
    def _new_by_feature(self) -> sparse.csr_array:
        shares = self._spread(1)
        return self._index(diagonal(shares) @ self._by_item, shares)

    @lazy
    def _lent(self) -> sparse.csr_array:
        """Lenders × items."""
        assert self.newcomers is not None
        return transposed(self._placing @ self.newcomers.loans, _ONE_THREAD)

    @lazy
    def _new_space(self) -> Space:
        """Two halves: the direction of a newcomer's vector of taste, and that vector."""
        directions, vectors = np.hsplit(self._outputs[:, :-1], 2)
        both = self._placing @ np.hstack([unit_rows(directions), vectors])
        return Space.of(as_rows(both), follows_paths=True)

    def _directions(self, history: History, pairs: slice) -> np.ndarray:
        """What each pair adds to the first half of its user's vector."""
        assert self.newcomers is not None
        assert self.taste is not None
        items, lanes = history.pairs.indices[pairs], self.newcomers.lanes
        vectors = unit_rows(self.taste.vectors[items][:, lanes])
        vectors += self._new_space.vectors[items, : len(lanes)]
        return vectors * history.all[pairs, None].astype(np.float32)

    def user_vectors(self, history: History) -> np.ndarray:
        """Two halves, as in `_new_space`: their items' mean direction, and their taste."""
        assert self.newcomers is not None
        assert self.taste is not None
        lanes, filled = self.newcomers.lanes, history.pairs.row_counts() > 0
        vectors, starts = zero_rows(len(filled), 2 * len(lanes)), history.pairs.indptr[:-1][filled]
        vectors[filled, : len(lanes)] = np.add.reduceat(
            self._directions(history, slice(None)), starts
        )
        vectors[:, len(lanes) : 2 * len(lanes)] = self.taste.user_vectors(history)[:, lanes]
        return vectors

    def contributions(self, history: History, pairs: slice, targets: np.ndarray) -> np.ndarray:
        assert self.newcomers is not None
        assert self.taste is not None
        lanes, of_taste = self.newcomers.lanes, zero_rows(len(targets), self.taste.vectors.shape[1])
        directions, of_taste[:, lanes] = np.hsplit(targets[:, : 2 * len(lanes)], 2)
        by_direction = self._directions(history, pairs) @ directions.T
        return by_direction + self.taste.contributions(history, pairs, of_taste)

    # Fitting, updating and saving.

    @classmethod
    def fit(cls, log: Training, params: Params, warm_start: Self | None = None) -> Self:
        return cls(*cls.summed(log, params), log.features)

    def with_newcomers(self, hidden: np.ndarray, threads: Threads) -> Self:
        n_users = self.sums["users"].copy()
        n_users[hidden] = 0
        vectors = self.taste.vectors if self.taste else np.empty((len(n_users), 0), np.float32)
        newcomers = Newcomers.fit(self._by_item, n_users, vectors, threads)
        return replace(self, sums={"users": n_users}, newcomers=newcomers)

    def updated(self, change: Change) -> Self:
        signal = replace(super().updated(change), features=change.features)
        if self.newcomers is None or change.features is self.features:
            return signal
        n_users = signal.sums["users"]
        newcomers = self.newcomers.updated(change.items, signal._by_item, n_users, change.threads)
        return replace(signal, newcomers=newcomers)

    def erased(self, removal: Removal) -> Self:
        newcomers = self.newcomers and self.newcomers.only(removal.items)
        return replace(super().erased(removal), features=removal.features, newcomers=newcomers)

    def state(self, holds_history: bool) -> dict[str, Any]:
        newcomers = self.newcomers and self.newcomers.state()
        return super().state(holds_history) | {"newcomers": newcomers}

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        features: Any = saved.features
        state.require(features is not None, "features", "is missing")
        newcomers = state["newcomers"] and Newcomers.from_state(
            state.part("newcomers"), *features.shape
        )
        return cls(*cls.restored(state, saved), features, newcomers)
