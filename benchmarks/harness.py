"""Timing, memory and tables, shared by every section of the benchmarks."""

import gc
import multiprocessing
import os
import re
import statistics
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def data_dir():
    if "SKLEARN_RECSYS_DATA" not in os.environ:
        raise SystemExit(
            "Set SKLEARN_RECSYS_DATA to the folder of data sets (docs/development.md)."
        )
    return Path(os.environ["SKLEARN_RECSYS_DATA"])


def take_turns(sides, repeats):
    """Run the callables in `sides` in turn, so that a slow spell of the machine hits them all.

    Returns two dicts by name: the median seconds, and the last result.
    """
    seconds, results = {name: [] for name in sides}, {}
    for _ in range(repeats):
        for name, run in sides.items():
            results[name] = None
            gc.collect()
            start = time.perf_counter()
            results[name] = run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def seconds_for_each(call, arguments):
    return [timeit.timeit(partial(call, argument), number=1) for argument in arguments]


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def resident_bytes(field="VmRSS"):
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def peak_memory(run):
    """Return the result of `run`, the process's peak bytes meanwhile, and its bytes before.

    Linux only. Call it in a new process: an old one reuses memory that it has freed.
    """
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes()
    result = run()
    return result, resident_bytes("VmHWM"), before


def table(rows):
    """A Markdown table from a list of dicts with the same keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
