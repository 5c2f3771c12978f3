"""From cells to ids and event types.

Each function takes a column indexed by the file's rows, and works on its distinct values.
"""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from sklearn_recsys._data.roles import MISSING, ROUNDED_ID
from sklearn_recsys._io.values import as_labels, is_among, refuse, spread, writable
from sklearn_recsys._utils.messages import Argument, Message

_INTEGER = r"(0|-?[1-9][0-9]{0,18})([.,]0+)?"
# How exports keep a spreadsheet from dropping leading zeros.
_FORMULA = r'^="([^"]*)"$'


def id_labels(column: pd.Series, delimited: bool = False) -> tuple[pd.Series, pd.Index | None]:
    """As `as_labels`, without what exports do to ids."""
    if delimited and _is_plain_text(column):
        return column, None  # most of the time would go into finding the distinct values
    column, text = as_labels(column)
    if text is None:
        return column, None
    if text.str.fullmatch(_FORMULA).any():
        return id_labels(column.str.replace(_FORMULA, r"\1", regex=True))
    foreign = text[text.str.contains(r"[^\x00-\x7f]")].tolist()
    if foreign != list(map(usual_spelling, foreign)):
        column, text = as_labels(_respelt(column, text, list(map(usual_spelling, text))))
        assert text is not None
    # NULL among numbers is a gap. Among words, NA may be Namibia.
    gaps, n_integers = text.str.lower().isin(MISSING), text.str.fullmatch(_INTEGER).sum()
    if gaps.any() and n_integers > 10 * (len(text) - n_integers - gaps.sum()):
        return column.where(~column.isin(text[gaps])), text[~gaps]
    return column, text


def usual_spelling(text: str) -> str:
    """An accent can be a part of its letter or follow it, and a space can be a no-break space."""
    return normalize("NFC", text).replace("\xa0", " ")


def _respelt(column: pd.Series, text: pd.Index, spellings: Sequence[str]) -> pd.Series:
    """With each of the distinct cells, `text`, in another spelling."""
    cells = spread(column, text, np.array([*spellings, None], object))
    return pd.Series(cells, column.index, name=column.name)


def _is_plain_text(column: pd.Series) -> bool:
    """Whether the ids are surely text, with nothing in them to strip, mend or refuse."""
    if getattr(column.dtype, "storage", None) != "pyarrow":
        return False
    first = column.head(100).dropna()
    if 2 * (first.str.fullmatch(_INTEGER) | first.str.lower().isin(MISSING)).sum() >= len(first):
        return False
    for chunk in column.array.__arrow_array__().chunks:
        chars = np.frombuffer(chunk.buffers()[-1] or b"", np.uint8)
        # Spaces, line breaks, quotes and the plus of 9.78E+12 all come before the comma in ASCII.
        if len(chars) and (chars.min() < ord(",") or chars.max() > ord("~")):
            return False
    return True


def as_ids(
    column: pd.Series, text: pd.Index | None, name: str, dtype: type | None
) -> np.ndarray | ExtensionArray:
    """The ids from `as_labels`, with none missing: integers if all are plain ones, or else text."""
    if column.dtype.kind == "i":
        ids = writable(column.to_numpy(np.int64))
        return pd.Index(ids).astype(str).array if dtype is str else ids
    if text is None:
        return column.array
    problem = "has lost digits, so different ids may have merged. Export the column again, as text"
    refuse(column, text[text.str.fullmatch(ROUNDED_ID.pattern)], name, problem)
    plain = text.str.fullmatch(_INTEGER)
    if dtype is int or plain.all():
        whole = text.where(plain, "0").str.replace("[.,].*", "", regex=True)
        if dtype is str:
            column = column if whole.equals(text) else _respelt(column, text, whole.tolist())
            return pd.Index(column).astype(str).array
        numbers = np.array(list(map(int, whole.tolist())), dtype=object)
        plain = plain & (abs(numbers) < 2**63)
        if plain.all():
            return spread(column, text, numbers.astype(np.int64))
        if dtype is int:
            refuse(column, text[~plain], name, "is not a plain integer. Leave out id_dtype")
    return pd.Index(column).astype(str).array


def check_no_line_breaks(column: pd.Series, text: pd.Index | None, name: str) -> None:
    """In delimited text, a quote that was never closed makes one id of several rows."""
    if text is not None:
        problem = "holds a line break. Remove it, or close an open quote"
        refuse(column, text[text.str.contains("[\r\n]")], name, problem)


def as_events(column: pd.Series, name: str, missing: list[str]) -> np.ndarray | ExtensionArray:
    """Integer codes, or words in any letter case. `missing` are more spellings of no type."""
    column, words = id_labels(column)
    found = pd.Index(column.dropna().unique()) if words is None else words
    gaps = found[is_among(list(map(str, found)), MISSING + missing)]
    if (lacking := column.isna() | column.isin(gaps) if len(gaps) else column.isna()).any():
        problem = f"Column {name!r}, row {lacking.idxmax()}: the event type is missing. "
        remedy = Message("Fill it in, drop the row, or pass ", Argument("event=False"), ".")
        raise ValueError(Message(problem, remedy))
    if words is not None and len(set(map(_loosely, words))) < len(words):
        counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        commonest = {_loosely(word): word for word in counts.index[::-1]}
        column, words = as_labels(_respelt(column, words, [commonest[_loosely(w)] for w in words]))
    return as_ids(column, words, name, None)


def _loosely(word: str) -> str:
    return normalize("NFKC", word).casefold().rstrip(".")
