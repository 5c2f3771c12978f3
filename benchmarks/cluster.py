"""A fit on a Dask cluster: its memory, its speed, and its cost against docs/distributed.md."""

import logging
import operator
import os
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from dask.distributed import Client

from sklearn_recsys import WALS, distributed
from sklearn_recsys._base.access import training_log
from sklearn_recsys._utils.progress import Progress

from .harness import in_new_process, peak_memory, resident_bytes, table
from .training import log

K, WORKERS, COPIES, CAP = 64, 2, 5, 2_000_000_000

MEMORY = """\
`WALS` at k = {K} for {iterations} iterations, from Parquet files of a million rows. The larger log
is {COPIES} copies of the generated one under new user ids. The smaller is about a fifth of its
rows, with all its users and items. The cluster is {WORKERS} one-thread worker processes on this
machine, each capped at {cap:,.0f} MB, and its scheduler runs in the client's process. Each fit runs
once, in new processes. Memory is a whole process's resident peak."""

SPEED = """\
The generated log of {:,} pairs, on such workers without a cap, and on two threads of one process.
An iteration is the median over {} fits each, taken in turns. The workers talk over loopback, which
is faster than a network."""

COST = """\
The same cluster fit against the [cost model](distributed.md#cost-model). Bytes moved are the
system's count for the loopback interface, so they include Dask's own messages. Bytes held are the
sizes of the results that the workers have after an iteration."""


def wals(iterations, n_jobs=2):
    return WALS(k=K, max_iter=iterations, tol=0, random_state=0, n_jobs=n_jobs)


