"""How a fit grows with threads and with data, in time and memory."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV

from sklearn_recsys import WALS
from sklearn_recsys.model_selection import PerUserKFold

from . import peers
from .harness import in_new_process, peak_memory, table, take_turns
from .training import log

THREADS = """\
The fits are those of [Training](#training), at k = 64. The search is six settings by three
folds, with its worker processes already started, as they are from the second search on."""

SIZE = """\
The larger log is ten copies of the generated one under new user ids, interleaved. Each fit runs
once, in a process of its own. Memory is the peak beyond what the process held before, which
includes the input; "a pair" also leaves out the fitted factors."""


def search(X, n_jobs):
    grid = {"w0": [0.1, 0.3], "reg_lambda": [5, 10, 20]}
    return GridSearchCV(WALS(random_state=0), grid, cv=PerUserKFold(3), n_jobs=n_jobs).fit(X)


def one_fit(library, X, copies, iterations):
    reg, fit = peers.penalty(X), getattr(peers, f"fit_{library}")
    fit(X, 64, reg, iterations=2 if library == "ours" else 0)
    users = X["user"].to_numpy()[:, None] + X["user"].max() * np.arange(copies)
    X = pd.DataFrame(
        {"user": users.ravel(), "item": X["item"].to_numpy().repeat(copies)}, copy=False
    )
    (seconds, models), peak, before = peak_memory(
        lambda: take_turns({0: partial(fit, X, 64, reg, iterations)}, 1)
    )
    factors = sum(array.nbytes for array in peers.factors(models[0])[2:])
    return len(X), seconds[0], peak - before, factors


def run(quick):
    small, large = log("ML-1M", quick), log("10M generated", quick)
    work = {
        "Fit, ML-1M": partial(peers.fit_ours, small, 64, peers.penalty(small), 15),
        "Fit, 10M generated": partial(peers.fit_ours, large, 64, peers.penalty(large), 15),
        "`GridSearchCV(n_jobs=...)`, ML-1M": partial(search, small),
    }
    rows = []
    for (name, job), repeats in zip(work.items(), [1] * 3 if quick else [31, 31, 3], strict=True):
        job(2)
        seconds, _ = take_turns({n: partial(job, n) for n in (1, 2)}, repeats)
        rows.append(
            {
                "Work": name,
                "Runs": repeats,
                "Speed-up from `n_jobs=1` to 2": f"**{seconds[1] / seconds[2]:.2f}×**",
            }
        )

    # A peer's memory does not grow after its first iteration.
    cases = [("ours", 1, 15), ("ours", 10, 15), ("implicit", 1, 1), ("irspack", 1, 1)]
    results = [
        in_new_process(one_fit, case[0], large, *case[1:]) for case in cases[: 2 if quick else 4]
    ]
    sizes = [
        {
            "Library": library,
            "Pairs": f"{pairs:,}",
            "Peak (MB)": f"{peak / 1e6:,.0f}",
            "Bytes a pair": f"{(peak - factors) / pairs:.0f}",
        }
        for (library, *_), (pairs, _, peak, factors) in zip(cases, results, strict=False)
    ]
    growth = (
        f"Ten times the pairs take **{results[1][1] / results[0][1]:.1f}×** the time and "
        f"**{results[1][2] / max(results[0][2], 1):.1f}×** the memory."
    )
    return "\n\n".join([THREADS, table(rows), SIZE, table(sizes), growth])
