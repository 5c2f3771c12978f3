"""Passes over large arrays, shared among threads. On many cores, any serial pass soon dominates."""

import mmap
from typing import Any

import numpy as np

from .threads import Threads, spans

_LEAST, _MOST = 2**15, 2**18


def parts_of(array: np.ndarray) -> list[slice]:
    """Slices of the first axis, small enough for a cache. They do not depend on the threads."""
    size = min(max(-(-array.size // 16), _LEAST), _MOST)
    return spans(len(array), -(-size * len(array) // array.size)) if array.size else []


def extremes(array: np.ndarray, threads: Threads) -> tuple[Any, Any]:
    """The least and the greatest entry: NaN if there is one, and (inf, −inf) for no entries."""
    if not array.size:
        return np.inf, -np.inf
    parts = parts_of(once(array))
    ends = np.array(threads.map(lambda at: (array[at].min(), array[at].max()), parts))
    return ends.min().item(), ends.max().item()


def largest(array: np.ndarray, threads: Threads) -> float:
    """The greatest absolute value."""
    low, high = extremes(array, threads)
    return max(-low, high)


def is_repeated(array: np.ndarray) -> bool:
    """Whether this is one value that `np.broadcast_to` has repeated."""
    return array.strides == (0,) and len(array) > 0


def once(array: np.ndarray) -> np.ndarray:
    """The array, or just its first entry if it `is_repeated`."""
    return array[:1] if is_repeated(array) else array


def touch_pages(arrays: list[np.ndarray], threads: Threads) -> None:
    """Have the system provide the memory of new, flat arrays that all threads will write all over.

    The threads would otherwise queue up at each page.
    """
    pages = [array[:: mmap.PAGESIZE // array.itemsize] for array in arrays if len(array)]
    # One stretch a thread, so that they seldom share a huge page. `fill` would hold the GIL.
    parts = [part for firsts in pages for part in np.array_split(firsts, threads.count)]
    threads.map(lambda part: np.copyto(part, 0), parts)


def spaced(n: int, most: int) -> np.ndarray:
    """At most so many of range(n), at even distances."""
    return np.arange(min(n, most)) * n // max(min(n, most), 1)