@contextmanager
def cluster(memory_limit):
    # Dask writes its workers' thread limits into this process's environment too.
    with (
        mock.patch.dict(os.environ),
        Client(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as client,
    ):
        yield client


def write(X, folder, copies=1):
    """Interleave copies of X under new user ids."""
    folder.mkdir()
    offsets, step = X["user"].max() * np.arange(copies), 1_000_000 // copies
    for start in range(0, len(X), step):
        users, items = (X[name].to_numpy()[start : start + step] for name in ("user", "item"))
        rows = {"user": (users[:, None] + offsets).ravel(), "item": items.repeat(copies)}
        pd.DataFrame(rows).to_parquet(folder / f"{start:09}.parquet")
    return folder


def summary(model, folder, seconds, peak, worker_peak=None):
    """A row of the table, and predictions for the pairs of the first file."""
    pairs = pd.read_parquet(min(folder.iterdir())).to_numpy()
    row = {
        "Fit": "Cluster" if worker_peak else "One machine, two threads",
        "Pairs": f"{training_log(model).popularity.sum():,}",
        "Users": f"{len(model.user_ids_):,}",
        "Items": f"{len(model.item_ids_):,}",
        "Seconds": f"{seconds:.0f}",
        "Client's peak (MB)": f"{peak / 1e6:,.0f}",
        "Largest worker's peak (MB)": f"{worker_peak / 1e6:,.0f}" if worker_peak else "",
    }
    return {"row": row, "peak": peak, "predictions": model.predict(pairs)}


def fit_alone(folder, iterations):
    start = time.perf_counter()
    # A file at a time into the final columns, so that reading adds nothing to the peak.
    frame = dd.read_parquet(folder)
    X, at = np.empty((2, len(frame)), frame["user"].dtype), 0
    for file in sorted(folder.iterdir()):
        rows = pd.read_parquet(file)
        X[:, at : at + len(rows)], at = rows.to_numpy().T, at + len(rows)
    model, peak, _ = peak_memory(lambda: wals(iterations).fit(X.T))
    return summary(model, folder, time.perf_counter() - start, peak) | {"input": X.nbytes}


def fit_capped(folder, iterations):
    with cluster(CAP) as client:
        workers, start = client.run(os.getpid), time.perf_counter()
        frame = dd.read_parquet(folder)
        model, peak, _ = peak_memory(lambda: distributed.fit(wals(iterations), frame))
        seconds = time.perf_counter() - start
        if client.run(os.getpid) != workers:
            raise RuntimeError("A worker went over its cap and was restarted.")
        worker_peak = max(client.run(resident_bytes, "VmHWM").values())
    return summary(model, folder, seconds, peak, worker_peak)


def memory(X, root, quick):
    iterations = 2 if quick else 15
    firsts = ~X["user"].duplicated() | ~X["item"].duplicated()
    large = write(X, root / "large", COPIES)
    small = write(X[firsts | (np.arange(len(X)) % 5 == 0)], root / "small", COPIES)
    call = operator.call if quick else in_new_process
    alone, capped = (call(fit, large, iterations) for fit in (fit_alone, fit_capped))
    fewer = capped if quick else call(fit_capped, small, iterations)
    gaps = np.abs(alone["predictions"] - capped["predictions"])
    return [
        MEMORY.format(K=K, COPIES=COPIES, WORKERS=WORKERS, cap=CAP / 1e6, iterations=iterations),
        table([result["row"] for result in (alone, capped, fewer)]),
        f"The cap is **{CAP / alone['peak']:.2f}×** the one-machine peak, of which "
        f"{alone['input'] / 1e6:,.0f} MB is the input, and no worker was restarted. With the "
        f"larger log the client's peak is **{capped['peak'] / fewer['peak']:.2f}×** that with the "
        f"smaller. On {len(gaps):,} training pairs, predictions differ from one machine's by "
        f"{gaps.mean():.1e} on average, by under 0.001 for {(gaps < 1e-3).mean():.3%} of them, and "
        f"by {gaps.max():.1e} at most.",
    ]


def readings(fit, gauge):
    """Read `gauge` before a fit, after each of its iterations, and at its end."""
    values, record = [gauge()], Progress.record

    def read(progress, loss):
        values.append(gauge())
        record(progress, loss)

    with mock.patch.object(Progress, "record", read):
        fit()
    return np.array([*values, gauge()])


def speed(fits, n_pairs, repeats):
    clocks = {name: [] for name in fits}
    for _ in range(repeats):
        for name, fit in fits.items():
            clocks[name].append(readings(fit, time.perf_counter))
    each = {name: np.median(np.diff(runs)[:, 1:-1]) for name, runs in clocks.items()}
    whole = {name: statistics.median(map(np.ptp, runs)) for name, runs in clocks.items()}
    rows = [
        {
            "Work": work,
            **{f"{name} (s)": f"{value:.2f}" for name, value in seconds.items()},
            "Ratio": f"**{seconds['Two workers'] / seconds['Two threads']:.2f}×**",
        }
        for work, seconds in [("An iteration", each), ("The whole fit, with reading", whole)]
    ]
    return [SPEED.format(n_pairs, repeats), table(rows)]


def against(model):
    """A table from a dict of the expected and the measured bytes."""
    rows = [
        {
            "Bytes": name,
            "Model (MB)": f"{expected / 1e6:,.0f}",
            "Measured (MB)": f"{measured / 1e6:,.0f}",
            "Ratio": f"**{measured / expected:.2f}×**",
        }
        for name, (expected, measured) in model.items()
    ]
    return table(rows)


def cost(client, fit, X, idle):
    def gauge():
        held = client.run(lambda dask_worker: dask_worker.state.nbytes)
        return psutil.net_io_counters(pernic=True)["lo"].bytes_sent, sum(held.values())

    sent, held = readings(fit, gauge).T
    peak = max(client.run(resident_bytes, "VmHWM").values()) - idle
    moved = np.median(np.diff(sent)[1:-1])
    once = np.ptp(sent) - moved * (len(sent) - 2)
    P, W, (U, V) = len(X), WORKERS, (4 * K * X[name].nunique() for name in ("user", "item"))
    model = {
        "Moved once": (60 * P + 4 * (U + V), once),
        "Moved in an iteration": ((W - 1) * (U + V), moved),
        "Held by all the workers": (16 * P + U + W * V, np.median(held[1:-1])),
        "A worker's peak, beyond idle": ((16 * P + 2 * (U + V)) / W + 2 * max(U, V) + 4e8, peak),
    }
    return [COST, against(model), f"An idle worker, after a tiny fit, takes {idle / 1e6:,.0f} MB."]


def speed_and_cost(X, root, quick):
    folder, iterations = write(X, root / "plain"), 3 if quick else 15
    fits = {
        "Two workers": lambda: distributed.fit(wals(iterations), dd.read_parquet(folder)),
        "Two threads": lambda: wals(iterations).fit(pd.read_parquet(folder)),
    }
    with cluster(None) as client:
        # Loads or compiles the kernels in every process.
        distributed.fit(wals(2), dd.from_pandas(X[:20_000], WORKERS))
        wals(2).fit(X[:20_000])
        idle = max(client.run(resident_bytes).values())
        costs = cost(client, fits["Two workers"], X, idle)
        return speed(fits, len(X), 1 if quick else 3) + costs


def run(quick):
    X = log("10M generated", quick)
    with tempfile.TemporaryDirectory() as root:
        return "\n\n".join(memory(X, Path(root), quick) + speed_and_cost(X, Path(root), quick))
