"""The form of the Netflix Prize: a line such as ``77:`` names the item of the rows below it."""

import re

import numpy as np
import pandas as pd

from sklearn_recsys._data.roles import are_ratings, are_times
from sklearn_recsys._io.delimited import Delimited
from sklearn_recsys._io.dialect import HEAD_CHARS
from sklearn_recsys._io.files import Bytes
from sklearn_recsys._io.header import Known
from sklearn_recsys._io.table import Typed
from sklearn_recsys._io.values import as_labels

# A spreadsheet may add quotes and empty cells.
_ITEM_LINE = re.compile(rb'\n *"?(\d{1,18}):"?(?:[,;|\t "]|::)*(?=\n)')
_FORMS = [[], ["rating"], ["time"], ["rating", "time"], ["time", "rating"]]


def read_blocks(data: Bytes, sep: str | None, known: Known) -> Typed | None:
    """The rows, with named columns, or None if the text is not in this form."""
    if not _ITEM_LINE.search(_lines(data[:HEAD_CHARS])):
        return None
    parts = _ITEM_LINE.split(_lines(data[:]))
    bodies, items = parts[::2], [item.decode() for item in parts[1::2]]
    # An item's line stays as an empty one, so that rows keep their numbers.
    item_rows = np.cumsum([body.count(b"\n") + 1 for body in bodies[:-1]])
    text = b"\n".join(bodies)[1:]
    del parts, bodies
    if not re.search(rb"\d", text[:HEAD_CHARS]):
        return None
    table = Delimited(text, None, sep, known)
    columns = [table.cells(at) for at in range(1, len(table.names))]
    roles = ["time" if are_times(c) else "rating" if are_ratings(c) else "" for c in columns]
    if len(roles) > 2 or (table.headed and table.skipped > item_rows[0]):
        return None
    if roles not in _FORMS:
        if all(re.fullmatch(r"(19|20)\d\d", item) for item in items):
            return None  # years, as titles of an ordinary table
        raise ValueError(
            f"The line '{items[0]}:' seems to name an item, but the rows below it are not a user, "
            "a rating up to 10 and a date. Put the item in each row, or remove the line."
        )
    frame = table.load(text=[0]).set_axis(["user", *roles], axis=1)
    frame = frame[as_labels(frame["user"])[0].notna() | frame[roles].notna().any(axis=1)]
    plain = all(str(int(item)) == item for item in items)
    ids = pd.array([int(item) for item in items] if plain else items)
    frame.insert(1, "item", ids.take(item_rows.searchsorted(frame.index) - 1, allow_fill=True))
    return Typed(frame)


def _lines(data: bytes) -> bytes:
    """The text with one kind of line end, and one on each side."""
    return b"".join([b"\n", data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), b"\n"])
