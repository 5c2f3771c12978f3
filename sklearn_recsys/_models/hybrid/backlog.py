"""The updates that the item-to-item counts have yet to follow.

Adding to those counts rewrites them all, however few the rows. So small batches wait, and the
signals that have such counts take several at once.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._data.events import Events
from ..._data.ids import IndexUpdate
from ..._data.interactions import Batch
from ..._data.store import Store
from ..._utils.state import INTEGERS, State
from .training import Saved


@dataclass(frozen=True)
class Backlog:
    """All the batches since the last count, as one. A batch with a new item never waits."""

    # The present position of each user who existed at the last count.
    old: np.ndarray
    # Those who have had rows since, and their histories at that time.
    touched: np.ndarray
    before: Events

    def joined(self, batch: Batch, store: Store) -> Batch:
        """One batch for both. `store` has all the new rows."""
        users, items = batch.users, batch.items
        pattern = self.before.pattern.renumbered(items.old, len(items.ids))
        both = Events.stack([replace(self.before, pattern=pattern), batch.before])
        # Of a user who is in both, this finds the earlier history.
        touched, rows = np.unique(
            np.concatenate([users.old[self.touched], users.touched]), return_index=True
        )
        users = IndexUpdate(users.ids, users.old[self.old], touched)
        return replace(batch, users=users, before=both.take(rows), after=store.take(touched))

    def state(self) -> dict[str, Any]:
        return {"old": self.old, "touched": self.touched, "before": self.before.state()}

    @classmethod
    def from_state(cls, state: State, saved: Saved) -> Self:
        def users(name: str) -> np.ndarray:
            found = state.array(name, None, dtypes=INTEGERS)
            gaps = np.diff(found, prepend=-1, append=saved.n_users)
            state.require(gaps.min() > 0, name, "has an unknown user, or is not in order")
            return found

        touched, facts = users("touched"), saved.facts
        sizes = len(touched), facts.n_items, len(facts.type_weights)
        return cls(users("old"), touched, Events.from_state(state.part("before"), *sizes))
