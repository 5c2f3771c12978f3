"""The column that says what each row is, such as a view or a purchase."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .._utils.state import State
from .ids import Ids, encode, encode_argument, is_collection, is_text, locate
from .table import Table

if TYPE_CHECKING:
    from .log import Log

MAX_TYPES = 32
# What a column of event types is often called, and words that it often holds.
_NAME = re.compile("(event|action|behaviou?r|interaction|activity)s?([ _-]?(type|name))?", re.I)
_WORD = re.compile("view|click|cart|buy|purchase|transaction|^pv$", re.IGNORECASE)


@dataclass(frozen=True)
class EventTypes:
    """The types that a model was fitted on."""

    column: str | int
    # Sorted and distinct, and which of them the lists should bring about.
    names: np.ndarray
    is_target: np.ndarray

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
        return {"column": self.column, "names": self.names, "is_target": self.is_target}

    @classmethod
    def from_state(cls, state: State) -> Self:
        names = state.ids("names")
        return cls(state["column"], names, state.array("is_target", len(names), dtypes=[np.bool_]))


def read_types(table: Table, log: "Log | None", event_col: str | int) -> Ids:
    """The type of each of the log's rows or, without a log, of the table's."""
    position = table.find(event_col, "event_col")
    column, label = table.column(position), table.label(position)

    def refuse_missing(is_missing: np.ndarray) -> None:
        if is_missing.any():
            found = np.array(
                sorted(pd.unique(np.asarray(column, object)[~is_missing]), key=str), object
            )
            raise ValueError(
                f"{label} has no event type at row {table.first_row + is_missing.argmax()}. The "
                f"other rows have {listed_types(found)}. Fill it in, or drop the row."
            )

    if column.dtype.kind in "mM":
        raise ValueError(f"{label} holds times, and not event types. Check event_col.")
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
    return np.isin(np.arange(len(names)), places)


def find_type_column(table: Table, taken: list[int]) -> tuple[int, str] | None:
    """A column that looks like event types, and its types as text. `taken` are not looked at."""
    for position in range(table.n_columns):
        if position in taken:
            continue
        sample = np.asarray(table.column(position)[:: table.n_rows // 5000 + 1], object)
        if not all(isinstance(value, str | int) for value in sample):
            continue
        found = pd.unique(sample)
        n_usual = sum(bool(_WORD.search(str(value))) for value in found[:MAX_TYPES])
        is_named = _NAME.fullmatch(str(table.name(position)))
        if 2 <= len(found) <= MAX_TYPES and (is_named or n_usual >= 2):
            return position, listed_types(found)
    return None


def _find(types: np.ndarray, names: np.ndarray) -> np.ndarray:
    """`locate`, except that a word among codes, or a code among words, is just not found."""
    if is_text(types) != is_text(names):
        return np.full(len(types), -1)
    return locate(types, names, "event")


def listed_types(types: np.ndarray) -> str:
    shown = ", ".join(f"{name!r:.40}" for name in types[:MAX_TYPES].tolist())
    return shown + " and more" if len(types) > MAX_TYPES else shown
