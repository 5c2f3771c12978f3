"""Where a fit's time goes, and how far that is from what this machine can do."""

import cProfile
import pstats
import timeit
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from . import peers
from .harness import table
from .training import log

# A name after a minus is of a function that is called within the others, and counted elsewhere.
FIT = {
    "Conjugate-gradient kernel": ["conjugate_gradient"],
    "Gram matrices, changes of basis, int16 copies": ["half_step", "-conjugate_gradient"],
    "Numbering ids": ["read_log"],
    "Sorting pairs by user and by item": ["collect", "transpose:objective"],
}
LISTS = {
    "Selecting": ["select"],
    "Hiding seen items": ["hide:scores"],
    "Building the frame": ["frame"],
}


def profile(run, parts):
    profiler = cProfile.Profile()
    profiler.runcall(run)
    stats = pstats.Stats(profiler)

    def seconds(wanted):
        if wanted.startswith("-"):
            return -seconds(wanted[1:])
        name, _, module = wanted.partition(":")
        return sum(
            entry[3]
            for (file, _, function), entry in stats.stats.items()
            if function == name and "sklearn_recsys" in file and module in file
        )

    return stats.total_tt, {part: sum(map(seconds, names)) for part, names in parts.items()}


def shares(total, parts, rest):
    parts = parts | {rest: total - sum(parts.values())}
    return table(
        [
            {"Part": part, "Seconds": f"{s:.2f}", "Share": f"{s / total:.0%}"}
            for part, s in parts.items()
        ]
    )


def best(call):
    return min(timeit.repeat(call, number=1, repeat=5))


def run(quick):
    X, k = log("10M generated", quick), 64
    fit = partial(peers.fit_ours, X, k, peers.penalty(X), n_jobs=1)
    model = fit()
    model.recommend()
    square, stream = (
        np.ones((1024, 1024), np.float32),
        np.ones(2**20 if quick else 2**27, np.float32),
    )
    with threadpool_limits(1):
        flops = 2 * 1024**3 / best(lambda: square @ square)
        bandwidth = stream.nbytes / best(stream.max)
    fit_total, fit_parts = profile(fit, FIT)
    lists_total, lists_parts = profile(model.recommend, LISTS)

    kernel, visits = fit_parts["Conjugate-gradient kernel"], 15 * 2 * len(X)
    arithmetic = visits * 6 * k / flops
    traffic = visits * 4 * k / bandwidth
    product = 2 * k * len(model.user_ids_) * len(model.item_ids_) / flops
    return "\n\n".join(
        [
            f"Profiles on one thread, on the generated set at k = {k}. One core multiplies "
            f"float32 matrices at {flops / 1e9:.0f} GFLOP/s and streams from memory at "
            f"{bandwidth / 1e9:.0f} GB/s.",
            shares(fit_total, fit_parts, "Weights, the start, and Python"),
            "A half-step makes at least two passes over each pair, of 4k and 2k operations. At the "
            f"rate above that is {arithmetic:.2f} s, so the kernel runs at "
            f"{arithmetic / kernel:.0%} of the arithmetic limit and the whole fit at "
            f"{arithmetic / fit_total:.0%}. The other limit is memory traffic: streaming one "
            f"float32 row for each pair would alone take {traffic:.2f} s, or "
            f"{traffic / kernel:.0%} of the kernel's time. Caches and the int16 copies lower that.",
            shares(lists_total, lists_parts, "Matrix products, and Python"),
            f"Top-10 for all users takes {lists_total:.2f} s, where the full users × items product "
            f"alone would take {product:.2f} s at the arithmetic limit.",
        ]
    )
