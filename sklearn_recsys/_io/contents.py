"""A file's contents, with text in UTF-8."""

import codecs
import io
import mmap
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from bs4 import UnicodeDammit
from bs4.dammit import EncodingDetector

from sklearn_recsys._io.files import BINARY, COMPRESSED, Bytes, blocks, opened, unpack
from sklearn_recsys._utils.messages import Argument, Message

# An accent or a curly quote in UTF-8, which is no likely sequence in Windows-1252.
_UTF8 = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
# No Western word has so many accents in a row.
_OTHER_ALPHABET = re.compile(rb"[\xc0-\xff][\x80-\xff]{3}")


class Contents(NamedTuple):
    kind: str  # "text", "Parquet" or "workbook"
    data: Bytes
    path: str | None = None  # of a file that holds exactly `data`, if there is one


@contextmanager
def open_contents(path: str | os.PathLike, encoding: str | None) -> Iterator[Contents]:
    """Open a file by what it holds, whatever its name. A ValueError meanwhile gains that name."""
    with opened(path) as file:
        if encoding in (None, "utf-8") and _is_plain_utf8(file):
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                yield Contents("text", mapped, os.path.expanduser(path))
        elif binary := BINARY.match(data := unpack(file)):
            yield Contents(str(binary.lastgroup), data)
        else:
            data = decode(data, encoding).encode()
            yield Contents("text", data)


def read_text(path: str | os.PathLike, encoding: str | None = None) -> str:
    """The text of a file, compressed or not."""
    with opened(path) as file:
        return decode(unpack(file), encoding)


def _is_plain_utf8(file: io.BufferedReader) -> bool:
    """Whether a file on disk is UTF-8 as it stands, so that it needs no copy in memory."""
    start = file.peek()
    on_disk = file.seekable() and os.fstat(file.fileno()).st_size > 0
    if not on_disk or start.startswith(codecs.BOM_UTF8):
        return False
    if COMPRESSED.match(start) or BINARY.match(start):
        return False
    try:
        return not any("\0" in text for text in codecs.iterdecode(blocks(file), "utf-8"))
    except UnicodeDecodeError:
        return False
    finally:
        file.seek(0)


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, without a byte-order mark."""
    unmarked, declared = EncodingDetector.strip_byte_order_mark(data)
    text: str | None
    if encoding is not None:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            problem = f" does not fit ({error}). Pass another, or leave it out."
            raise ValueError(Message(Argument(f"encoding={encoding!r}"), problem)) from error
    elif declared:
        text = _decode_strictly(unmarked, declared)
    else:
        # Latin-1 fits any bytes, so it marks what the library could only guess at.
        result = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"])
        text = None if result.original_encoding == "latin-1" else result.unicode_markup
        if result.original_encoding != "utf-8" and b"\0" not in data:
            if _is_mostly_utf8(data):
                text = _decode_strictly(data, "utf-8")
            elif _OTHER_ALPHABET.search(data):
                text = None
    if text is None or "\0" in text:
        problem = (
            "The file is not Parquet, a workbook, or text in UTF-8, UTF-16 or Windows-1252 without "
            "NUL characters. Save it as one of these, or pass "
        )
        raise ValueError(Message(problem, Argument("encoding="), "."))
    return text


def _is_mostly_utf8(data: bytes) -> bool:
    text = data.decode(errors="replace")
    n_bad = text.count("\ufffd")
    n_good = len(text) - len(text.encode("ascii", "ignore")) - n_bad
    return n_good > n_bad or bool(_UTF8.search(data) and not _OTHER_ALPHABET.search(data))


def _decode_strictly(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        line, start = before.count("\n") + 1, before.rpartition("\n")[2]
        raise ValueError(
            f"The file is in {encoding.upper()}, but line {line} is not, at the byte "
            f"0x{data[error.start]:02X} after {start[-40:]!r}. Correct that line."
        ) from error
