"""How far a fit could spread over many cores: a bound from its tasks, not a measurement."""

import heapq
import statistics
import time
from unittest import mock

from sklearn_recsys._utils.threads import Threads

from . import peers
from .harness import table
from .training import log

N_THREADS = 16
METHOD = f"""\
**A bound, not a measurement.** The fits of [Training](#training), at k = 64, are cut into tasks as
for {N_THREADS} threads, and run on one. Each task's CPU time is taken, and each batch of tasks is
dealt out on paper as the pool deals it. Real threads also share the memory bus, the caches and the
interpreter's lock, and must be woken, so they will gain less."""


def simulate(fit, n_threads):
    """The seconds outside any task, and for each batch its function and its seconds on paper."""
    batches, inside = [], []

    def timed_map(threads, function, tasks):
        if inside:
            return [function(task) for task in tasks]
        inside.append(function)
        results, clocks = [], [0.0] * threads.count
        for task in tasks:
            start = time.thread_time()
            results.append(function(task))
            heapq.heapreplace(clocks, clocks[0] + time.thread_time() - start)
        batches.append((inside.pop(), sum(clocks), max(clocks)))
        return results

    with mock.patch.object(Threads, "map", timed_map):
        start = time.thread_time()
        fit(n_threads)
        total = time.thread_time() - start
    return total - sum(work for _, work, _ in batches), batches


def bound(X, repeats):
    def seconds(n_threads):
        serial, batches = simulate(lambda n: peers.fit_ours(X, 64, reg, n_jobs=n), n_threads)
        return serial, serial + sum(longest for *_, longest in batches)

    reg = peers.penalty(X)
    peers.fit_ours(X, 64, reg, iterations=2)
    runs = [(seconds(1)[1], *seconds(N_THREADS)) for _ in range(repeats)]
    one, serial, many = map(statistics.median, zip(*runs, strict=True))
    return {"Outside any task": f"{serial / one:.1%}", "Speed-up at most": f"**{one / many:.1f}×**"}


def run(quick):
    cases = [("tiny", 1)] if quick else [("ML-1M", 31), ("10M generated", 5)]
    rows = [{"Data": name} | bound(log(name, quick), repeats) for name, repeats in cases]
    return "\n\n".join([METHOD, table(rows)])
