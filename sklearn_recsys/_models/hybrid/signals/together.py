"""What the users of the same items have."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from ...._data.erasure import only_most, with_columns
from ...._data.pairs import Pattern
from ...._kernels.hybrid.arrays import SQUARE
from ...._solvers.cooccurrence import Baskets, Neighbors
from ...._solvers.neighbors import diagonal, top_product, transposed
from ...._utils.arrays import spaced
from ...._utils.lazy import lazy
from ...._utils.state import INTEGERS, State
from ...._utils.threads import Threads
from ..history import History
from ..score.terms import ALL, Path, Term
from ..training import BasketsOf, Change, Removal, Saved, Survey, Training
from .base import Params, Signal

N_NEAREST = 100
# The nearest users are looked for in a sample of at most so many users and about so many likes,
# and among so many of each item's users. The cost of a list then has a bound.
MAX_USERS, MAX_LIKES, USERS_PER_ITEM = 100_000, 3_000_000, 300


@dataclass(frozen=True)
class Together(Signal):
    words = "goes with their items"
    guides_shortlist = True
    # The sample: its users, in order, and their likes.
    sample: np.ndarray
    likes: Pattern

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        return {"n_neighbors": survey.n_neighbors, "n_middles": survey.n_middles}

    @classmethod
    def cooccurrences(cls, params: Params) -> dict[str, tuple[Neighbors, BasketsOf]]:
        """The similarities of ItemKNN."""
        return {"similarities": (Neighbors(int(params["n_neighbors"]), 0.5, 0.5), _user_baskets)}

    def terms(self) -> dict[str, Term]:
        def similarities() -> sparse.csr_array:
            return self.matrices["similarities"]

        path, facts = partial(Path, matrix=similarities), self.facts
        terms: dict[str, Term] = {
            "all": path(ALL, prior=-0.05, root_prior=0.05, is_simple_rule=True),
            "close": path(ALL, power=SQUARE, root_prior=0.2),
            "rare": path(
                lambda history: history.all * self._rarity[history.pairs.indices], root_prior=0.05
            ),
        }
        if facts.has_values:
            terms["unweighted"] = path(lambda history: history.profile(history.weights))
        if facts.has_other_types:
            terms["targets"] = path(lambda history: history.profile(history.has_target))
        return terms | {
            "two_hops": path(
                ALL, first=similarities, n_middles=int(self.params["n_middles"]), prior=-0.05
            ),
            "nearest_users": Path(
                ALL,
                lambda: self._items_by_user,
                first=lambda: self._users_by_item,
                n_middles=N_NEAREST,
                sharpens=True,
                root_prior=0.2,
            ),
        }

    @lazy
    def _rarity(self) -> np.ndarray:
        return (self.sums["users"] + 1) ** -0.5

    @lazy
    def _items_by_user(self) -> sparse.csr_array:
        return self.likes.matrix(np.ones(len(self.likes.indices), np.float32))

    @lazy
    def _users_by_item(self) -> sparse.csr_array:
        """rarity / √(the user's number of items), for the users with fewest items."""
        users, threads = transposed(self._items_by_user, Threads(1)), Threads(1)
        scales = self.likes.row_counts().clip(1) ** -0.5
        return top_product(diagonal(self._rarity), users, USERS_PER_ITEM, threads, scales=scales)

    # The sample.

    @classmethod
    def fit(cls, log: Training, params: Params, warm_start: Self | None = None) -> Self:
        sizes = log.sizes()
        most = min(MAX_USERS, max(len(sizes) * MAX_LIKES // sizes.sum(), 1))
        sample = spaced(len(sizes), most)
        return cls(*cls.summed(log, params), sample, log.likes(sample))

    def updated(self, change: Change) -> Self:
        """The sample's users get their new likes, and other users join it while it has room."""
        touched, sampled, old = change.users.touched, change.users.old[self.sample], self.likes
        joins = np.isin(touched, sampled)
        if len(old.indices) < MAX_LIKES:
            room = MAX_USERS - len(sampled)
            joins |= np.cumsum(~joins) <= room
        new = change.after.pairs.take(np.flatnonzero(joins))[0]
        both = Pattern(
            np.concatenate([new.indptr, new.indptr[-1] + old.indptr[1:]]),
            np.concatenate([new.indices, change.items.old[old.indices]]),
            new.n_columns,
        )
        # Of a user who is in both, this finds the new row.
        sample, rows = np.unique(np.concatenate([touched[joins], sampled]), return_index=True)
        return replace(super().updated(change), sample=sample, likes=both.take(rows)[0])

    def erased(self, removal: Removal) -> Self:
        stays, items = removal.users[self.sample], removal.items
        likes = only_most(self.likes, self.likes.repeat_by_row(stays) & items[self.likes.indices])
        sample = (np.cumsum(removal.users) - 1)[self.sample[stays]]
        likes = with_columns(likes.without_empty(~stays), items)
        return replace(super().erased(removal), sample=sample, likes=likes)

    def state(self, holds_history: bool) -> dict[str, Any]:
        likes = None if holds_history else self._items_by_user
        return super().state(holds_history) | {"sample": self.sample, "likes": likes}

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        sample = state.array("sample", None, dtypes=INTEGERS)
        is_known = ((sample >= 0) & (sample < saved.n_users)).all()
        state.require(is_known, "sample", "has an unknown user")
        if saved.history is None:
            matrix = state.sparse("likes", len(sample), saved.facts.n_items)
            likes = Pattern(matrix.indptr.astype(np.int64), matrix.indices, matrix.shape[1])
        else:
            likes = History.to_learn_from(saved.history.take(sample), saved.facts).pairs
        return cls(*cls.restored(state, saved), sample, likes)


def _user_baskets(history: History, is_new: np.ndarray | None) -> Baskets:
    if is_new is not None:
        # A pair counts again when it gets a better type, as when a viewed item is bought.
        is_new = history.weights > history.greatest(np.where(is_new, 0, history.event_weights))
    return Baskets.of_users(history.pairs, 0.5, history.weights, is_new)
