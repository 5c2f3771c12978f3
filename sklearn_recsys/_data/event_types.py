"""The column that says what each row is, such as a view or a purchase."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._utils.state import State
from .._utils.typing import Id
from .ids import Ids, encode, encode_argument, is_collection, is_text, locate
from .roles import MAX_TYPES, means_purchase, plain_name
from .table import Table

if TYPE_CHECKING:
    from .log import Log


class TypeCounts(NamedTuple):
    """A log's sorted types, the rows of each, and how many of those have a y that is not 0."""

    names: np.ndarray
    n_rows: np.ndarray
    n_valued: np.ndarray


@dataclass(frozen=True)
class EventTypes:
    """The types that a model was fitted on."""

    column: str | int
    # Sorted and distinct, and which of them the lists should bring about.
    names: np.ndarray
    is_target: np.ndarray
    # Those in whose rows a y of 0 stands for no value, as the quantity of a view does.
    is_unvalued: np.ndarray
    # The position of the type that most rows had.
    commonest: int
    # Whether updates may add types, because the model began with a batch, and not a whole log.
    is_open: bool = False

    @classmethod
    def of(cls, column: str | int, found: TypeCounts, target: object) -> Self:
        is_target = target_mask(found.names, target)
        is_unvalued = (found.n_valued == 0) & ~is_target
        return cls(column, found.names, is_target, is_unvalued, int(found.n_rows.argmax()))

    def unmet(self, given: np.ndarray) -> np.ndarray:
        """Which of these types are new, and not just a known one in another spelling or code."""
        known = {_meaning(name) for name in self.names.tolist()}
        is_alike = is_text(given) == is_text(self.names)
        return np.array([is_alike and _meaning(name) not in known for name in given.tolist()])

    def typed(self, log: "Log", given: Ids | None) -> "Log":
        """The log with these types or, without any, with the commonest."""
        n_rows = len(log.users.codes)
        codes = np.full(n_rows, self.commonest, np.int8) if given is None else self.codes(given)
        if log.values is None or not self.is_unvalued.any():
            return replace(log, types=codes)
        values = np.where(self.is_unvalued[codes] & (log.values == 0), 1.0, log.values)
        return replace(log, types=codes, values=values)

    def codes(self, given: Ids) -> np.ndarray:
        """Each row's position among `names`."""
        places = _find(given.distinct, self.names)
        if (places < 0).any():
            unknown = listed_types(given.distinct[places < 0])
            raise ValueError(
                f"Column {self.column!r} has the event type {unknown}, "
                f"which fit never met. The model's types are {listed_types(self.names)}. Drop such "
                "rows, or fit again with them."
            )
        return places.astype(np.int8)[given.codes]

    def state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> Self:
        names = state.ids("names")
        is_target, is_unvalued = (
            state.array(name, len(names), dtypes=[np.bool_])
            for name in ("is_target", "is_unvalued")
        )
        commonest = int(state.number("commonest"))
        state.require(0 <= commonest < len(names), "commonest", "is no type")
        return cls(
            state["column"], names, is_target, is_unvalued, commonest, bool(state["is_open"])
        )


def read_types(
    table: Table, log: "Log | None", event_col: str | int, fill: Id | None = None
) -> Ids:
    """The type of each of the log's rows or, without a log, of the table's.

    A missing type is an error, unless there is one to `fill` in.
    """
    position = table.find(event_col, "event_col")
    column, label = table.column(position), table.label(position)

    def refuse_missing(is_missing: np.ndarray) -> None:
        if is_missing.any():
            found = np.array(
                sorted(pd.unique(np.asarray(column, object)[~is_missing]), key=str), object
            )
            raise ValueError(
                f"{label} has no event type at row {table.first_row + is_missing.argmax()}. The "
                f"other rows have {listed_types(found)}. Fill it in, drop the row, or set "
                "event_col=None."
            )

    if column.dtype.kind in "mM":
        raise ValueError(f"{label} holds times, and not event types. Check event_col.")
    if fill is not None and (is_missing := np.asarray(pd.isna(column))).any():
        column = np.where(is_missing, fill, np.asarray(column, object))
    refuse_missing(np.asarray(pd.isna(column)))
    types = encode(column, label, table.first_row)
    is_blank = np.array([isinstance(name, str) and not name.strip() for name in types.distinct])
    refuse_missing(is_blank[types.codes])
    check_few_types(types.distinct, label)
    return types if log is None or log.kept is None else types[log.kept]


def check_few_types(names: np.ndarray, label: str) -> None:
    if len(names) > MAX_TYPES:
        raise ValueError(
            f"{label} has {len(names):,} event types, and the most is {MAX_TYPES}: "
            f"{listed_types(names)}. Check event_col, or merge the rare types."
        )


def target_mask(names: np.ndarray, target: Any) -> np.ndarray:
    """Which of the sorted types `names` are in `target`: one type, a list, or None for all."""
    if target is None:
        return np.ones(len(names), bool)
    given = list(target) if is_collection(target) else [target]
    # A column of True and False has two types, but `encode_argument` takes flags for a mistake.
    are_flags = given and all(isinstance(value, bool | np.bool_) for value in given)
    wanted = np.unique(given) if are_flags else encode_argument(given, "target").distinct
    places = _find(wanted, names)
    if not len(places) or (places < 0).any():
        problem = (
            f"no row has the type {listed_types(wanted[places < 0])}"
            if len(places)
            else "it is empty"
        )
        raise ValueError(
            f"target={target!r} cannot be used, since {problem}. "
            f"The types found are {listed_types(names)}."
        )
    is_target = np.isin(np.arange(len(names)), places)
    if is_text(names):
        spellings = np.array([name.strip().casefold() for name in names.tolist()])
        if (is_missed := np.isin(spellings, spellings[is_target]) & ~is_target).any():
            raise ValueError(
                f"target={target!r} leaves out {listed_types(names[is_missed])}, which differs "
                "only in letter case or spaces. Spell each type in one way, or list both in target."
            )
    return is_target


def default_target(names: np.ndarray, column: str | int) -> Id | None:
    """Of types that were found unasked, the one that means a purchase. An only type needs none."""
    purchases = [name for name in names.tolist() if means_purchase(str(name))]
    if len(names) > 1 and len(purchases) != 1:
        raise ValueError(
            f"X column {column!r} has the event types {listed_types(names)}. Set target to those "
            "that the lists should lead to, or event_col=None to count all rows alike."
        )
    return purchases[0] if len(names) > 1 else None


def lacks_target(names: np.ndarray, target: Any) -> bool:
    """Whether these types have no purchase, and none of `target`. Later rows may bring one."""
    return not any(means_purchase(str(name)) for name in names) and not met_target(names, target)


def met_target(names: np.ndarray, target: Any) -> list[Id]:
    """The types of `target` that are among `names`."""
    given = list(target) if is_collection(target) else [target]
    return [name for name in names.tolist() if name in given]


def _meaning(name: Id) -> Id:
    if not isinstance(name, str):
        return name
    return "purchase" if means_purchase(name) else plain_name(name)


def _find(types: np.ndarray, names: np.ndarray) -> np.ndarray:
    """`locate`, except that a word among codes, or a code among words, is just not found."""
    if is_text(types) != is_text(names):
        return np.full(len(types), -1)
    return locate(types, names, "event")


def listed_types(types: np.ndarray) -> str:
    shown = ", ".join(f"{name!r:.40}" for name in types[:MAX_TYPES].tolist())
    return shown + " and more" if len(types) > MAX_TYPES else shown
