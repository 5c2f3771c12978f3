"""One model in several threads. A change works on a copy, which then replaces the model.

So changes take turns, or one would undo the other, and a query holds on to a snapshot.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

Method = TypeVar("Method", bound=Callable[..., Any])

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


def on_snapshot(method: Method) -> Method:
    """Make a method see the model as it was before or after an update, never a mix.

    An update replaces the whole `__dict__`, so holding on to the current one is enough.
    """

    @wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = self.__dict__
        return method(snapshot, *args, **kwargs)

    return cast(Method, call)


def _start_child() -> None:
    """The threads that held the locks are not in a forked child."""
    global _guard
    _guard = threading.Lock()
    _locks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_child)
