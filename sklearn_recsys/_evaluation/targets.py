"""Which event types an evaluation counts: those that were asked for, or those of the sources."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from .._data.event_types import default_target, listed_types, read_types, target_mask
from .._data.ids import locate, union
from .._data.table import AUTO, Table
from .._utils.typing import Column, Id, IdsLike


@dataclass(frozen=True)
class Target:
    event_col: Column = None
    # None counts every row.
    types: tuple[Id, ...] | None = None
    # Sorted, if they were found in a whole log already. One split of it may lack some.
    found: np.ndarray | None = None

    @classmethod
    def of(cls, event_col: object, target: IdsLike | None) -> "Target":
        if isinstance(event_col, bool) or not isinstance(event_col, str | int | np.integer | None):
            raise TypeError(
                f"event_col must be the name or the position of a column; got {event_col!r:.80}."
            )
        event_col = int(event_col) if isinstance(event_col, np.integer) else event_col
        if target is None:
            return cls(event_col)
        if isinstance(target, str) or not isinstance(target, Iterable):
            return cls(event_col, (target,))
        return cls(event_col, tuple(target))

    @classmethod
    def asked_of(cls, model: object) -> "Target":
        """From the parameters of a model, which need not be fitted."""
        event_col = getattr(model, "event_col", None)
        return cls.of(event_col, None if event_col is None else getattr(model, "target", None))

    @property
    def argument(self) -> Id | list[Id] | None:
        """`types` as a user would pass them."""
        if self.types is None:
            return None
        return self.types[0] if len(self.types) == 1 else list(self.types)

    def in_table(self, table: Table) -> "Target":
        """With the column under its name if it has one, so that two spellings are equal."""
        if self.event_col == AUTO:
            return Target(table.event_key(AUTO), self.types)
        if self.event_col is None or not self.is_in(table):
            return self
        return Target(table.key(self.event_col, "event_col"), self.types)

    def is_in(self, table: Table) -> bool:
        if isinstance(self.event_col, str):
            return table.has(self.event_col)
        return self.event_col is not None and -table.n_columns <= self.event_col < table.n_columns

    def completed(self, sources: Mapping[str, "Target"], table: Table) -> "Target":
        """With what was not asked for taken from the sources, by label, that have event types."""
        found = {label: own.in_table(table) for label, own in sources.items()}
        typed = {label: own for label, own in found.items() if own.event_col is not None}
        event_col, types = self.in_table(table).event_col, self.types
        if event_col is None and typed:
            _check_agree("event_col", {label: own.event_col for label, own in typed.items()})
            event_col = next(iter(typed.values())).event_col
        if types is None and typed:
            typed = {label: sources[label]._as_fitted(table) for label in typed}
            _check_agree("target", {label: own.argument for label, own in typed.items()})
            types = next(iter(typed.values())).types
        if types is not None and event_col is None:
            problem = f"target={self.argument!r} needs event_col, the column of each row's type."
            if (likely := table.event_key(AUTO)) is not None:
                names = listed_types(read_types(table, None, likely).distinct)
                problem += f" It may be {likely!r}, which has {names}."
            raise ValueError(problem)
        return Target(event_col, types, self.found)

    def _as_fitted(self, table: Table) -> "Target":
        """With the target that a model chooses when it finds the types by itself."""
        own = self.in_table(table)
        if self.event_col != AUTO or own.event_col is None or own.types is not None:
            return own
        names = read_types(table, None, own.event_col).distinct
        return Target.of(own.event_col, default_target(names, own.event_col))

    def among(self, known: list[np.ndarray]) -> np.ndarray:
        """The sorted types that count, each of which must be in one of these sorted arrays."""
        if self.found is not None:
            return self.found
        names = known[0]
        for more in known[1:]:
            names = union(names, more, "event")
        return names[target_mask(names, self.argument)]


def are_among(names: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return locate(names, wanted, "event") >= 0


def _check_agree(argument: str, by_label: Mapping[str, object]) -> None:
    def unordered(value: object) -> set:
        return set(value) if isinstance(value, list) else {value}

    (first, ours), *others = by_label.items()
    for label, theirs in others:
        if unordered(theirs) != unordered(ours):
            raise ValueError(
                f"All sources are judged on the same rows, but {first} has {argument}={ours!r} and "
                f"{label} has {argument}={theirs!r}. Pass {argument}= to say which rows count."
            )
