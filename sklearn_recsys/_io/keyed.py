"""Tables about ids that are known already: a model's rules, or the features of a log's items."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from sklearn_recsys._data.roles import id_rank
from sklearn_recsys._utils.messages import count, warn

from .columns import is_known
from .header import NUMBER, Known
from .ids import id_labels
from .known_ids import are_like, cast, positions, some
from .selection import read_columns
from .values import plain_cell


@dataclass(frozen=True)
class Key:
    """A column of ids: `ids[codes]`, of the known ids' type where they can be."""

    name: str
    ids: np.ndarray
    codes: np.ndarray
    # Of each of `ids` among the known ones, or −1.
    places: np.ndarray
    # Whether each is known, or a visitor.
    matched: np.ndarray

    @classmethod
    def of(cls, name: str, column: pd.Series, known: np.ndarray, visitors: Collection) -> "Key":
        codes, texts = pd.factorize(id_labels(column)[0])
        ids = cast(map(str, texts.tolist()), known, visitors)
        places = positions(ids, known)
        matched = (places >= 0) | pd.Index(ids, object).isin(visitors)
        return cls(name, ids, codes, places, matched)

    def __getitem__(self, rows: np.ndarray) -> "Key":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Key(self.name, self.ids[used], codes, self.places[used], self.matched[used])

    @property
    def rows(self) -> np.ndarray:
        return self.places[self.codes]


@dataclass(frozen=True)
class KeyedTable:
    keys: dict[str, Key]
    # The other columns, indexed by the file's rows.
    rest: pd.DataFrame
    sep: str | None


def read_keyed(
    path: str,
    known: dict[str, np.ndarray],
    n_bare: int | None,
    wanted: Known = lambda name: False,
    visitors: Collection = (),
    all_new: bool = False,
) -> KeyedTable:
    """Read a table with a column of ids for each role in `known`, of which some must match.

    It may lack a header if it has `n_bare` columns, the ids first. `wanted` recognises the names
    of other columns, which helps to find the header. `visitors` are users who count as a match too.
    With `all_new`, a column that is named for the ids need hold no known one.
    """

    def usual(name: str) -> bool:
        return wanted(name) or is_known(name, {"item": "id"})

    with read_columns(path, usual, one_person=len(known) < 2) as (table, _, frame):
        names = table.names
        used = [at for at, name in enumerate(names) if name or frame[at].notna().any()]
        frame, names = frame[used].set_axis(range(len(used)), axis=1), [names[at] for at in used]
        if table.sep is not None and _is_data(names, known):
            if len(names) != n_bare:
                raise ValueError(
                    f"Its first row, {names[:10]}, is no header. Add one that names the column of "
                    + " and that of ".join(f"{role}s {role!r}" for role in known)
                    + "."
                )
            first = pd.DataFrame([[name or None for name in names]], [table.skipped], dtype=object)
            frame, names = pd.concat([first, frame]), [f"#{at + 1}" for at in range(len(names))]
            choices = {role: [[at]] for at, role in enumerate(known)}
        else:
            choices = {role: _candidates(names, role, len(known) < 2) for role in known}
        frame = frame.dropna(how="all")

        keys = {}
        # A role that has a name takes its column before one that must be guessed.
        for role in sorted(
            known, key=lambda role: all(id_rank(name, role) is None for name in names)
        ):
            free = [[at for at in rank if at in frame] for rank in choices[role]]
            read = partial(Key.of, known=known[role], visitors=visitors if role == "user" else ())
            is_named = len(free[0]) == 1 and id_rank(names[free[0][0]], role, True) is not None
            at, keys[role] = _find_key(
                frame, names, role, free, read, known[role], all_new and is_named
            )
            frame = frame.drop(columns=at)
    kept = np.all([key.codes >= 0 for key in keys.values()], axis=0)
    if not kept.all():
        first = frame.index[~kept][0]
        warn(f"{path}: dropped {count((~kept).sum(), 'row')} with no id, the first row {first}.")
    # A report may end in a total.
    item = keys["item"]
    no_items = ["Total", "TOTAL", "total", "Grand Total", "Sum"]
    labels = pd.Index(item.ids, object).isin(no_items) & ~item.matched
    kept &= ~np.isin(item.codes, np.flatnonzero(labels))
    rest = frame[kept].set_axis([names[at] for at in frame], axis=1)
    return KeyedTable({role: keys[role][kept] for role in known}, rest, table.sep)


def as_words(column: pd.Series) -> pd.Series:
    """Cells as text, without what spreadsheets change. A list's entries are joined by bars."""
    if column.dtype == object:
        column = column.map(lambda cell: "|".join(map(str, cell)) if is_list_like(cell) else cell)
    codes, cells = pd.factorize(column)
    words = [plain_cell(normalize("NFKC", str(cell))) or None for cell in cells.tolist()]
    return pd.Series(np.array([*words, None], object)[codes], column.index, object)


def _is_data(first: list[str], known: dict[str, np.ndarray]) -> bool:
    """Whether the first row is data. If it is not known to be, no rule is lost with it."""
    if not first[0]:
        return False  # as pandas saves an index that has no name
    item = pd.Series(first[len(known) - 1 : len(known)], dtype=object)
    if Key.of("", item, known["item"], ()).matched.any():
        return True
    named = any(id_rank(name, role) is not None for name in first for role in known)
    return not named and any(map(NUMBER.fullmatch, first[: len(known)]))


def _candidates(names: list[str], role: str, alone: bool) -> list[list[int]]:
    """The columns that may hold the ids, the best-named first. If none is named so, all."""
    ranks = [id_rank(name, role, alone) for name in names]
    levels = sorted({rank for rank in ranks if rank is not None})
    named = [[at for at, rank in enumerate(ranks) if rank == level] for level in levels]
    return named[: 1 if 0 in levels else None] or [list(range(len(names)))]


def _find_key(
    frame: pd.DataFrame,
    names: list[str],
    role: str,
    ranks: list[list[int]],
    read: Callable[[str, pd.Series], Key],
    known: np.ndarray,
    trusts_name: bool,
) -> tuple[int, Key]:
    """The best-named column that has known ids, or else with `trusts_name` the best-named."""
    remedy = f"Name the column of {role}s {role!r}"
    tried: list[Key] = []
    for rank in ranks:
        keys = {at: read(names[at], frame[at]) for at in rank}
        matches = [at for at in rank if keys[at].matched.any()]
        if len(matches) > 1:
            raise ValueError(f"The {role}s could be in {[names[at] for at in matches]}. {remedy}.")
        if matches or (rank and not len(frame.index)):
            at = (matches or rank)[0]
            return at, keys[at]
        tried += keys.values()
    if not tried:
        raise ValueError(f"It has no column of {role}s, only {names[:40]}. {remedy}.")
    if trusts_name and are_like(tried[0].ids, known).any():
        return ranks[0][0], tried[0]
    if not len(tried[0].ids):
        raise ValueError(f"Its column {tried[0].name!r} is empty. It must hold the {role}s.")
    shown = f"{some(tried[0].ids)}, " if role == "item" else ""
    like = f"; the known ones are like {some(known)}" if role == "item" else ""
    raise ValueError(
        f"None of its {role}s ({shown}in the column {tried[0].name!r}) is known"
        f"{like}. {remedy}, and spell the ids as in the log."
    )
