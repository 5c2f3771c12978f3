"""From a file, compressed or not, to its contents in UTF-8."""

import codecs
import io
import mmap
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeAlias

import cramjam
from bs4 import UnicodeDammit
from bs4.dammit import EncodingDetector
from xopen import xopen

from sklearn_recsys._utils.messages import Argument, Message, warn

MAX_LINE_BYTES = 2**24
BLOCK = 2**18
BINARY = re.compile(rb"(?P<zip>PK\x03\x04)|(?P<parquet>PAR1[^ -~])")
# Each format's signature. Text may start with BZh too, so that of bzip2's first block follows.
_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
)
# An accent or a curly quote in UTF-8, or a word of another alphabet.
_NOT_WESTERN = re.compile(
    rb"[\xc0-\xff](?:(?<=[\xc2\xc3])[\x80-\xbf]|(?<=\xe2)\x80[\x80-\xbf]|[\x80-\xff]{3})"
)

Contents: TypeAlias = bytes | mmap.mmap


def read_text(path: str | os.PathLike, encoding: str | None = None) -> str:
    """The text of a file, compressed or not."""
    with opened(path) as file:
        return decode(unpack(file), encoding)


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


def is_plain_utf8(file: io.BufferedReader) -> bool:
    """Whether a file on disk is UTF-8 as it stands, so that it needs no copy in memory."""
    start = file.peek()
    on_disk = file.seekable() and os.fstat(file.fileno()).st_size > 0
    if not on_disk or start.startswith(codecs.BOM_UTF8):
        return False
    if _COMPRESSED.match(start) or BINARY.match(start):
        return False
    try:
        return not any("\0" in text for text in codecs.iterdecode(_blocks(file), "utf-8"))
    except UnicodeDecodeError:
        return False
    finally:
        file.seek(0)


def unpack(file: io.BufferedReader) -> bytes:
    """The contents of a file, or of the one file in a zip. A workbook is left as it is."""
    try:
        compressed = _COMPRESSED.match(file.peek())
        data = _decompress(file, str(compressed.lastgroup)) if compressed else _read(file)
        return _unzip(data) if data.startswith(b"PK\x03\x04") else data
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # each decompressor has its own class of error
        raise ValueError(f"The file is damaged or cut short ({error}).") from error


def _decompress(file: IO[bytes], kind: str) -> bytes:
    if kind in ("gzip", "zstd"):
        with xopen(file, "rb", threads=0) as stream:
            return _read(stream)
    # Python's own xz and bzip2 stop in silence before a later stream that is padded or damaged.
    # cramjam does not, but it cannot stop at a line that is too long, so the start is tried first.
    packed = file.read()
    with xopen(io.BytesIO(packed), "rb", threads=0) as stream, suppress(EOFError):
        list(islice(_blocks(stream), 2 * MAX_LINE_BYTES // BLOCK))
    codec: Any = getattr(cramjam, kind)
    return _read(codec.decompress(packed))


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
    contents = io.BytesIO()
    contents.writelines(_blocks(file))
    return contents.getvalue()


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """The whole stream, unless it is text with a line that is too long."""
    block, line = file.read(BLOCK), 0
    is_text = not BINARY.match(block)
    while block:
        ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
        line += min(ends, default=len(block))
        if line > MAX_LINE_BYTES and is_text:
            raise ValueError(
                f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "The file must have one record a line."
            )
        if ends:
            last = block.rfind(b"\n")
            line = len(block) - 1 - max(last, block.rfind(b"\r", last + 1))
        yield block
        block = file.read(BLOCK)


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
        text = _decode_as_declared(unmarked, declared)
    else:
        # Latin-1 fits any bytes, so it marks what the library could only guess at.
        result = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"])
        text = None if result.original_encoding == "latin-1" else result.unicode_markup
        if text and "\0" not in text and result.original_encoding == "windows-1252":
            _mention_garbling(data)
    if text is None or "\0" in text:
        problem = (
            "The file is not Parquet, xlsx, or text in UTF-8, UTF-16 or Windows-1252 without NUL "
            "characters. Save it as one of these, or pass "
        )
        raise ValueError(Message(problem, Argument("encoding="), "."))
    return text


def _mention_garbling(data: bytes) -> None:
    if found := _NOT_WESTERN.search(data):
        shown = data[max(found.start() - 8, 0) : found.end()].split()[-1].decode("cp1252")
        doubt = (
            f"The file is not all UTF-8, so it was read as Windows-1252, which gives {shown!r}. "
            "If that is garbled, save the whole file as UTF-8, or pass its encoding as "
        )
        warn(Message(doubt, Argument("encoding="), "."))


def _decode_as_declared(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        line, start = before.count("\n") + 1, before.rpartition("\n")[2]
        raise ValueError(
            f"The file's byte-order mark says that it is {encoding.upper()}, but line {line} is "
            f"not, at the byte 0x{data[error.start]:02X} after {start[-40:]!r}. Correct that line."
        ) from error
