"""Plain threads for kernels that release the GIL, with BLAS held to one thread meanwhile."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from contextvars import copy_context
from itertools import pairwise
from typing import Any, Self, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from .blas import one_blas_thread
from .params import check_number

Task = TypeVar("Task")
Result = TypeVar("Result")

# Tasks come in rounds of this many of one size.
_ROUND = 16
# A task has from about half the first number of entries to the second. Each also costs some Python,
# which holds the GIL.
_LEAST_ENTRIES, _MOST_ENTRIES = 25_000, 250_000


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs` as joblib does, but take only our share inside a parallel search."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    # Not joblib.effective_n_jobs, which counts processes, and allows none in a daemon.
    (backend, configured), cores = get_active_backend(), joblib.cpu_count()
    asked = n_jobs or configured or 1
    wanted = min(asked, cores) if asked > 0 else max(cores + 1 + asked, 1)
    # joblib and Dask tell their worker processes their share through this variable.
    share = os.environ.get("OMP_NUM_THREADS", "")
    if share.isdigit():
        return max(1, min(wanted, int(share)))
    # Workers that are threads cannot be told that way. Dask may put the worker's name first.
    on_dask = "Dask-" in threading.current_thread().name
    return 1 if on_dask or backend.nesting_level else wanted


def spans(n: int, size: int) -> list[slice]:
    """Cut range(n) into slices of at most `size`."""
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def row_spans(
    indptr: np.ndarray, row_cost: int = 16, slowness: float = 1, least: float = _LEAST_ENTRIES
) -> list[slice]:
    """Cut the rows of a CSR matrix into tasks, the largest first, so that threads end together.

    A row costs its entries plus `row_cost`. The cuts do not depend on the number of threads,
    so neither does a sum over the slices. Ctrl-C waits for a slice to end, so a kernel whose
    entries take `slowness` times as long as usual gets as many times more slices.
    """
    n_rows = len(indptr) - 1
    total = int(indptr[-1]) + row_cost * n_rows
    least, most = (size / max(slowness, 1) for size in (least, _MOST_ENTRIES))
    if total < 2 * least:
        return [slice(0, n_rows)]
    sizes: list[float] = []
    rest = float(total)
    while rest > 2 * _ROUND * least:
        # A quarter is left for smaller tasks, with which the early threads catch up.
        size = min(0.75 * rest / _ROUND, most)
        sizes += [size] * _ROUND
        rest -= size * _ROUND
    n_last = int(min(rest / least, _ROUND)) if not sizes else _ROUND
    sizes += [rest / n_last] * n_last
    work = indptr + row_cost * np.arange(n_rows + 1, dtype=np.int64)
    cuts = np.unique([0, *np.searchsorted(work, np.cumsum(sizes[:-1])).tolist(), n_rows])
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


class Threads:
    """A pool that stays open for a whole fit: opening one costs as much as a small half-step."""

    def __init__(self, n_jobs: int | None, *, holds_blas: bool = True) -> None:
        """Setting BLAS's limit is slow beside one user's list, so work without BLAS may skip it."""
        check_number("n_jobs", n_jobs, minimum=-np.inf, integer=True, also=[None])
        if n_jobs == 0:
            raise ValueError("n_jobs must not be 0; use 1 for one thread or -1 for all cores.")
        self._n_jobs, self._holds_blas = n_jobs, holds_blas
        self._count = 0
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        if self._holds_blas:
            self._stack.enter_context(one_blas_thread())
        return self

    def __exit__(self, *error: object) -> None:
        with self._stack:
            if self._pool is not None:
                self._pool.shutdown()

    def __reduce__(self) -> tuple[Any, ...]:
        # A cluster's workers get it with the model's functions, and a task takes one thread.
        return Threads, (1,)

    @property
    def count(self) -> int:
        # Counted late, since asking the system is slow beside a query for one user.
        self._count = self._count or count_threads(self._n_jobs)
        return self._count

    def map(self, function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
        """Apply `function` to each task. The calling thread works too, so Ctrl-C is prompt."""
        queue = list(enumerate(tasks))[::-1]
        if len(queue) < 2 or self.count == 1:
            return [function(task) for _, task in reversed(queue)]
        results: list[Any] = [None] * len(queue)

        def work() -> None:
            try:
                while True:
                    try:
                        position, task = queue.pop()
                    except IndexError:
                        return
                    results[position] = function(task)
            finally:
                queue.clear()

        def assist() -> None:
            if queue:
                with one_blas_thread():
                    work()

        self._pool = self._pool or ThreadPoolExecutor(self.count - 1)
        # The context carries the caller's numpy.errstate.
        n_helpers = min(self.count, len(queue)) - 1
        helpers = [self._pool.submit(copy_context().run, assist) for _ in range(n_helpers)]
        try:
            work()
        finally:
            # Those that have not woken yet would find nothing left to do.
            helpers = [helper for helper in helpers if not helper.cancel()]
            wait(helpers)
        for helper in helpers:
            helper.result()
        return results
