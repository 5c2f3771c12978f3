"""From a file's bytes to text."""

import bz2
import gzip
import lzma
import zlib

from charset_normalizer import from_bytes

_DECOMPRESS = {b"\x1f\x8b": gzip.decompress, b"BZh91": bz2.decompress, b"\xfd7zXZ": lzma.decompress}


def decompress(data: bytes) -> bytes:
    for magic, expand in _DECOMPRESS.items():
        if data.startswith(magic):
            try:
                return expand(data)
            except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
                raise ValueError(f"the file is damaged or cut short ({error})") from error
    return data


def decode(data: bytes) -> str:
    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise ValueError("the file is not UTF-8, UTF-16 or Windows-1252 text")
    return str(match)
