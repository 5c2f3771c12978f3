"""Refusing work that cannot fit in memory, before the system kills it halfway."""

from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil


def check_memory(n_bytes: float, what: str, remedy: str) -> None:
    limit = memory_limit()
    if n_bytes > limit:
        raise MemoryError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB, and this process may use "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


@cache
def memory_limit(root: Path = Path("/")) -> int:
    """The machine's bytes, or a container's or a service's lower limit, which psutil cannot see."""
    limits, groups = [psutil.virtual_memory().total], []
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups = [PurePosixPath(line.split(":", 2)[2].lstrip("/")) for line in lines]
    for group in {above for own in groups for above in (own, *own.parents)}:
        # Versions 2 and 1 of control groups. A group without a limit has no file, or says "max".
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return min(limits)
