"""What a fit finds out about a log before any signal is learned. An update moves only `now`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..._utils.state import State


@dataclass(frozen=True)
class Facts:
    # By event type: what an event counts for, and whether the lists should bring it about.
    type_weights: np.ndarray
    is_target: np.ndarray
    # By item: whether nearly every user has it, as they do a checkout page.
    is_ubiquitous: np.ndarray
    # A user with more events than this is taken for a crawler, and teaches the signals nothing.
    max_events: float
    # Whether `y` differs between events.
    has_values: bool
    # Whether some user has several times, and whether the signals may use their order.
    has_times: bool = False
    uses_order: bool = False
    # Whether times compare across users, as dates do and positions do not.
    has_clock: bool = False
    # In the unit of the times: the time as of which sums have faded, and the log's length.
    now: float = 0.0
    span: float = 1.0

    @property
    def n_items(self) -> int:
        return len(self.is_ubiquitous)

    @property
    def counts_steps(self) -> bool:
        """Whether the times are only each user's positions, such as 1, 2, 3."""
        return self.has_times and not self.has_clock

    @property
    def has_types(self) -> bool:
        return len(self.type_weights) > 1

    @property
    def has_other_types(self) -> bool:
        """Whether some events are not targets."""
        return not self.is_target.all()

    def state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State, n_items: int, n_types: int) -> Self:
        state.require(state.number("span") > 0, "span", "is not positive")
        return cls(
            state.array("type_weights", n_types),
            state.array("is_target", n_types, dtypes=[np.bool_]),
            state.array("is_ubiquitous", n_items, dtypes=[np.bool_]),
            state.number("max_events"),
            bool(state["has_values"]),
            bool(state["has_times"]),
            bool(state["uses_order"]),
            bool(state["has_clock"]),
            state.number("now"),
            state.number("span"),
        )
