"""From a file, compressed or not, to its bytes."""

import bz2
import io
import lzma
import mmap
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

from xopen import xopen

from sklearn_recsys._utils.messages import Message

MAX_LINE_BYTES = 2**24
BLOCK = 2**18
# A zip that `unpack` leaves as it is can only be a workbook.
BINARY = re.compile(rb"(?P<workbook>PK\x03\x04|\xd0\xcf\x11\xe0)|(?P<Parquet>PAR1[^ -~])")
# Text may start with BZh too, so the signature of bzip2's first block follows. Zstandard may start
# with a frame that is to be skipped.
COMPRESSED = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
)
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}

Bytes: TypeAlias = bytes | mmap.mmap


@contextmanager
def opened(path: str | os.PathLike) -> Iterator[io.BufferedReader]:
    """Open a file. A ValueError meanwhile gains its name."""
    try:
        with Path(path).expanduser().open("rb") as file:
            yield file
    except ValueError as error:
        raise ValueError(Message(f"{os.fspath(path)}: ", error)) from error


@contextmanager
def needing_extra(name: str, *damage: type[Exception]) -> Iterator[None]:
    """Around a call of an optional library. `damage` are the errors that it has for a bad file."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'This file needs the {name} extra. From the source: pip install ".[{name}]"'
        ) from error
    except damage as error:
        raise ValueError(f"The file is damaged, or has a password ({error}).") from error


def unpack(file: io.BufferedReader) -> bytes:
    """The contents of a file, or of the one file in a zip. A workbook is left as it is."""
    compressed = COMPRESSED.match(file.peek())
    kind = compressed.lastgroup if compressed else None
    try:
        if kind in ("xz", "bz2"):
            data = _join(_checked(_streams(file, kind)))
        elif kind:
            with xopen(file, "rb", threads=0, format=kind) as stream:
                data = _join(blocks(stream))
        else:
            data = _join(blocks(file))
        return _unzip(data) if data.startswith(b"PK\x03\x04") else data
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # each decompressor has its own class of error
        raise ValueError(f"The file is damaged or cut short ({error}).") from error


def _streams(file: IO[bytes], kind: str) -> Iterator[bytes]:
    """`lzma.open` and `bz2.open` stop in silence before a stream that is padded or damaged."""
    stream, rest = None, b""
    while packed := rest or file.read(BLOCK):
        if stream is None or stream.eof:
            if not (packed := packed.lstrip(b"\0")):
                rest = b""
                continue
            stream = lzma.LZMADecompressor() if kind == "xz" else bz2.BZ2Decompressor()
        yield stream.decompress(packed, BLOCK)
        while not (stream.eof or stream.needs_input):
            yield stream.decompress(b"", BLOCK)
        rest = stream.unused_data
    if stream is None or not stream.eof:
        raise EOFError("its last stream has no end")


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if _WORKBOOK_PARTS.intersection(names):
            return data
        if len(names) != 1:
            raise ValueError(
                f"The zip holds {len(names)} files ({', '.join(map(repr, names[:10]))}). "
                "Unpack the one to read, or use load_movielens for a MovieLens zip."
            )
        try:
            return _join(blocks(archive.open(names[0])))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise ValueError(f"The zip cannot be opened ({error}). Unpack it first.") from error


def _join(parts: Iterable[bytes]) -> bytes:
    """Unlike `b"".join`, this never holds the parts and the whole at once."""
    whole = io.BytesIO()
    whole.writelines(parts)
    return whole.getvalue()


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    return _checked(iter(partial(file.read, BLOCK), b""))


def _checked(parts: Iterable[bytes]) -> Iterator[bytes]:
    """The same parts, unless they are text with a line that is too long."""
    is_text, line = None, 0
    for part in filter(None, parts):
        is_text = not BINARY.match(part) if is_text is None else is_text
        ends = [end for end in (part.find(b"\n"), part.find(b"\r")) if end >= 0]
        line += min(ends, default=len(part))
        if line > MAX_LINE_BYTES and is_text:
            raise ValueError(
                f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "The file must have one record a line."
            )
        if ends:
            last = part.rfind(b"\n")
            line = len(part) - 1 - max(last, part.rfind(b"\r", last + 1))
        yield part
