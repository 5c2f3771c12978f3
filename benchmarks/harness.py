"""Timing, memory and tables, shared by every section of the benchmarks."""

import gc
import multiprocessing
import os
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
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
            took, results[name] = seconds_of(run)
            seconds[name].append(took)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def seconds_of(run):
    """The seconds of one call, and its result."""
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def typical_seconds(run, budget=0.2):
    """The median of the calls that fill `budget` seconds, after one that is not timed."""
    run()
    seconds = [seconds_of(run)[0]]
    while sum(seconds) < budget and len(seconds) < 1000:
        seconds.append(seconds_of(run)[0])
    return statistics.median(seconds)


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


def figure(value):
    """Two significant digits, with no exponent."""
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def table(rows):
    """A Markdown table from a list of dicts with the same keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
