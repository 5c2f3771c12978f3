"""Write a file so that it is either whole or as it was, and stays with those who may read it."""

import errno
import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, NamedTuple

from .messages import warn

PathLike = str | os.PathLike[str]
_ACL = "system.posix_acl_access"


class _Access(NamedTuple):
    """Who may read a file, beside its owner."""

    group: int
    for_group: bool
    for_others: bool

    @classmethod
    def of(cls, path: PathLike) -> "_Access":
        status = os.stat(path)
        # With a list of single users, the group's bits say nothing of the group.
        for_group = bool(status.st_mode & stat.S_IRGRP) and _acl(path) is None
        return cls(status.st_gid, for_group, bool(status.st_mode & stat.S_IROTH))

    def mask(self, group: int | None) -> int:
        """The bits that a file of that group may have without gaining a reader."""
        if self.for_others:
            return 0o7777
        return 0o7770 if self.for_group and group == self.group else 0o7700


_INPUTS: ContextVar[frozenset[_Access]] = ContextVar("inputs", default=frozenset())


@contextmanager
def as_private_as(inputs: Iterable[PathLike | None]) -> Iterator[None]:
    """Keep the files that `replacing` writes meanwhile from those who cannot read an input."""
    paths = (os.path.expanduser(path) for path in inputs if path)
    token = _INPUTS.set(_INPUTS.get() | {_Access.of(p) for p in paths if os.path.exists(p)})
    try:
        yield
    finally:
        _INPUTS.reset(token)


@contextmanager
def taking_turns(path: PathLike) -> Iterator[None]:
    """Wait until no other block of this kind, in any process, holds the file.

    The lock is on the file itself, so it holds under every name and mount of it, and for every
    user who can open it. It leaves nothing behind, and ends with its process.
    """
    from filelock import FileLock, lock_descriptor

    target = Path(path).expanduser().resolve()
    if os.name == "nt":
        # Windows does not replace a file that is open.
        with FileLock(f"{target}.lock"):
            yield
        return
    while os.access(target, os.R_OK):
        # NFS locks only a file that is open for writing.
        with open(target, "r+b" if os.access(target, os.W_OK) else "rb") as file:
            lock_descriptor(file.fileno())
            # Whoever had the last turn may have put another file in its place.
            if os.path.samestat(os.fstat(file.fileno()), target.stat()):
                yield
                return
    yield


def can_replace(target: Path) -> bool:
    return os.access(target.parent, os.W_OK) or os.access(target, os.W_OK)


@contextmanager
def replacing(path: PathLike, mode: str, **options: Any) -> Iterator[IO[Any]]:
    """Open a draft that takes the place of `path` if the block ends without an error.

    An earlier file keeps its owner, group and mode. If a rename cannot do that, as for a file that
    is a mount or another user's, the complete draft is copied into it.
    """
    target = Path(path).expanduser().resolve()
    exists = target.exists()
    if exists and not target.is_file():
        raise ValueError(f"path must name a regular file; got {os.fspath(path)!r}.")
    is_beside = not exists or os.access(target.parent, os.W_OK)
    folder = target.parent if is_beside else Path(tempfile.gettempdir())
    draft = folder / f".{target.name[:40]}.{secrets.token_hex(6)}.part"

    def create(name: str, flags: int) -> int:
        # Nobody else may open it even while it is empty, since they could read on.
        return os.open(name, flags, 0o600 if exists else 0o666 & _mask(_new_group(folder)))

    try:
        with open(draft, "x" + mode, opener=create, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not exists:
            draft.replace(target)
            return
        before = stat.S_IMODE(target.stat().st_mode)
        if not (is_beside and _rename(draft, target)):
            _copy_into(draft, target)
        if (after := stat.S_IMODE(target.stat().st_mode)) != before:
            warn(
                f"The mode of {os.fspath(path)} went from {before:04o} to {after:04o}, so that "
                "nobody can read it who cannot read what it was made from."
            )
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if draft.exists():
            draft.unlink()


def _mask(group: int | None, *more: _Access) -> int:
    bits = 0o7777
    for access in (*_INPUTS.get(), *more):
        bits &= access.mask(group)
    return bits


def _new_group(folder: Path) -> int | None:
    """The group of a file that is made there, if it is the same on every system."""
    status = folder.stat()
    is_sure = status.st_mode & stat.S_ISGID or (os.name != "nt" and status.st_gid == os.getegid())
    return status.st_gid if is_sure else None


def _acl(path: PathLike) -> bytes | None:
    with suppress(OSError, AttributeError):
        return os.getxattr(path, _ACL)
    return None


def _allowed_mode(target: Path) -> int:
    status = target.stat()
    return stat.S_IMODE(status.st_mode) & _mask(None if _acl(target) else status.st_gid)


def _rename(draft: Path, target: Path) -> bool:
    """Give the draft the target's readers and then its name. False if it must be copied instead."""
    old, mode = target.stat(), _allowed_mode(target)
    for owner in (-1, old.st_uid) if os.name != "nt" else ():
        with suppress(OSError):
            os.chown(draft, owner, old.st_gid)
    new = draft.stat()
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        if os.access(target, os.W_OK) and mode == stat.S_IMODE(old.st_mode):
            return False
        if new.st_gid != old.st_gid:
            mode &= _mask(new.st_gid, _Access.of(target))
    if (acl := _acl(target)) and mode == stat.S_IMODE(old.st_mode):
        os.setxattr(draft, _ACL, acl)
    draft.chmod(mode)
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV, errno.EPERM):
            raise
        return False
    return True


def _copy_into(draft: Path, target: Path) -> None:
    """After a failure the old bytes go back, into space that the file still has."""
    if (mode := _allowed_mode(target)) != stat.S_IMODE(target.stat().st_mode):
        target.chmod(mode)
    with open(draft, "rb") as new, tempfile.TemporaryFile(dir=draft.parent) as old:
        with open(target, "rb") as file:
            shutil.copyfileobj(file, old)
        old.flush()
        try:
            _overwrite(new, target)
        except BaseException:
            _overwrite(old, target)
            raise


def _overwrite(source: IO[bytes], target: Path) -> None:
    source.seek(0)
    with open(target, "r+b") as file:
        shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())
        file.truncate()
