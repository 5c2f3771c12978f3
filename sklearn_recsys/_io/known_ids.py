"""Ids that were typed or read as text, in the type of a model's own."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from sklearn_recsys._data.ids import encode_argument, is_text

# The start of a text that a spreadsheet would run.
FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")
# Tried in turn on a text id that is not known as it stands.
_RESPELLINGS: list[Callable[[str], str]] = [
    partial(normalize, "NFC"),
    partial(normalize, "NFD"),
    # Our own CSV files mark an id such as @ada as text with an apostrophe.
    lambda text: text[1:] if text[:1] == "'" and FORMULA.match(text, 1) else text,
]


def cast(texts: Iterable[str], known: np.ndarray, visitors: Collection = ()) -> np.ndarray:
    """Each text as an id of the type of `known`, or unchanged if it cannot be one.

    A text that is among `known` or `visitors` only in another spelling takes that spelling.
    """
    if not is_text(known):
        return np.array(list(map(_number, texts)), object)

    def are_known(ids: pd.Index) -> np.ndarray:
        return ids.isin(known) | ids.isin(visitors)

    ids = np.array(list(texts), object)
    odd = np.flatnonzero([not text.isascii() or text[:1] == "'" for text in ids])
    for respell in _RESPELLINGS if len(odd) else []:
        odd = odd[~are_known(pd.Index(ids[odd], object))]
        tried = pd.Index(list(map(respell, ids[odd])), object)
        ids[odd] = np.where(are_known(tried), tried, ids[odd])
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
