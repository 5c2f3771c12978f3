"""How a model's history holds what a table has beside the ids: times, event types and fading."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._utils.state import State
from .._utils.typing import Column, Duration
from .clock import Clock, Moments
from .durations import length_for
from .event_types import EventTypes, TypeCounts
from .ids import Ids
from .log import Log
from .pairs import MAX_HALVINGS
from .table import IdColumns, Table

# Beside Unix times, a half-life was meant in days if it is under the first number, and leaves the
# weight of fewer rows than the second.
_MOST_DAYS, _FEW_ROWS = 1000, 100


class ExtraColumns(NamedTuple):
    """The columns that a model reads beside the ids, as `Table.key` gives them."""

    time: Column = None
    event: Column = None


@dataclass(frozen=True)
class Summary:
    """What a first pass over a log finds."""

    user_ids: np.ndarray
    item_ids: np.ndarray
    # The rows that this process holds.
    n_rows: int
    # The lowest and the highest y, if there is one.
    value_range: tuple[float, float] | None
    columns: ExtraColumns
    moments: Moments | None
    types: TypeCounts | None
    # The last of the times, of shape (1,), even if the model does not read them.
    latest: np.ndarray | None
    # Whether the rows are only the first batch of a log.
    is_batch: bool = False

    def clock(self) -> Clock | None:
        if self.columns.time is None or self.moments is None:
            return None
        return Clock.of(self.columns.time, self.moments)


@dataclass(frozen=True)
class Coding:
    clock: Clock | None = None
    # In the clock's unit. With it, a history of pairs has faded weights.
    half_life: float | None = None
    types: EventTypes | None = None
    # Whether the history is `Events`, with the times and types, and not `Pairs`.
    keeps_events: bool = False

    @classmethod
    def fading(cls, summary: Summary, half_life: Duration | None, keeps_events: bool) -> Self:
        """For a model whose only use of times is a `half_life`."""
        clock, moments = summary.clock(), summary.moments
        if clock is None or moments is None or half_life is None:
            return cls()
        length = length_for(moments.times, half_life, "half_life")
        if isinstance(length, np.timedelta64):
            return cls(clock, float(length / np.timedelta64(1, "s")), None, keeps_events)
        coding = cls(clock, length, None, keeps_events)
        n_left = moments.counts @ coding.kept_share(clock.now - clock.elapsed(moments.times))
        is_unix = moments.median[0] > 10**8
        if is_unix and length < _MOST_DAYS and n_left < min(_FEW_ROWS, moments.counts.sum() / 100):
            raise ValueError(
                f"half_life={half_life!r} is in the unit of the times, which are like "
                f"{moments.median[0]}, and leaves the weight of {n_left:.0f} rows. For days beside "
                f"Unix seconds, pass {length * 86_400:.0f}."
            )
        return coding

    def kept_share(self, ages: np.ndarray | float) -> np.ndarray:
        """½ ** (age / half_life)"""
        assert self.half_life is not None
        return 0.5 ** np.clip(ages / self.half_life, 0, MAX_HALVINGS)

    def coded(self, log: Log, times: np.ndarray | None, types: Ids | None = None) -> Log:
        """The log, ready to be summed, given each row's time and type as a table has them."""
        if types is not None and self.types is not None:
            log = self.types.typed(log, types)
        if times is None or self.clock is None:
            no_times = np.broadcast_to(0.0, len(log.users.codes))
            return replace(log, elapsed=no_times) if self.keeps_events else log
        elapsed = self.clock.elapsed(times)
        if self.half_life is None:
            return replace(log, elapsed=elapsed)
        if self.keeps_events:
            return replace(log, elapsed=elapsed.clip(max=self.clock.now))
        return log.weighted(self.kept_share(self.clock.now - elapsed))

    def faded_update(self, log: Log, times: np.ndarray) -> Log:
        """Under a half-life, later rows make the whole history age."""
        assert self.clock is not None
        clock = self.clock.after(self.clock.elapsed(times))
        # Events keep their times, and fade as they are read.
        share = 1.0 if self.keeps_events else float(self.kept_share(clock.now - self.clock.now))
        log = replace(self, clock=clock).coded(log, times)
        return replace(log, clock=clock, kept_share=share)

    def faded_query(self, log: Log, times: np.ndarray) -> Log:
        """Each user's rows age to their own last, so that a list does not depend on the others."""
        assert self.clock is not None
        if self.keeps_events:
            return self.coded(log, times)
        elapsed, last = self.clock.elapsed(times), np.full(len(log.users.distinct), self.clock.now)
        self.clock.check_unit(elapsed)
        np.maximum.at(last, log.users.codes, elapsed)
        log = log.weighted(self.kept_share(last[log.users.codes] - elapsed))
        return replace(log, kept_share=self.kept_share(last - self.clock.now))

    def state(self) -> dict[str, Any]:
        clock, types = (part and part.state() for part in (self.clock, self.types))
        return vars(self) | {"clock": clock, "types": types}

    @classmethod
    def from_state(cls, state: State) -> Self:
        half_life = None if state["half_life"] is None else state.number("half_life")
        state.require(half_life is None or half_life > 0, "half_life", "is not positive")
        return cls(
            state["clock"] and Clock.from_state(state.part("clock")),
            half_life,
            state["types"] and EventTypes.from_state(state.part("types")),
            bool(state["keeps_events"]),
        )


def column_after_fit(table: Table, columns: IdColumns, fitted: str | int, usual: str) -> Column:
    """As with the ids: under the fitted name, the usual one, or in the same layout."""
    if table.n_columns == 2:
        return None
    for key in (fitted, usual):
        if table.has(key):
            return key
    if table.n_columns == columns.n_columns and not (table.names and columns.names):
        if not columns.names:
            return fitted
        # A time of several columns can be found only by their names.
        return columns.names.index(fitted) if fitted in columns.names else None
    return None


def times_after_fit(
    table: Table, log: Log, columns: IdColumns, clock: Clock, usual: str = "time"
) -> np.ndarray:
    if (column := column_after_fit(table, columns, clock.column, usual)) is None:
        raise ValueError(
            f"The model was fitted with the times in column {clock.column!r}, which X lacks. "
            "Add each row's time. A query may instead have nothing but users, items and types."
        )
    return log.times(table, column)
