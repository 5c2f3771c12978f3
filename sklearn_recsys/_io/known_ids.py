"""Ids that were typed or read as text, in the type of a model's own."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from sklearn_recsys._data.ids import encode_argument, is_text

from .ids import usual_spelling

# The start of a text that a spreadsheet would run.
FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


def cast(texts: Iterable[str], known: np.ndarray, visitors: Collection = ()) -> np.ndarray:
    """Each text as an id of the type of `known`, or unchanged if it cannot be one.

    A text that is among `known` or `visitors` only in another spelling takes that spelling.
    """
    if not is_text(known):
        return np.array(list(map(_number, texts)), object)
    ids = np.array(list(texts), object)
    index = pd.Index(ids, object)
    if len(strangers := np.flatnonzero(~(index.isin(known) | index.isin(visitors)))):
        everyone = [*known.tolist(), *(id_ for id_ in visitors if isinstance(id_, str))]
        own = {usual_spelling(id_): id_ for id_ in everyone if not id_.isascii()}
        # Our own CSV files mark an id such as @ada as text with an apostrophe.
        own |= {f"'{id_}": id_ for id_ in filter(FORMULA.match, everyone)}
        ids[strangers] = [own.get(usual_spelling(text), text) for text in ids[strangers]]
    return ids


def _number(text: str) -> int | float | str:
    # Not by way of a float, which would merge long ids.
    if whole := re.fullmatch(r"\s*([-+]?[0-9]{1,100})([.,]0+)?\s*", text):
        return int(whole[1])
    return float(text) if re.fullmatch(r"\s*[-+]?[0-9]{1,15}\.[0-9]+\s*", text) else text


def are_like(ids: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which of the results of `cast` took the type."""
    return np.array([isinstance(value, str) for value in ids], bool) == is_text(known)


def positions(ids: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where the result of `cast` is among the model's ids, or −1."""
    fits, found = are_like(ids, known), np.full(len(ids), -1)
    if fits.any():
        found[fits] = encode_argument(ids[fits], "ids").positions_in(known, "id")
    return found


def stranger(known: np.ndarray, number: int = 0) -> int | str:
    """An id that the model lacks but that is of its type, as a typed name may not be."""
    return f"{known[-1]}?{number}" if is_text(known) else int(known[-1]) + 2 + number


def some(ids: Any) -> str:
    return ", ".join(repr(value)[:80] for value in ids[:3].tolist()) + ", ..." * (len(ids) > 3)
