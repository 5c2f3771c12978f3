"""From a file, compressed or not, to its contents in UTF-8."""

import io
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from bs4 import UnicodeDammit
from xopen import xopen

from sklearn_recsys._utils.messages import Argument, Message

MAX_LINE_BYTES = 2**24
BLOCK = 2**18
BINARY = re.compile(rb"(?P<zip>PK\x03\x04)|(?P<parquet>PAR1[^ -~])")


@contextmanager
def opened(path: str | os.PathLike) -> Iterator[io.BufferedReader]:
    """Open a file. A ValueError meanwhile gains its name."""
    try:
        # By its descriptor, because xopen would trust a name's extension over the contents.
        with (
            Path(path).expanduser().open("rb") as named,
            open(named.fileno(), "rb", closefd=False) as file,
        ):
            yield file
    except ValueError as error:
        raise ValueError(Message(f"{os.fspath(path)}: ", error)) from error


def unpack(file: IO[bytes]) -> bytes:
    """The contents of a file, or of the one file in a zip. A workbook is left as it is."""
    try:
        with xopen(file, "rb", threads=0) as stream:
            data = _read(stream)
        return _unzip(data) if data.startswith(b"PK\x03\x04") else data
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # each decompressor has its own class of error
        raise ValueError(f"The file is damaged or cut short ({error}).") from error


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if "xl/workbook.xml" in names:
            return data
        if len(names) != 1:
            raise ValueError(
                f"The zip holds {len(names)} files ({', '.join(map(repr, names[:10]))}). "
                "Unpack the one to read, or use load_movielens for a MovieLens zip."
            )
        try:
            return _read(archive.open(names[0]))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise ValueError(f"The zip cannot be opened ({error}). Unpack it first.") from error


def _read(file: IO[bytes]) -> bytes:
    """The whole stream, unless it is text with a line that is too long."""
    contents, line = io.BytesIO(), 0
    while block := file.read(BLOCK):
        contents.write(block)
        ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
        line += min(ends, default=len(block))
        if line > MAX_LINE_BYTES and not BINARY.match(contents.getbuffer()):
            raise ValueError(
                f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "The file must have one record a line."
            )
        if ends:
            last = block.rfind(b"\n")
            line = len(block) - 1 - max(last, block.rfind(b"\r", last + 1))
    return contents.getvalue()


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, without a byte-order mark."""
    if encoding is None:
        # Latin-1 fits any bytes, so it marks what the library could only guess at.
        result = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"])
        text = None if result.original_encoding == "latin-1" else result.unicode_markup
    else:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            problem = f" does not fit ({error}). Pass another, or leave it out."
            raise ValueError(Message(Argument(f"encoding={encoding!r}"), problem)) from error
    if text is None or "\0" in text:
        problem = (
            "The file is not Parquet, xlsx, or text in UTF-8, UTF-16 or Windows-1252 without NUL "
            "characters. Save it as one of these, or pass "
        )
        raise ValueError(Message(problem, Argument("encoding="), "."))
    return text
