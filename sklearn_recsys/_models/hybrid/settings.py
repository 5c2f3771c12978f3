"""What a fit decides about a log before any signal is learned. An update moves only `now`."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..._utils.state import State


@dataclass(frozen=True)
class Settings:
    # Those of "taste".
    k: int
    w0: float
    seed: int

    n_neighbors: int
    # How many items a path of two hops goes on from.
    n_middles: int

    # By event type: what an event counts for, and whether the lists should bring it about.
    type_weights: np.ndarray
    is_target: np.ndarray
    # Whether `y` differs between events.
    has_values: bool
    # By item: whether nearly every user has it, as they do a checkout page.
    is_ubiquitous: np.ndarray
    # A user with more events than this is taken for a crawler, and teaches the signals nothing.
    max_events: float
    # A user with more items than this has a smaller say in each trend.
    usual_items: float

    # Whether some user has several times, and whether the signals may use their order.
    has_times: bool
    uses_order: bool
    # Whether times compare across users, as dates do and positions do not.
    has_clock: bool
    # How many steps to either side of an item count as near it.
    window: int
    # In the unit of the times: the present, the log's length, and the half-lives of trends.
    now: float
    span: float
    half_lives: np.ndarray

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
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_state(cls, state: State, n_items: int, n_types: int) -> Self:
        values: dict[str, Any] = {
            "type_weights": state.array("type_weights", n_types),
            "is_target": state.array("is_target", n_types, dtypes=[np.bool_]),
            "is_ubiquitous": state.array("is_ubiquitous", n_items, dtypes=[np.bool_]),
            "half_lives": state.array("half_lives", 3),
        }
        for field in fields(cls):
            if field.name not in values:
                values[field.name] = field.type(state.number(field.name))  # type: ignore[operator]
        state.require(min(values["span"], *values["half_lives"]) > 0, "span", "is not positive")
        return cls(**values)
