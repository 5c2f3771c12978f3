"""A log's columns in a file: those that the user chose, and those that `roles` finds by name."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np

from sklearn_recsys._data.roles import (
    are_stars,
    as_numbers,
    find_role,
    has_role,
    name_rank,
    names_labels,
    names_steps,
    only_one,
    plain_name,
    unit_of,
)
from sklearn_recsys._io.headerless import LAYOUTS, check_is_table, find_by_place
from sklearn_recsys._io.table import FileTable
from sklearn_recsys._io.values import is_among
from sklearn_recsys._utils.messages import Argument, Message
from sklearn_recsys._utils.typing import Column

# A role's column, or for the time several. None is to find it, and False to go without.
Choice: TypeAlias = Column | list[Column]
_IDS = ("user", "item")


class NoIdsError(ValueError):
    """The table lacks users or items, so it is no log."""


def is_known(name: str, choices: Mapping[str, Choice]) -> bool:
    """Whether a name is a usual one for some role, or among the chosen."""
    chosen = [c for choice in choices.values() for c in _as_list(choice) if isinstance(c, str)]
    return has_role(name) or any(plain_name(c) == plain_name(name) != "" for c in chosen)


def find_columns(
    table: FileTable, choices: Mapping[str, Choice], words: Sequence[str] = ()
) -> dict[str, int]:
    """The position of each role's column. Further columns of the time are "time 2" and so on.

    `words` are what the rating column holds in place of numbers.
    """
    found = _chosen(table, choices, words)
    wanted = [role for role, choice in choices.items() if choice is None and role not in found]
    if not table.headed and "item" in wanted:
        check_is_table(table, one_person=choices["user"] is False, has_words=bool(words))

    def free() -> list[int]:
        return [at for at in range(len(table.names)) if at not in found.values()]

    # Words show their column wherever it stands. Codes such as 1 and 4 could be anything.
    if "rating" in wanted and words and (table.headed or np.isnan(as_numbers(words)).all()):
        found["rating"] = _find_words(table, words, free())
        wanted.remove("rating")
    if table.headed:
        for role in wanted:
            found |= _numbered(role, find_role(table, role, free()))
            if role in _IDS and role not in found:
                raise _no_ids(table, role)
        if "rating" in wanted and found.keys().isdisjoint(["rating", "event"]):
            _check_no_rating_is_missed(table, free())
    else:
        for role, places in find_by_place(table, wanted, free(), choices["user"] is False):
            found |= _numbered(role, places)
            if role in _IDS and role not in found:
                raise _no_ids(table, role)
    if words and "rating" not in found:
        raise _no_words(table)
    is_pair = table.sep is not None and len(table.names) == 2
    if "item" in wanted and is_pair and _are_lists(table.cells(found["item"])):
        problem = f"The cells of column {table.label(found['item'])!r} look like lists of items. "
        remedy = Message(" If each is one, pass ", Argument("item="), ".")
        raise ValueError(Message(problem, LAYOUTS, remedy))
    return found


def _as_list(choice: Choice) -> list[Column]:
    return choice if isinstance(choice, list) else [choice]


def _numbered(role: str, places: list[int]) -> dict[str, int]:
    return {role if n == 1 else f"{role} {n}": at for n, at in enumerate(places, 1)}


def _chosen(
    table: FileTable, choices: Mapping[str, Choice], words: Sequence[str]
) -> dict[str, int]:
    found: dict[str, int] = {}
    for role, choice in choices.items():
        if choice is None or (choice is False and role != "item"):
            continue
        columns = _as_list(choice) if role == "time" else [choice]
        try:
            places = [position_of(column, table.names, role, table.listing()) for column in columns]
        except ValueError as error:
            raise (NoIdsError(*error.args) if role in _IDS else error) from None
        found |= _numbered(role, places)
    if words and "event" in found:
        found.setdefault("rating", found["event"])
    # Words that stand for numbers may be kept as event types too.
    shared = bool(words) and "event" in found and found["event"] == found["rating"]
    if len(set(found.values())) < len(found) - shared:
        raise ValueError(f"Each of {', '.join(found)} needs a column of its own. {table.listing()}")
    return found


def position_of(choice: object, names: list[str], argument: str, listing: str) -> int:
    """The place among `names` of the column that `argument` chose by its name or position."""
    matches = []
    if isinstance(choice, str):
        matches = [at for at, name in enumerate(names) if name == choice] or [
            at for at, name in enumerate(names) if plain_name(name) == plain_name(choice) != ""
        ]
    elif isinstance(choice, Integral) and not isinstance(choice, bool):
        matches = [at for at in range(len(names)) if choice in (at, at - len(names))]
    if len(matches) != 1:
        rule = f" must be the name of one column, or a position from 0 to {len(names) - 1}"
        raise ValueError(Message(Argument(argument), f"{rule}; got {choice!r}. {listing}"))
    return matches[0]


def _find_words(table: FileTable, words: Sequence[str], free: list[int]) -> int:
    """The column that holds some of the words; of several, the one named for events or ratings."""
    matches = [at for at in free if is_among(table.cells(at), words).any()]
    events = [at for at in matches or free if name_rank(table.names[at], "event") is not None]
    if best := events or find_role(table, "rating", matches or free) or matches:
        return only_one(table, "rating", best)[0]
    raise _no_words(table)


def _no_words(table: FileTable) -> ValueError:
    return table.doubt("rating", Message("No column has the words of ", Argument("values="), "."))


def _no_ids(table: FileTable, role: str) -> NoIdsError:
    parts = [f"Cannot tell which column holds the {role}. ", table.advice(role)]
    if role == "user":
        parts += [" If the file is one person's, pass ", Argument("user=False"), "."]
    if table.sep is not None:
        parts += [" For a users × items table, use interactions_from_matrix. ", LAYOUTS]
    return NoIdsError(Message(*parts))


def _check_no_rating_is_missed(table: FileTable, free: list[int]) -> None:
    """A table of users, items, times and one short scale is most likely about that scale."""
    unknown = [at for at in free if table.names[at] and not has_role(table.names[at])]
    if len(unknown) == 1 and are_stars(table.cells(unknown[0])):
        name = table.names[unknown[0]]
        if not (names_labels(name) or unit_of(name) or names_steps(name)):
            raise table.doubt("rating", f"Column {name!r} may be the rating.")


def _are_lists(cells: list[str]) -> bool:
    """Whether most cells hold several values, and not equally many as the parts of a name do."""
    if all(re.fullmatch(r"\d{1,3}([, ]\d{3})*|\d+,0+", cell) for cell in cells):
        return False  # numbers with thousands marks or decimal commas
    numeric = all(re.fullmatch(r"\[?[\d ,;|]*\]?", cell) for cell in cells)
    sizes = [len(re.split("[ ,;|]+" if numeric else "[,;|]", cell)) for cell in cells]
    return 2 * sizes.count(1) < len(sizes) and len(set(sizes)) >= (2 if numeric else 4)
