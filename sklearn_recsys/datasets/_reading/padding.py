"""Which columns of delimited text have cells that would lose their spelling as integers."""

import re

import numpy as np

from sklearn_recsys.datasets._reading.files import BLOCK

_LINE_END = re.compile(rb"[\r\n]")


def _byte_set(members: bytes) -> np.ndarray:
    return np.isin(np.arange(256), list(members))


_DIGIT, _SIGN_OR_ZERO = _byte_set(b"0123456789"), _byte_set(b"+-0")


def padded_columns(data: bytes, start: int, sep: str, columns: set[int]) -> set[int]:
    """Those of `columns` that may have a cell like 007, +7 or -07 from the byte `start` on."""
    found: set[int] = set()
    while start < len(data) and found != columns:
        end = _LINE_END.search(data, start + BLOCK)
        stop = end.end() if end else len(data)
        in_block = _in_lines(data[start:stop], sep)
        found |= columns if in_block is None else columns.intersection(in_block)
        start = stop
    return found


def _in_lines(lines: bytes, sep: str) -> list[int] | None:
    """The columns with such a cell, or None if quotes leave the columns in doubt."""
    chars = np.frombuffer(b"\n" + lines + b"\n\n", np.uint8)
    line_end = (chars == ord("\n")) | (chars == ord("\r"))
    border = line_end | (chars == ord(sep))
    if sep == " ":  # a run of spaces and tabs is one separator, and none at the start of a line
        border |= chars == ord("\t")
        border[1:] &= line_end[1:] | ~border[:-1]
    skipped = _byte_set(b' \t\v\f"'.replace(b"" if sep == " " else sep.encode(), b""))
    if b'"' in lines:
        quote = chars == ord('"')
        inside = np.logical_xor.accumulate(quote)
        before_opening = np.flatnonzero(quote & inside) - 1
        if inside[-1] or not (border | quote)[before_opening].all():
            return None
        border &= ~inside
    # The last two borders are the line ends added above.
    borders = np.flatnonzero(border)[:-2]
    first = borders + 1
    cells = np.flatnonzero((skipped | _SIGN_OR_ZERO)[chars[first]])
    if not len(cells):
        return []
    first = first[cells]
    if skipped[chars[first]].any():
        kept = np.flatnonzero(~skipped[chars])
        first = kept[kept.searchsorted(first)]
    one, two = chars[first], chars[first + 1]
    padded = np.where(one == ord("-"), two == ord("0"), _SIGN_OR_ZERO[one] & _DIGIT[two])
    # Each cell's column is its distance from the start of its line.
    order = np.arange(len(borders))
    places = order - np.maximum.accumulate(order * line_end[borders])
    return np.flatnonzero(np.bincount(places[cells[padded]])).tolist()
