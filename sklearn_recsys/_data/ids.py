"""Raw ids to positions. Ids are opaque: none is ever rounded, parsed or merged with another."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from .._kernels.sparse import mark
from .._utils.arrays import extremes, parts_of
from .._utils.threads import Threads, spans
from .roles import ROUNDED_ID

# What to use for a rule that differs by user.
_BY_USER = {
    "items": " To give each user their own items, use candidates= in recommend.",
    "exclude": " To ban items for single users, use exclude_pairs= in recommend.",
}


@dataclass(frozen=True)
class Ids:
    """A column of ids: `distinct` is sorted, and `distinct[codes]` is the column."""

    distinct: np.ndarray
    codes: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Ids":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.distinct)) > 0
        return Ids(self.distinct[used], (np.cumsum(used, dtype=np.int32) - 1)[codes])

    @property
    def values(self) -> np.ndarray:
        return self.distinct[self.codes]

    def positions_in(self, known: np.ndarray, kind: str) -> np.ndarray:
        """Each row's position in the sorted ids `known`, or −1."""
        if known is self.distinct:
            return self.codes
        return locate(self.distinct, known, kind)[self.codes]


def encode_all(columns: list[tuple[Any, str]], first_row: int, threads: Threads) -> list[Ids]:
    """`encode` for each column and its name. Integers are cut into parts for the threads."""
    if all(_holds_integers(column) for column, _ in columns):
        return [_encode_integers(np.asarray(column), threads) for column, _ in columns]
    pool = threads if len(columns[0][0]) > 50_000 else Threads(1)
    return pool.map(lambda task: encode(*task, first_row), columns)


