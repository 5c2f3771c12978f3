"""Changes to one model take turns. Each works on a copy, and would otherwise undo the other."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

# By the model's id, and not on the model, which must stay fit to be copied and pickled. A lock is
# there for as long as some thread holds it or waits for it.
_locks: "WeakValueDictionary[int, threading.RLock]" = WeakValueDictionary()
_guard = threading.Lock()


@contextmanager
def taking_turns(model: object) -> Iterator[None]:
    with _guard:
        lock = _locks.setdefault(id(model), threading.RLock())
    with lock:
        yield


def _start_child() -> None:
    """The threads that held the locks are not in a forked child."""
    global _guard
    _guard = threading.Lock()
    _locks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
