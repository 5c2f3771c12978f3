"""How far a fit could spread over many cores: a bound from its tasks, not a measurement."""

import heapq
import time
from functools import partial
from unittest import mock

import numpy as np

from sklearn_recsys._utils.threads import Threads

from . import peers
from .harness import table
from .training import log

N_THREADS = 16
METHOD = f"""\
**A bound, not a measurement.** The fits of [Training](#training), at k = 64, are cut into tasks as
for {N_THREADS} threads, and run on one. Each task's CPU time is taken, and each batch of tasks is
dealt out on paper as the pool deals it. The bound uses each task's median over the runs. "Run by
run" deals out each run's own times, so a batch also waits for any task that the machine happened
to interrupt. Real threads share the memory bus, the caches and the interpreter's lock, and must be
woken, so they will gain less."""


def record(fit):
    """For each batch of tasks, its pool's size, and the seconds before it and of each task."""
    batches, inside = [], []

    def timed_map(threads, function, tasks):
        tasks = list(tasks)
        if inside:
            return [function(task) for task in tasks]
        inside.append(function)
        results, ends = [], [idle_since[0], time.thread_time()]
        for task in tasks:
            results.append(function(task))
            ends.append(time.thread_time())
        inside.pop()
        batches.append((threads, ends))
        idle_since[0] = time.thread_time()
        return results

    with mock.patch.object(Threads, "map", timed_map):
        idle_since = [time.thread_time()]
        fit()
        timed_map(Threads(1), None, [])
    return [(threads.count, np.diff(ends)) for threads, ends in batches]


def on_paper(batches):
    total = 0.0
    for n_threads, (before, *tasks) in batches:
        clocks = [0.0] * n_threads
        for seconds in tasks:
            heapq.heapreplace(clocks, clocks[0] + seconds)
        total += before + max(clocks)
    return total


def typical(runs):
    """One run, with the median of each time. A seeded fit always has the same tasks."""
    return [
        (same[0][0], np.median([seconds for _, seconds in same], axis=0))
        for same in zip(*runs, strict=True)
    ]


def bound(X, repeats):
    fit = partial(peers.fit_ours, X, 64, peers.penalty(X))
    fit(iterations=2)
    turns = [[record(partial(fit, n_jobs=n)) for n in (1, N_THREADS)] for _ in range(repeats)]
    one, many = map(typical, zip(*turns, strict=True))
    by_run = np.median([on_paper(alone) / on_paper(shared) for alone, shared in turns])
    return {
        "Runs": repeats,
        "Outside any task": f"{sum(seconds[0] for _, seconds in many) / on_paper(one):.1%}",
        "Speed-up at most": f"**{on_paper(one) / on_paper(many):.1f}×**",
        "Run by run": f"{by_run:.1f}×",
    }


def run(quick):
    cases = [("tiny", 1)] if quick else [("ML-1M", 31), ("10M generated", 5)]
    rows = [{"Data": name} | bound(log(name, quick), repeats) for name, repeats in cases]
    return "\n\n".join([METHOD, table(rows)])