def encode(column: Any, name: str, first_row: int = 0) -> Ids:
    """Check a pandas or NumPy column of ids and number its values. Only distinct ids are sorted."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "UT":
        column = column.astype(object)
    if _holds_integers(column):
        return _encode_integers(np.asarray(column), Threads(1))
    try:
        codes, found = _factorize(column)
    except TypeError:
        raise _not_an_id(name, next(v for v in column if not isinstance(v, str | Real))) from None
    if len(codes) and codes.min() < 0:
        raise ValueError(
            f"{name} has a missing id (NaN or None) at row {first_row + codes.argmin()}. "
            "Drop or fill such rows."
        )
    distinct = _typed(np.asarray(found), codes, name, first_row)
    order = np.argsort(distinct)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return Ids(distinct[order], ranks[codes])


def _holds_integers(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"


def _encode_integers(numbers: np.ndarray, threads: Threads) -> Ids:
    if len(numbers) < 1000:
        # For a small input, the cost of the calls below would dominate.
        distinct = _sorted_distinct(numbers)
        return Ids(distinct, distinct.searchsorted(numbers).astype(np.int32))
    # Kernels read only this machine's byte order.
    numbers, parts = numbers.astype(numbers.dtype.newbyteorder("="), copy=False), parts_of(numbers)
    codes, (low, high) = np.empty(len(numbers), np.int32), extremes(numbers, threads)
    if 0 <= low <= high < len(numbers):
        # Small integers can index a table, which is several times faster than hashing them.
        present = np.zeros(high + 1, bool)
        threads.map(lambda at: mark(numbers[at], present), parts)
        ranks = np.cumsum(present, dtype=np.int32) - 1
        # NumPy 1 takes no uint64 indices.
        keys = numbers.view(np.int64) if numbers.itemsize == 8 else numbers
        threads.map(lambda at: ranks.take(keys[at], out=codes[at], mode="clip"), parts)
        return Ids(np.flatnonzero(present).astype(numbers.dtype), codes)

    # Each part finds most of the ids again, so there are no more parts than threads.
    parts = spans(len(numbers), -(-len(numbers) // min(len(parts), threads.count)))
    found = threads.map(lambda at: pd.factorize(numbers[at], sort=True), parts)
    distinct = _sorted_distinct(np.concatenate([ids for _, ids in found]))

    def renumber(part: int) -> None:
        own_codes, ids = found[part]
        codes[parts[part]] = distinct.searchsorted(ids).astype(np.int32)[own_codes]

    threads.map(renumber, range(len(parts)))
    return Ids(distinct, codes)


def _sorted_distinct(numbers: np.ndarray) -> np.ndarray:
    """`np.unique`, which hashes integers, is many times slower."""
    numbers = np.sort(numbers)
    return np.concatenate([numbers[:1], numbers[1:][numbers[1:] != numbers[:-1]]])


def _factorize(column: Any) -> tuple[np.ndarray, Any]:
    if column.dtype != object:
        # A Series would have its result wrapped in an Index, which is slow beside one history.
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
        return pd.factorize(np.asarray(column) if plain else column)
    # Given nothing but strings, pandas 2 compares them only up to a NUL or a lone surrogate.
    codes, found = pd.factorize(np.concatenate([column, [None]]))
    return codes[:-1], found


def encode_argument(ids: Any, name: str) -> Ids:
    """Read an argument that holds one id or many."""
    if type(ids) in (int, np.int64, np.int32) and -(2**63) <= int(ids) < 2**63:
        return Ids(np.array([ids], np.int64), np.zeros(1, np.int32))
    if not is_collection(ids):
        ids = [ids]
    if isinstance(ids, Mapping):
        _check_keys_are_meant(ids, name)
    if len(getattr(ids, "shape", ())) > 1:
        raise ValueError(
            f"{name} must be one id or a flat list of ids; got shape {ids.shape}."
            + _BY_USER.get(name, "")
        )
    if not isinstance(ids, pd.Series | pd.Index | np.ndarray):
        ids = np.asarray(ids) if hasattr(ids, "to_numpy") else np.fromiter(ids, object)
    ids = np.atleast_1d(ids) if isinstance(ids, np.ndarray) else ids
    if _holds_integers(ids):
        return encode(ids, name)
    inferred = pd.api.types.infer_dtype(ids, skipna=False) if len(ids) else None
    if inferred == "integer" and ids.dtype == object:
        # Python's integers are many times slower to number.
        with suppress(OverflowError):
            ids = np.array(ids.tolist(), np.int64)
    if inferred == "boolean":
        raise TypeError(f"{name} must hold ids, not True and False. For a mask, pass ids[mask].")
    return encode(ids, name)


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _check_keys_are_meant(ids: Mapping, name: str) -> None:
    """A dict is read as its keys, which is a mistake if its values choose the ids."""
    for key, value in ids.items():
        if isinstance(value, bool | np.bool_):
            remedy = " For a mask, pass [key for key in mask if mask[key]]."
        elif is_collection(value):
            remedy = _BY_USER.get(name, "") + " If its keys are meant, pass a list of them."
        else:
            continue
        raise TypeError(
            f"{name} takes ids, and got a dict that maps {key!r} to a {type(value).__name__}."
            + remedy
        )


def _not_an_id(name: str, value: object) -> TypeError:
    remedy = " Cast the ids, for example with astype(str)."
    if is_collection(value) and name in _BY_USER:
        remedy = _BY_USER[name]
    elif isinstance(value, list | set | np.ndarray):
        remedy = " Give each id a row of its own, as explode does."
    return TypeError(
        f"{name} holds {value!r}, of type {type(value).__name__}, but an id argument must be a "
        f"string or a number.{remedy}"
    )


def _typed(distinct: np.ndarray, codes: np.ndarray, name: str, first_row: int) -> np.ndarray:
    """Strings as objects, and numbers in a dtype that holds each exactly."""
    if distinct.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold strings or real numbers.")
    if distinct.dtype.kind not in "biufO" and len(distinct):
        raise _not_an_id(name, distinct[0])
    # Python's long integers may be narrowed to floats, but only to exact ones.
    were_floats = distinct.dtype.kind == "f"
    if distinct.dtype.kind == "O":
        kinds = set(map(type, distinct))
        were_floats = kinds == {float}
        if all(issubclass(kind, str) for kind in kinds):
            return distinct
        if kinds == {Decimal} and all(v.is_finite() and v == int(v) for v in distinct):
            # As databases and Arrow give whole numbers.
            distinct = np.array(list(map(int, distinct)), object)
        for value in distinct:
            if not isinstance(value, str | Real):
                raise _not_an_id(name, value)
        if any(issubclass(kind, str) for kind in kinds):
            text = np.array([isinstance(value, str) for value in distinct])
            raise ValueError(
                f"{name} mixes strings and numbers, such as {distinct[text.argmax()]!r} and "
                f"{distinct[text.argmin()]!r}. Cast the ids to one type, for example with "
                "astype(str)."
            )
        distinct = _narrowed(distinct)
    if distinct.dtype.kind in "fO":
        sizes = np.abs(distinct.astype(float))
        if np.isinf(sizes).any():
            row = first_row + (codes == sizes.argmax()).argmax()
            raise ValueError(f"{name} has an infinite id (inf) at row {row}. Drop such rows.")
        if were_floats and (sizes >= 2 / np.finfo(distinct.dtype).eps).any():
            raise ValueError(
                f"{name} has {distinct.dtype} ids as large as {sizes.max():.0f}, where that type "
                "cannot tell neighbouring ids apart. Load the ids again, as integers or strings."
            )
    return distinct


def check_not_rounded(distinct: np.ndarray, name: str) -> None:
    """Refuse long ids that a spreadsheet has cut to six digits, as text or read as floats."""
    rounded = []
    if is_text(distinct) and "E+" in "".join(distinct):
        rounded = list(filter(ROUNDED_ID.fullmatch, distinct))
    elif distinct.dtype == np.float64 and len(long := distinct[distinct >= 1e11]) > 1:
        is_cut = not (long % 10 ** (np.log10(long).astype(int) - 5)).any()
        rounded = [f"{long[-1]:.5E}"] * is_cut
    if rounded:
        raise ValueError(
            f"{name} has ids such as {rounded[0]}, which have lost digits, so different ids may "
            "have merged. Export the column again, and load it as text."
        )


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    """Python numbers in the first NumPy dtype that changes none of them."""
    whole = [isinstance(value, Integral) for value in numbers]
    exact = [int(v) if is_whole else float(v) for v, is_whole in zip(numbers, whole, strict=True)]
    for dtype in (np.int64, np.uint64, np.float64) if any(whole) else (np.float64,):
        if dtype is np.uint64 and min(exact) < 0:
            continue
        try:
            narrow = np.array(exact, dtype)
        except OverflowError:
            continue
        if narrow.tolist() == exact:
            return narrow
    return np.array(exact, object)


def is_text(ids: np.ndarray) -> bool:
    return len(ids) > 0 and isinstance(ids[0], str)


def example_of(known: np.ndarray, kind: str) -> str:
    """For a message. Only items are shown: whoever asks may not be entitled to other users' ids."""
    return f", such as {known[:1].tolist()[0]!r:.80}" if kind == "item" else ""


