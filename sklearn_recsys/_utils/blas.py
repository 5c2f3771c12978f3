"""Holding BLAS to one thread, so that it does not compete with our own."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
# Most libraries have one limit for the process. When holds overlap in time, the first one in
# lowers it and the last one out restores it.
_holders: list[int] = []
_originals: dict[LibController, int] = {}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Any number of threads may be inside at once, and leave in any order."""
    global _originals
    with _lock:
        own = _lower(_libraries(by_thread=True))
        if not _holders:
            _originals |= _lower(_libraries(by_thread=False))
        _holders.append(holder := threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            _restore(own)
            if not _holders:
                # Another thread's threadpool_limits may be in the way, and would end by going
                # back to the 1 that it found. The next hold then restores what this one cannot.
                _originals = _restore(_originals)


def _start_child() -> None:
    """Only the thread that forked lives on, so the others' holds would never end."""
    global _originals
    _holders[:] = [holder for holder in _holders if holder == threading.get_ident()]
    _lock.release()
    if not _holders:
        _originals = _restore(_originals)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_start_child
    )


def _lower(libraries: list[LibController]) -> dict[LibController, int]:
    """Returns the limits that were changed, as they were."""
    before = {library: library.num_threads for library in libraries}
    return {library: n for library, n in before.items() if n != 1 and _set(library, 1)}


def _restore(limits: dict[LibController, int]) -> dict[LibController, int]:
    """Returns the limits that could not be restored. One that the user has set meanwhile stays."""
    return {lib: n for lib, n in limits.items() if not (lib.num_threads == 1 and _set(lib, n))}


def _set(library: LibController, n_threads: int) -> bool:
    """Whether it worked. From threadpoolctl 3.8, only one thread at a time may set OpenBLAS's."""
    library.set_num_threads(n_threads)
    # That thread gives up its right only by leaving its outermost `with`, so leave an empty one.
    with _controller().select(user_api=[]).limit():
        pass
    return library.num_threads == n_threads


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _libraries(by_thread: bool) -> list[LibController]:
    """Those with a limit for each thread, which are MKL and the OpenMP builds, or the others."""
    return [
        library
        for library in _controller().lib_controllers
        if by_thread
        == (library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp")
    ]
