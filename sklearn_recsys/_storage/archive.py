"""The file: an uncompressed zip of one JSON header and .npy arrays."""

import json
import math
import os
from collections.abc import Callable
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from .._utils.typing import FileLike
from .streams import name_of, reading, writing

FORMAT = 4
HEADER = "sklearn-recsys.json"
# The header is the first member, so its name marks even a truncated file as ours.
_NAME_OFFSET = 30


def write_archive(path: FileLike, tree: Any, arrays: list[np.ndarray]) -> None:
    from .. import __version__

    header = {"format": FORMAT, "written_by": __version__, "arrays": len(arrays), "model": tree}
    with writing(path) as file, ZipFile(file, "w") as archive:
        archive.writestr(
            ZipInfo(HEADER), json.dumps(header, allow_nan=False, separators=(",", ":"))
        )
        for number, array in enumerate(arrays):
            with archive.open(ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def read_archive(path: FileLike, build: Callable[[int, Any, dict], Any]) -> Any:
    """Call `build` with the format, the tree and the arrays by number."""
    name = name_of(path)
    with reading(path) as file:
        start = file.read(_NAME_OFFSET + len(HEADER))
        if start[_NAME_OFFSET:] != HEADER.encode():
            hint = _hint(start)
            if not start and hasattr(path, "seek"):
                hint += ", or stands at its end. After writing to it, call seek(0)"
            raise ValueError(f"{name} is not a model written by sklearn_recsys.save{hint}.")
        try:
            with ZipFile(file) as archive:
                check_stored(archive, file.seek(0, os.SEEK_END))
                # A zip is read from its end, so the last would pass for the first.
                if archive.getinfo(HEADER).header_offset > 0:
                    raise ValueError("it holds several models, one after another")
                header = json.loads(archive.read(HEADER))
                if header["format"] <= FORMAT:
                    arrays = {n: _read_array(archive, f"{n}.npy") for n in range(header["arrays"])}
                    return build(header["format"], header["model"], arrays)
        except (ImportError, MemoryError, Warning):
            raise
        except Exception as error:  # Bad content can make any library below raise anything.
            raise ValueError(
                f"{name} is truncated or damaged; copy or save it again. "
                f"({type(error).__name__}: {str(error)[:300]})"
            ) from error
    raise ValueError(
        f"{name} has format {header['format']}, from sklearn-recsys {header.get('written_by')!r}, "
        f"and this version reads formats up to {FORMAT}. Upgrade sklearn-recsys."
    )


def check_stored(archive: ZipFile, n_bytes: int) -> None:
    """Refuse members that would be larger in memory than the archive is."""
    members = archive.infolist()
    if any(m.compress_type != ZIP_STORED or m.compress_size != m.file_size for m in members):
        raise ValueError("its members are compressed")
    if sum(member.file_size for member in members) > n_bytes:
        raise ValueError("its members claim more bytes than it has")


def _read_array(archive: ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} has an unknown .npy version")
        shape, _, dtype = npy.read_array_header_1_0(member)
        held = archive.getinfo(name).file_size - member.tell()
        if not dtype.itemsize or math.prod(shape) * dtype.itemsize != held:
            raise ValueError(f"{name} claims the shape {shape}, and holds {held} bytes")
        member.seek(0)
        array = npy.read_array(member, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _hint(start: bytes) -> str:
    if not start:
        return ": it is empty"
    if start.startswith(b"PK") and len(start) < _NAME_OFFSET + len(HEADER):
        return ", or it is truncated"
    if start.startswith(b"\x80"):
        return ". It looks like a pickle; if you trust its source, use joblib.load"
    return ""
