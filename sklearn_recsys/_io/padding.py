"""Which columns of delimited text have cells that would lose their spelling as integers."""

import re

import numpy as np

from sklearn_recsys._io.files import BLOCK, Bytes

_LINE_END = re.compile(rb"[\r\n]")


def padded_columns(data: Bytes, start: int, sep: str, columns: set[int]) -> set[int]:
    """Those of `columns` that may have a cell like 007, +7 or -07 from the byte `start` on."""
    found: set[int] = set()
    while start < len(data) and found != columns:
        end = _LINE_END.search(data, start + BLOCK)
        stop = end.end() if end else len(data)
        lines = b"".join([b"\n", data[start:stop], b"\n\n"])
        if _may_be_padded(lines, sep):
            found |= _in_lines(lines, sep, columns - found)
        start = stop
    return found


def _may_be_padded(lines: bytes, sep: str) -> bool:
    """A quick look at all columns at once, which clears most files."""
    chars = np.frombuffer(lines, np.uint8)
    # Spaces, quotes, tabs and line ends all come before the comma in ASCII.
    is_start = chars <= ord(",")
    if sep > ",":
        is_start |= chars == ord(sep)
    zero, digit = chars == ord("0"), chars - np.uint8(ord("0")) < 10
    if b"+" in lines and (is_start[:-2] & (chars == ord("+"))[1:-1] & digit[2:]).any():
        return True
    if b"-" in lines and (is_start[:-2] & (chars == ord("-"))[1:-1] & zero[2:]).any():
        return True
    return bool((is_start[:-2] & zero[1:-1] & digit[2:]).any())


def _in_lines(lines: bytes, sep: str, columns: set[int]) -> set[int]:
    chars = np.frombuffer(lines, np.uint8)
    line_end = (chars == ord("\n")) | (chars == ord("\r"))
    border = line_end | (chars == ord(sep))
    # What may stand in a cell before its number.
    margin = np.zeros(len(chars), bool)
    for byte in b' \t\v\f"':
        if byte in lines and (sep == " " or byte != ord(sep)):
            margin |= chars == byte
    zero, digit = chars == ord("0"), chars - np.uint8(ord("0")) < 10
    padded = (zero | (chars == ord("+")))[:-1] & digit[1:] | (chars == ord("-"))[:-1] & zero[1:]

    if sep == " ":  # a run of spaces and tabs is one separator, and none at the start of a line
        border |= chars == ord("\t")
        border[1:] &= line_end[1:] | ~border[:-1]
    if b'"' in lines:
        quote = chars == ord('"')
        inside = np.logical_xor.accumulate(quote)
        if inside[-1] or not (border | quote)[np.flatnonzero(quote & inside) - 1].all():
            return columns  # a stray quote, or a cell that goes on, leaves the columns in doubt
        border &= ~inside
    borders = np.flatnonzero(border[:-1])
    ends = np.flatnonzero(line_end[borders])
    found = set()
    for at in columns:
        cells = ends[:-1] + at
        first = borders[cells[cells < ends[1:]]] + 1
        if margin[first].any():
            kept = np.flatnonzero(~margin)
            first = kept[kept.searchsorted(first)]
        if padded[first].any():
            found.add(at)
    return found
