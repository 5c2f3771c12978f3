"""How a fit grows with threads and with data, in time and memory."""

import operator
from functools import partial

from sklearn_recsys import HybridRecommender

from . import peers
from .harness import figure, in_new_process, peak_memory, seconds_of, table, take_turns
from .logs import shop_log
from .training import log

THREADS = """\
With two threads, the `WALS` fits of [Training](#training) at k = 64 are {:.2f} times as fast as
with one on ML-1M, and {:.2f} times on the generated log."""

SIZE = """\
Below, each fit runs once, in a process of its own. Memory is its peak beyond the input. The
hybrid's logs are generated, with 20,000 items, 73 rows a user, and `order=0.5, repeats=0.2`."""


def speedup(X, repeats):
    fit = partial(peers.fit_ours, X, 64, peers.penalty(X), 15)
    fit(2)
    seconds, _ = take_turns({n: partial(fit, n) for n in (1, 2)}, repeats)
    return seconds[1] / seconds[2]


def one_fit(library, X, iterations):
    reg, fit = peers.penalty(X), getattr(peers, f"fit_{library}")
    fit(X, 64, reg, iterations=2 if library == "ours" else 0)
    return len(X), *cost(partial(fit, X, 64, reg, iterations))


def hybrid_fit(n_rows):
    X = shop_log(n_rows)
    # Loads the kernels, for the length that k="auto" chooses.
    HybridRecommender(k=128).fit(X[-5000:])
    return len(X), *cost(partial(HybridRecommender(random_state=0).fit, X))


def cost(fit):
    (seconds, _), peak, before = peak_memory(partial(seconds_of, fit))
    return seconds, peak - before


def run(quick):
    small, large = log("ML-1M", quick), log("10M generated", quick)
    threads = THREADS.format(speedup(small, 1 if quick else 11), speedup(large, 1 if quick else 3))
    # A peer's memory does not grow after its first iteration.
    cases = [
        ("`WALS`", one_fit, "ours", large, 15),
        ("`implicit`", one_fit, "implicit", large, 1),
        ("`irspack`", one_fit, "irspack", large, 1),
        *(("Hybrid", hybrid_fit, n) for n in ([10_000] if quick else [10**6, 10**7])),
    ]
    call = operator.call if quick else in_new_process
    results = [(name, *call(*job)) for name, *job in cases]
    rows = [
        {"Model": name, "Rows": f"{n_rows:,}", "Memory (MB)": f"{peak / 1e6:,.0f}"}
        | {"Seconds": figure(seconds) if name == "Hybrid" else ""}
        for name, n_rows, seconds, peak in results
    ]
    return "\n\n".join([threads, SIZE, table(rows)])
