"""From a file, compressed or not, to a stream of UTF-8.

A plain file is passed on as it is, not held in memory: pandas parses those fastest.
"""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from charset_normalizer import from_bytes

MAX_LINE_BYTES = 2**24
BLOCK = 2**18
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_TEXT = (
    "The file is not Parquet, xlsx, or text in UTF-8, UTF-16 or Windows-1252 without NUL "
    "characters. Save it as one of these, or pass encoding=."
)


def read_at(file: IO[bytes], start: int = 0, size: int = -1) -> bytes:
    file.seek(start)
    return file.read(size)


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while block := file.read(BLOCK):
        yield block


def binary_format(file: IO[bytes]) -> str | None:
    start = read_at(file, 0, 5)
    file.seek(0)
    if start.startswith(b"PK\x03\x04"):
        return "zip"
    return "parquet" if re.match(rb"PAR1[^ -~]", start) else None


def unpack(file: IO[bytes]) -> IO[bytes]:
    """The contents of a file, or of the one file in a zip. A workbook is left as it is."""
    try:
        if kind := binary_format(file):
            return _unzip(file) if kind == "zip" else file
        for magic, module in _COMPRESSIONS.items():
            if re.match(magic, read_at(file, 0, 8)):
                file.seek(0)
                return _in_memory(module.open(file))
        return file
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"The file is damaged or cut short ({error}).") from error


def _unzip(file: IO[bytes]) -> IO[bytes]:
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if "xl/workbook.xml" in names:
            return file
        if len(names) != 1:
            raise ValueError(
                f"The zip holds {len(names)} files ({', '.join(map(repr, names[:10]))}). "
                "Unpack the one to read, or use load_movielens for a MovieLens zip."
            )
        try:
            return _in_memory(archive.open(names[0]))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise ValueError(f"The zip cannot be opened ({error}). Unpack it first.") from error


def _in_memory(file: IO[bytes]) -> IO[bytes]:
    contents = io.BytesIO()
    with file:
        contents.writelines(_limit_lines(file))
    return contents


def _limit_lines(file: IO[bytes]) -> Iterator[bytes]:
    """The file's blocks, up to a line that is too long."""
    line = 0
    for block in blocks(file):
        ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
        line += min(ends, default=len(block))
        if line > MAX_LINE_BYTES:
            raise ValueError(
                f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "The file must have one record a line."
            )
        if ends:
            last = block.rfind(b"\n")
            line = len(block) - 1 - max(last, block.rfind(b"\r", last + 1))
        yield block


def to_utf8(file: IO[bytes], encoding: str | None = None) -> IO[bytes]:
    """The file's text as UTF-8 without a byte-order mark."""
    simple = {block.isascii() and b"\0" not in block for block in _limit_lines(file)} <= {True}
    if encoding is not None:
        try:
            file = io.BytesIO(read_at(file).decode(encoding).encode())
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"encoding={encoding!r} does not fit ({error}). Pass another, or leave it out."
            ) from error
    elif not simple:
        # Ids and punctuation look like noise to charset_normalizer, hence no threshold on noise.
        matches = from_bytes(
            read_at(file), cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False
        )
        # Its own ranking can prefer Windows-1252 for valid UTF-8, which garbles the text.
        match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
        if match is None:
            raise ValueError(_NOT_TEXT)
        if match.encoding != "utf_8":
            file = io.BytesIO(str(match).encode())
    if not simple and any(b"\0" in block for block in blocks(file)):
        raise ValueError(_NOT_TEXT)
    if read_at(file, 0, 3) == codecs.BOM_UTF8:
        file = io.BytesIO(file.read())
    file.seek(0)
    return file
