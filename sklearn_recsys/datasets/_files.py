"""From a file, compressed or not, to bytes and text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from typing import IO, Any

from charset_normalizer import from_bytes

MAX_LINE_BYTES = 2**24
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def unpack(file: IO[bytes]) -> bytes:
    """The contents of a file, or of the one file in a zip. A workbook is left as it is."""
    start = file.read(8)
    file.seek(0)
    try:
        if start.startswith(b"PAR1"):
            return file.read()
        if start.startswith(b"PK\x03\x04"):
            return _unzip(file)
        for magic, module in _COMPRESSIONS.items():
            if re.match(magic, start):
                return _read_lines(module.open(file))
        return _read_lines(file)
    except (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"The file is damaged or cut short ({error}).") from error


def _unzip(file: IO[bytes]) -> bytes:
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if "xl/workbook.xml" in names:
            file.seek(0)
            return file.read()
        if len(names) != 1:
            raise ValueError(
                f"The zip holds {len(names)} files ({', '.join(map(repr, names[:10]))}). "
                "Unpack the one to read, or use load_movielens for a MovieLens zip."
            )
        try:
            return _read_lines(archive.open(names[0]))
        except RuntimeError as error:  # a password, or a method that Python lacks
            raise ValueError(f"The zip cannot be opened ({error}). Unpack it first.") from error


def _read_lines(file: IO[bytes]) -> bytes:
    """Read to the end, but stop at once at a line that is too long."""
    contents, line = io.BytesIO(), 0
    while block := file.read(2**20):
        contents.write(block)
        ends = [end for end in (block.find(b"\n"), block.find(b"\r")) if end >= 0]
        line += min(ends, default=len(block))
        if line > MAX_LINE_BYTES:
            raise ValueError(
                f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                "The file must have one record a line."
            )
        if ends:
            line = len(block) - 1 - max(block.rfind(b"\n"), block.rfind(b"\r"))
    return contents.getvalue()


def decode(data: bytes, encoding: str | None = None) -> str:
    if encoding is None:
        # Ids and punctuation look like noise to charset_normalizer, hence no threshold on noise.
        matches = from_bytes(
            data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
        )
        text = str(matches.best() or "\0")
    else:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"encoding={encoding!r} does not fit ({error}). Pass another, or leave it out."
            ) from error
    if "\0" in text:
        raise ValueError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or xlsx. "
            "Save it as one of these, or pass encoding=."
        )
    return text
