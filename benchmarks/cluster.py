"""Fits on a Dask cluster, against one machine."""

import logging
import operator
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import pandas as pd
import psutil
from dask.distributed import Client
from sklearn.base import clone

from sklearn_recsys import WALS, HybridRecommender, ItemKNN, distributed

from .harness import figure, in_new_process, peak_memory, resident_bytes, seconds_of, table
from .logs import shop_log
from .training import log

WORKERS = 2
METHOD = """\
Fits from Parquet files, on two one-thread workers of this machine, and on two threads of one
process. The logs are generated as in [Scaling](#scaling). Each fit runs once, in new processes,
after a tiny one. Memory is a whole process's peak, and the scheduler runs in the client. The
workers talk over loopback, which is faster than a network."""


@contextmanager
def cluster():
    # Dask writes its workers' thread limits into this process's environment too.
    with (
        mock.patch.dict(os.environ),
        Client(
            n_workers=WORKERS,
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        ) as client,
    ):
        yield client


def write(X, folder, n_rows=500_000):
    folder.mkdir()
    for start in range(0, len(X), n_rows):
        X[start : start + n_rows].to_parquet(folder / f"{start:09}.parquet", index=False)
    return folder


def tiny(folder):
    """Rows whose fit loads the kernels."""
    rows = pd.read_parquet(min(folder.iterdir()))
    return rows[rows["user"].isin(rows["user"].unique()[:100])].copy()


def sent():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measured(fit):
    (seconds, _), peak, _ = peak_memory(lambda: seconds_of(fit))
    return seconds, peak


def fit_alone(model, folder):
    clone(model).fit(tiny(folder))
    return measured(lambda: model.fit(pd.read_parquet(folder)))


def fit_on_workers(model, folder):
    with cluster() as client:
        distributed.fit(clone(model), dd.from_pandas(tiny(folder), WORKERS))
        before = sent()
        found = measured(lambda: distributed.fit(model, dd.read_parquet(folder)))
        return *found, max(client.run(resident_bytes, "VmHWM").values()), sent() - before


def run(quick):
    shop = shop_log(20_000 if quick else 2_000_000)
    cases = {
        "`WALS`": (WALS(max_iter=15, tol=0, random_state=0), log("10M generated", quick)),
        # The tiny fit must load the kernels for the length that k="auto" would choose.
        "Hybrid": (HybridRecommender(k=128, random_state=0), shop),
        "`ItemKNN`": (ItemKNN(), shop),
    }
    rows, call = [], operator.call if quick else in_new_process
    for name in ["`WALS`"] if quick else cases:
        model, X = cases[name]
        with tempfile.TemporaryDirectory() as root:
            folder = write(X, Path(root) / "log")
            alone, peak = call(fit_alone, model, folder)
            seconds, *sizes = call(fit_on_workers, model, folder)
        headings = "One machine (MB)", "Client (MB)", "Worker (MB)", "Moved (MB)"
        rows.append(
            {"Model": name, "Rows": f"{len(X):,}", "Cluster (s)": figure(seconds)}
            | {"Against one machine": f"{seconds / alone:.1f}×"}
            | {h: f"{size / 1e6:,.0f}" for h, size in zip(headings, [peak, *sizes], strict=True)}
        )
    return "\n\n".join([METHOD, table(rows)])
