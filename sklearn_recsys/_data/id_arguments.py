"""Arguments that choose users or items.

A Series is read by its values, as a column is. One that maps ids to quantities would then choose
the quantities, so it is refused.
"""

import re

import numpy as np
import pandas as pd

from .._utils.typing import IdsLike
from .ids import Ids, encode, encode_argument, is_text, locate
from .roles import mentions, plain_name

_VALUE_COUNTS = ("count", "proportion")
# What shops call a figure for each item. An unnamed Series may be one too.
_TALLY = re.compile("none|counts?|proportion|qty|quantity|(in)?stock|units|sales|price|score")
# This many quantities are unlikely to be all different.
_MANY = 10


def read_ids(given: IdsLike, name: str, kind: str, known: np.ndarray | None = None) -> Ids:
    """Read the argument `name`. `kind` is "user" or "item", and `known` the sorted ids, if any."""
    ids = encode_argument(given, name)
    if isinstance(given, pd.Series) and _index_holds_the_ids(given, ids, kind, known):
        raise ValueError(
            f"{name} is a Series, which is read by its values, but its index seems to hold the "
            f"{kind} ids. Pass series.index for those, or series.to_numpy() for the values."
        )
    return ids


def _index_holds_the_ids(
    series: pd.Series, values: Ids, kind: str, known: np.ndarray | None
) -> bool:
    index = series.index
    index_is_named, values_are_named = (
        mentions(str(name), kind) for name in (index.name, series.name)
    )
    if (values_are_named and not index_is_named) or series.empty or index.nlevels > 1:
        return False
    if series.name in _VALUE_COUNTS:
        return True
    if _has_row_numbers(series, known) or not index.is_unique:
        return False
    try:
        keys = encode(index, "The index")
    except (TypeError, ValueError):
        return False
    if np.array_equal(keys.values, values.values):
        return False

    if known is None:
        if is_text(values.distinct):
            return False
    elif not _mostly_among(keys.distinct, known):
        return False
    elif not _mostly_among(values.distinct, known):
        return True
    # Small quantities are ids too where those are 1, 2, 3 and so on. Only the names can tell.
    if index_is_named:
        return not values_are_named or series.dtype.kind == "f"
    if index.name is not None and mentions(str(index.name), "item" if kind == "user" else "user"):
        return False
    are_distinct = index.name is None and len(values.distinct) == len(series) >= _MANY
    return _is_tally(series) and not are_distinct


def _is_tally(series: pd.Series) -> bool:
    return bool(_TALLY.fullmatch(plain_name(str(series.name))))


def _has_row_numbers(series: pd.Series, known: np.ndarray | None) -> bool:
    index = series.index
    if index.name is not None or index.dtype.kind not in "iu":
        return False
    if index.max() < len(index):
        return True
    # A frame's column keeps its row numbers through a filter, and they pass for low ids.
    ids_are_low = known is None or (not is_text(known) and known[0] <= 1)
    return not _is_tally(series) and ids_are_low


def _mostly_among(ids: np.ndarray, known: np.ndarray) -> bool:
    """Of the shorter of the two, since a shop's table may list far more than a model has met."""
    if is_text(ids) != is_text(known):
        return False
    return int(np.count_nonzero(locate(ids, known, "") >= 0)) > min(len(ids), len(known)) / 2
