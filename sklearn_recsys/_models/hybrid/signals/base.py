"""What a signal is: sums and counts over a log's users, and the terms that are made of them.

A signal declares everything about itself here, and the rest of the hybrid knows none by name. To
add one, write its file and name it in `SIGNALS`. To add a term, give it a new name in `terms`. A
model that was saved without the term gives it the weight 0.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from ...._solvers.cooccurrence import Neighbors, of_items
from ...._utils.state import State
from ...._utils.threads import Threads
from ...._utils.typing import Matrix
from ..counts import FadedCount
from ..facts import Facts
from ..history import History
from ..score.terms import Term
from ..training import BasketsOf, Change, Removal, Saved, Sums, Survey, Training

# By name, which is part of the file format.
Params = dict[str, float]
# A signal's first four fields.
Fields = tuple[Facts, Params, Sums, dict[str, sparse.csr_array]]


@dataclass(frozen=True)
class Signal(ABC):
    # What a report says of an item that this signal lifts, if anything.
    words: ClassVar[str | None] = None
    # What `is_possible` asks of a log, for an error.
    needs: ClassVar[str] = ""
    # Whether a model with this signal lets all its signals use the order of a user's steps.
    brings_order: ClassVar[bool] = False
    # Whether its paths reach most of a user's best items, so that a shortlist can rely on them.
    guides_shortlist: ClassVar[bool] = False
    # Whether it overrides `with_newcomers`.
    scores_newcomers: ClassVar[bool] = False

    facts: Facts
    params: Params
    # By item, what `summands` add up to. "users" is always there.
    sums: Sums
    # Items × items, what `cooccurrences` asks for.
    matrices: dict[str, sparse.csr_array]

    @abstractmethod
    def terms(self) -> dict[str, Term]:
        """By name. The names are part of the file format."""

    @classmethod
    def is_possible(cls, survey: Survey) -> bool:
        return True

    @classmethod
    def choose_params(cls, survey: Survey) -> Params:
        return {}

    @classmethod
    def counts(cls, facts: Facts, params: Params) -> dict[str, FadedCount]:
        """By name, the sums that can also be had as of an earlier moment.

        A hold-out that replays the log gives no weight to the biases of a signal that has none.
        """
        return {}

    @classmethod
    def summands(cls, history: History, params: Params) -> dict[str, np.ndarray]:
        """By the name of any other sum, what each pair adds to its item's."""
        return {}

    @classmethod
    def cooccurrences(cls, params: Params) -> dict[str, tuple[Neighbors, BasketsOf]]:
        """By name, the item-to-item counts to make."""
        return {}

    def item_vectors(self) -> Matrix | None:
        """Those whose cosines say which items are alike, if it has any."""
        return None

    def fallback(self) -> dict[str, float]:
        """Its biases that may rank items for an unknown user, with the weights to start from.

        The last signal that has any gives those users' scores.
        """
        return {}

    def linked(self, others: "Mapping[str, Signal]") -> Self:
        """With what it uses of the model's other signals, as they now are."""
        return self

    def with_newcomers(self, hidden: np.ndarray, threads: Threads) -> Self:
        """With terms for the items that have no rows, among which the `hidden` ones count."""
        return self

    def warm_start(self) -> Self | None:
        """What a second fit can start from. All else is freed before that fit."""
        return None

    # A signal that learns more than sums and counts overrides the methods below.

    @classmethod
    def fit(cls, log: Training, params: Params, warm_start: Self | None = None) -> Self:
        return cls(*cls.summed(log, params))

    @classmethod
    def summed(cls, log: Training, params: Params) -> Fields:
        sums = log.total(partial(cls.sums_of, params=params))
        matrices = {
            name: log.count(neighbors, baskets, sums["users"])
            for name, (neighbors, baskets) in cls.cooccurrences(params).items()
        }
        return log.facts, params, sums, matrices

    @classmethod
    def sums_of(cls, history: History, params: Params) -> Sums:
        summands = {"users": history.ones} | cls.summands(history, params)
        for name, count in cls.counts(history.facts, params).items():
            summands[name] = count.summands(history)
        return {name: history.pairs.column_sums(v).astype(float) for name, v in summands.items()}

    def updated(self, change: Change) -> Self:
        facts = change.after.facts
        before, after = (self.sums_of(side, self.params) for side in (change.before, change.after))
        counts, sums, matrices = self.counts(facts, self.params), {}, {}
        for name, values in self.sums.items():
            # The touched users' part is replaced, and the other users' part only fades.
            others = change.items.grow(values) - before[name]
            share = counts.get(name, FadedCount()).kept_share(facts.now - self.facts.now)
            sums[name] = share * others + after[name]
        for name, matrix in self.matrices.items():
            neighbors, baskets = self.cooccurrences(self.params)[name]
            if change.whole is not None:
                matrices[name] = change.whole.count(neighbors, baskets, sums["users"])
            else:
                start = neighbors.counts_in(matrix, self.sums["users"], change.items)
                added = baskets(change.after, change.is_new)
                matrices[name] = neighbors.count(added, sums["users"], change.threads, start)
        return replace(self, facts=facts, sums=sums, matrices=matrices)

    def erased(self, removal: Removal) -> Self:
        sums, matrices, stays = self.sums, {}, removal.items
        if removal.histories:
            before, after = (self.sums_of(side, self.params) for side in removal.histories)
            sums = {name: values - (before[name] - after[name]) for name, values in sums.items()}
        for name, matrix in self.matrices.items():
            neighbors, baskets = self.cooccurrences(self.params)[name]
            if removal.whole is not None:
                matrices[name] = removal.whole.count(neighbors, baskets, sums["users"][stays])
                continue
            if sides := [baskets(side, None) for side in removal.histories]:
                n_users = [self.sums["users"], sums["users"]]
                matrix = neighbors.replaced(matrix, sides, n_users, removal.threads)
            matrices[name] = of_items(matrix, stays)
        sums = {name: values[stays] for name, values in sums.items()}
        return replace(self, facts=removal.facts, sums=sums, matrices=matrices)

    def state(self, holds_history: bool) -> dict[str, Any]:
        """With `holds_history`, what can be derived from `Saved.history` may be left out."""
        return {"params": self.params, "sums": self.sums, "matrices": self.matrices}

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        return cls(*cls.restored(state, saved))

    @classmethod
    def restored(cls, state: State, saved: Saved) -> Fields:
        n_items = saved.facts.n_items
        params = {name: state.part("params").number(name) for name in state["params"]}
        sums = {name: state.part("sums").array(name, n_items) for name in ["users", *state["sums"]]}
        matrices = {
            name: state.part("matrices").sparse(name, n_items, n_items)
            for name in state["matrices"]
        }
        return saved.facts, params, sums, matrices

    def __getstate__(self) -> dict[str, Any]:
        """Without what is derived on first use."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def linked(signals: dict[str, Signal]) -> dict[str, Signal]:
    return {name: signal.linked(signals) for name, signal in signals.items()}
