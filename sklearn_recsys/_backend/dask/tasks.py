"""How work is handed to Dask.

Every task is a pure function of its arguments, on one thread, and nothing is scattered. So Dask
can compute again whatever a lost worker held, and a worker never runs more threads than it has.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self
from uuid import uuid4
from weakref import WeakSet

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from dask.sizeof import sizeof
from distributed import Future, Scheduler, SchedulerPlugin, get_client

from ..._data.blocks import OneBlock
from ..._data.ids import Ids
from ..._data.log import Log
from ..._data.pairs import Pattern
from ..._solvers.cooccurrence import Baskets
from ..._solvers.objective import Observations, Side
from ..._utils.threads import spans

# The rows that one task works on. It needs about 100 bytes for each while it sorts them.
# With fewer, Dask's few milliseconds for each task are a large part of a half-step.
BLOCK_ROWS = 4_000_000
# What an id costs beside its rows, in rows.
_ID_COST = 16
_FAN_IN = 8


def measured(kind: type) -> Any:
    """Let Dask see the size of a class's arrays, by which it places tasks and spills to disk."""

    @sizeof.register(kind)
    def size(value: object) -> int:
        return sum(map(sizeof, {id(field): field for field in vars(value).values()}.values()))

    return kind


for _kind in (OneBlock, Ids, Log, Pattern, Baskets, Observations, Side):
    measured(_kind)


class _Unpin(SchedulerPlugin):
    """Lets any worker take a task that prefers one, once it has found none running.

    Dask would keep that task for the worker that it prefers, even a dead one, despite
    `allow_other_workers`.
    """

    name = "sklearn-recsys-unpin"
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler

    def transition(self, key: Any, start: str, finish: str, *args: Any, **kwargs: Any) -> None:
        if finish == "no-worker" and self.scheduler.tasks[key].loose_restrictions:
            self.scheduler.set_restrictions({key: set()})


class Cluster:
    """The current client. Leaving a `with` block frees all that was computed through it."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise RuntimeError(
                "There is no Dask client. Start one first: dask.distributed.Client() for this "
                "machine, or Client(address) for a running scheduler."
            ) from None
        self.client.register_plugin(_Unpin())
        self._futures: WeakSet[Future] = WeakSet()
        # The most that there have been. Work is cut by these, so a lost worker changes no result.
        self.n_workers = self.n_threads = 1
        self._count_workers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        # A traceback that is kept, as in a notebook, would otherwise keep the blocks too.
        for future in list(self._futures):
            future.release()

    def gather(self, futures: Any) -> Any:
        return self.client.gather(futures)

    def compute(self, tasks: Sequence[Delayed]) -> list[Future]:
        return self._track(self.client.compute(list(tasks)))

    def map(
        self, function: Callable[..., Any], *columns: Sequence[Any], near: str | None = None
    ) -> list[Future]:
        """A task for each row of `columns`, on the worker `near` for as long as that is there."""
        where: dict[str, Any] = {"workers": [near], "allow_other_workers": True} if near else {}
        return self._track(self.client.map(function, *columns, pure=False, **where))

    def each(
        self, function: Callable[..., Any], blocks: list[Any], *shared: Any, near: str | None = None
    ) -> list[Future]:
        return self.map(function, blocks, *([value] * len(blocks) for value in shared), near=near)

    def put(self, value: Any, near: str | None = None) -> Future:
        """Send a value once. The scheduler keeps it, so that it outlives any worker."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self.map(_unbox, [_Box(value)], near=near)[0]

    def reduce(self, merge: Callable[[list[Any]], Any], futures: list[Future]) -> Future:
        """Merge a few at a time, so that no process holds them all."""
        while len(futures) > 1:
            futures = self.map(merge, [futures[part] for part in spans(len(futures), _FAN_IN)])
        return futures[0]

    def homes(self, blocks: list[Future]) -> dict[str | None, list[int]]:
        """The positions of the blocks that each worker is to work on, in step with its threads.

        A block stays where it is unless that worker has its share, so only a change of workers
        moves any. While there is no worker, they are all under None.
        """
        threads, holders = self.client.nthreads(), self.client.who_has(blocks)
        if not threads:
            return {None: list(range(len(blocks)))}
        room = {w: len(blocks) * n / sum(threads.values()) for w, n in sorted(threads.items())}
        homes: dict[str | None, list[int]] = {}
        # Blocks with one holder choose first, and lost ones last.
        for b in sorted(range(len(blocks)), key=lambda b: len(holders[blocks[b].key]) or math.inf):
            near = [worker for worker in holders[blocks[b].key] if room.get(worker, 0) > 0]
            home = max(near or room, key=room.__getitem__)
            room[home] -= 1
            homes.setdefault(home, []).append(b)
        return homes

    def cuts(self, counts: np.ndarray) -> np.ndarray:
        """Where to cut ids with this many rows each, into blocks that share out evenly."""
        work = np.concatenate([[0], np.cumsum(counts + _ID_COST)])
        self._count_workers()
        n_blocks = self.n_threads * math.ceil(work[-1] / (BLOCK_ROWS * self.n_threads))
        return np.unique(np.searchsorted(work, np.linspace(0, work[-1], n_blocks + 1)))

    def _count_workers(self) -> None:
        threads = self.client.nthreads()
        self.n_workers = max(self.n_workers, len(threads))
        self.n_threads = max(self.n_threads, sum(threads.values()))

    def _track(self, futures: list[Future]) -> list[Future]:
        self._futures.update(futures)
        return futures


class _Box:
    """Keeps Dask from looking for tasks inside a value."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unbox(box: _Box) -> Any:
    return box.value


def lazy(function: Callable[..., Any], *args: Any) -> Delayed:
    return dask.delayed(function)(*args, dask_key_name=f"{function.__name__}-{uuid4().hex}")


def as_frame(parts: Sequence[Delayed], meta: pd.DataFrame) -> Any:
    # Dask would turn a column of Python numbers, such as ids past 2⁶⁴, into strings.
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed(parts, meta, verify_meta=False)


def addressed(cuts: np.ndarray, by: str, **columns: np.ndarray) -> pd.DataFrame:
    """Rows for `exchange`, each bound for the block that its position in column `by` is in."""
    blocks = np.repeat(np.arange(len(cuts) - 1, dtype=np.int32), np.diff(cuts))
    return pd.DataFrame({"block": blocks[columns[by]], **columns}, copy=False)


def exchange(parts: Sequence[Delayed], cuts: np.ndarray, **others: type) -> list[Delayed]:
    """Dask's shuffle, from `addressed` rows of user, item and `others` to a frame a block."""
    dtypes = dict.fromkeys(["block", "user", "item"], np.int32) | others
    meta = pd.DataFrame({name: np.empty(0, dtype) for name, dtype in dtypes.items()})
    return as_frame(parts, meta).set_index("block", divisions=list(range(len(cuts)))).to_delayed()