def locate(ids: np.ndarray, known: np.ndarray, kind: str, source: str = "") -> np.ndarray:
    """The position of each of `ids` in the sorted array `known`, or −1. 1 and 1.0 are one id."""
    if not len(ids) or not len(known):
        return np.full(len(ids), -1, np.int32)
    if is_text(ids) != is_text(known):
        have, cast = ("strings", "str") if is_text(known) else ("numbers", "int")
        raise ValueError(
            f"The model's {kind} ids are {have}{example_of(known, kind)}, but it was "
            f"given {ids[:1].tolist()[0]!r}{source and ' in '}{source}. Cast the ids with "
            f"{cast}(...) or astype({cast})."
        )
    if ids.dtype.kind == "O":
        known = known.astype(object, copy=False)
    sought = ids
    if ids.dtype != known.dtype:
        with np.errstate(invalid="ignore", over="ignore"):
            # NumPy compares an integer with a float by rounding it; Python does not.
            sought, ids = ids.astype(known.dtype), ids.astype(object)
    at = known[:-1].searchsorted(sought).astype(np.int32)
    at[known[at].astype(ids.dtype, copy=False) != ids] = -1
    return at


def union(known: np.ndarray, ids: np.ndarray, kind: str) -> np.ndarray:
    """The sorted ids that are in either sorted array, in the dtype of `known` where that fits."""
    new = ids[locate(ids, known, kind) < 0]
    if not len(new):
        return known
    if not len(known):
        return new
    if new.dtype == known.dtype and (known.dtype != object or is_text(known)):
        return np.insert(known, np.searchsorted(known, new), new)
    merged = np.concatenate([known.astype(object), new.astype(object)])
    if not is_text(merged):
        merged = _narrowed(merged)
        with np.errstate(invalid="ignore", over="ignore"):
            same = merged if merged.dtype.kind == "O" else merged.astype(known.dtype)
        merged = same if same.tolist() == merged.tolist() else merged
    return np.sort(merged, kind="stable")


@dataclass(frozen=True)
class IndexUpdate:
    """How `partial_fit` changes the users, or the items."""

    ids: np.ndarray
    # Where the earlier ones now are.
    old: np.ndarray
    # Those in the new rows, or with new features.
    touched: np.ndarray

    @classmethod
    def of(cls, known: np.ndarray, touched: np.ndarray, kind: str) -> "IndexUpdate":
        ids = union(known, touched, kind)
        rows = locate(touched, ids, kind)
        added = rows[locate(touched, known, kind) < 0]
        return cls(ids, np.delete(np.arange(len(ids), dtype=np.int32), added), rows)

    @property
    def has_new(self) -> bool:
        return len(self.old) < len(self.ids)

    def grow(self, values: np.ndarray, fill: Any = 0) -> np.ndarray:
        """A copy with a row for each of the ids."""
        if not self.has_new:
            return values.copy()
        grown = np.full((len(self.ids), *values.shape[1:]), fill, values.dtype)
        grown[self.old] = values
        return grown
