"""A path or a caller's open file, as the seekable file that a zip needs.

A caller's file is only read or written forwards, through a copy. It may be a pipe or a download,
and some files that claim to seek do not: an appending one writes at its end, and gzip fails.
"""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from .._utils.atomic import replacing
from .._utils.typing import FileLike

# A larger copy goes to a temporary file.
_IN_MEMORY = 2**28
_BLOCK = 2**20


def _is_path(path: object) -> bool:
    # fsspec's open local files are path-like too.
    return isinstance(path, str | bytes | os.PathLike) and not isinstance(path, io.IOBase)


def name_of(path: FileLike) -> str:
    """What a message calls it."""
    name: Any = path if _is_path(path) else getattr(path, "name", None)
    return repr(os.fspath(name)) if name and _is_path(name) else "The file"


def _check_open(file: Any, method: str, mode: str) -> None:
    if not hasattr(file, method):
        raise TypeError(
            f"path must be a path or an open binary file; got a {type(file).__name__}. If it "
            "opens one, as fsspec.open does, pass the file from its with block."
        )
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise TypeError(f"path is open for text, and a model is binary. Open it with {mode!r}.")
    if getattr(file, "closed", False) or not getattr(file, f"{method[:4]}able", lambda: True)():
        raise ValueError(f"path is closed, or not open to {method}. Open it with {mode!r}.")


@contextmanager
def writing(path: Any) -> Iterator[IO[bytes]]:
    """A file whose contents reach `path` if the block ends without an error."""
    if _is_path(path):
        with replacing(path, "b") as file:
            yield file
        return
    _check_open(path, "write", "wb")
    with SpooledTemporaryFile(_IN_MEMORY) as copy:
        yield copy
        copy.seek(0)
        while block := copy.read(_BLOCK):
            written = path.write(block)
            if isinstance(path, io.RawIOBase):  # which may take only a part
                if not written:
                    raise BlockingIOError("path took no more bytes. Pass a file that blocks.")
                copy.seek(written - len(block), os.SEEK_CUR)
    if hasattr(path, "flush"):
        path.flush()


@contextmanager
def reading(path: Any) -> Iterator[IO[bytes]]:
    """A file that starts where `path` stands."""
    if isinstance(path, bytes | bytearray) and b"\0" in path:
        raise TypeError("path holds a file's bytes, not its name. Pass io.BytesIO(content).")
    if _is_path(path):
        with open(os.path.expanduser(path), "rb") as file:
            yield file
        return
    _check_open(path, "read", "rb")
    on_hand = isinstance(getattr(path, "raw", path), io.BytesIO | io.FileIO)
    if on_hand and path.seekable() and not path.tell():
        yield path
        return
    with SpooledTemporaryFile(_IN_MEMORY) as copy:
        shutil.copyfileobj(path, copy, _BLOCK)
        copy.seek(0)
        yield copy
