"""HybridRecommender and ItemKNN on a Dask cluster, against one machine and the cost model."""

import operator
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from sklearn.base import clone

from sklearn_recsys import HybridRecommender, ItemKNN, distributed
from sklearn_recsys._backend.dask import counts
from sklearn_recsys._models.hybrid import survey
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report

from .cluster import WORKERS, against, cluster
from .harness import in_new_process, peak_memory, resident_bytes, table, take_turns
from .logs import TASKS
from .raw_logs import TASKS as RAW_TASKS
from .rivals import best_rule

ACCURACY = """\
NDCG@10 on the tasks of [Hybrid](#hybrid) and [Raw logs](#raw-logs), with the training rows shuffled
into eight Parquet files for {} one-thread workers. Lists come from `recommend_from`. These logs
have under a million rows, so the client's sample is all their users. "Sampled" shows what a larger
log meets: the sample is held to a tenth of the rows, or to its fewest users. Seconds are those of
one fit on two threads and one on the workers, after the sampled one. The last column is the largest
relative difference between `ItemKNN`'s similarities, in order of size within each row."""

SIZE = """\
A generated log with `order=0.5, repeats=0.2`, so that six signals are in use, in Parquet files of a
million rows. The smaller log has two fifths of the rows, with all the users and items. One machine
has two threads, and the cluster has {} one-thread workers, with its scheduler in the client's
process. Each fit runs once, in new processes, after a tiny one. Memory is a whole process's
resident peak."""

COST = """\
The larger hybrid's fit against the [cost model](distributed.md#cost-of-the-hybrid). Bytes moved are
the system's count for the loopback interface. Peaks are beyond those after the tiny fit."""

LOGS = {
    "Beauty": TASKS["Beauty, last item by position"],
    "Online Retail": TASKS["Online Retail, last 5%"],
    "Taobao": RAW_TASKS["Taobao, carts and purchases"],
}


def ndcg(model, task):
    train, test = task.train, task.test
    history = train[train["user"].isin(test["user"])]
    lists = model.recommend_from(history, exclude_seen=not task.repeats)
    if "event" in train:
        train, test = (rows[rows["event"] == "buy"] for rows in (train, test))
    return ranking_report(lists, test, train=train, exclude_seen=not task.repeats)["ndcg"]


def similarity_gap(*models):
    """Neighbours that tie at the end of a row may differ, and their similarities may not."""
    matrices = [model.similarities_ for model in models]
    if not np.array_equal(matrices[0].indptr, matrices[1].indptr):
        raise RuntimeError("The rows have other lengths.")
    there, here = (m.data[np.lexsort((m.data, m.tocoo().row))] for m in matrices)
    return np.abs(there / here - 1).max()


def accuracy(root, quick):
    rows = []
    with cluster(None):
        for name, load in ({"ML-100k": TASKS["ML-100k, random"]} if quick else LOGS).items():
            task = load()
            shuffled = task.train.sample(frac=1, random_state=0)
            frame = dd.read_parquet(write(shuffled, root / name, len(shuffled) // 8 + 1))
            model = HybridRecommender(random_state=0, n_jobs=2, **task.params)
            with mock.patch.object(survey, "MAX_EVENTS", len(task.train) // 10):
                sampled = ndcg(distributed.fit(clone(model), frame), task)
            fits = {
                "here": partial(clone(model).fit, task.train),
                "there": partial(distributed.fit, clone(model), frame),
            }
            seconds, models = take_turns(fits, 1)
            here, there = (ndcg(models[side], task) for side in fits)
            gap = similarity_gap(distributed.fit(ItemKNN(), frame), ItemKNN().fit(task.train))
            rows.append(
                {
                    "Data": name,
                    "Simple rule": f"{best_rule(task)[1]:.4f}",
                    "One machine": f"{here:.4f}",
                    "Cluster": f"{there:.4f} (**{there / here:.1%}**)",
                    "Sampled": f"{sampled:.4f} ({sampled / here:.1%})",
                    "Seconds": f"{seconds['here']:.1f} and {seconds['there']:.1f}",
                    "`ItemKNN`": f"{gap:.0e}",
                }
            )
    return [ACCURACY.format(WORKERS), table(rows)]


def write(X, folder, n_rows=10**6):
    folder.mkdir()
    for start in range(0, len(X), n_rows):
        X[start : start + n_rows].to_parquet(folder / f"{start:09}.parquet", index=False)
    return folder


def tiny(model, folder):
    """A model and rows whose fit loads the kernels, for the length that k="auto" will choose."""
    rows = pd.read_parquet(min(folder.iterdir()))
    model = clone(model)
    if isinstance(model, HybridRecommender):
        model.set_params(k=128 if rows["item"].nunique() > 8000 else 64)
    return model, rows[rows["user"].isin(rows["user"].unique()[:100])].copy()


def gauges():
    """The clock, the CPU seconds of this process and its children, and the loopback's bytes."""
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    cpu = sum(sum(process.cpu_times()[:2]) for process in processes)
    return np.array(
        [time.perf_counter(), cpu, psutil.net_io_counters(pernic=True)["lo"].bytes_sent]
    )


def measured(fit):
    before = gauges()
    _, peak, idle = peak_memory(fit)
    found = dict(zip(["seconds", "cpu", "moved"], gauges() - before, strict=True))
    return found | {"peak": peak, "idle": idle}


def fit_alone(model, folder):
    small, rows = tiny(model, folder)
    small.fit(rows)
    return measured(lambda: model.fit(pd.read_parquet(folder)))


def fit_on_workers(model, folder):
    (small, rows), count, moved = tiny(model, folder), counts.count, []

    def gauged_count(*args):
        before, matrix = gauges(), count(*args)
        moved.append((gauges() - before)[2])
        return matrix

    with cluster(None) as client:
        distributed.fit(small, dd.from_pandas(rows, WORKERS))
        idle = max(client.run(resident_bytes).values())
        with mock.patch.object(counts, "count", gauged_count):
            found = measured(lambda: distributed.fit(model, dd.read_parquet(folder)))
        workers = sorted(client.run(resident_bytes, "VmHWM").values())
    k = getattr(small, "k", None)
    return found | {"workers": workers, "idle_worker": idle, "k": k, "for_counts": sum(moved)}


def size(X, root, quick):
    firsts = ~X["user"].duplicated() | ~X["item"].duplicated()
    fewer = X[firsts | (np.arange(len(X)) % 5 < 2)]
    large, small = write(X, root / "large"), write(fewer, root / "small")
    call, model = operator.call if quick else in_new_process, HybridRecommender(random_state=0)
    model.set_params(n_jobs=2)
    fits = {
        ("Hybrid", "One machine", len(X)): (fit_alone, model, large),
        ("Hybrid", "Cluster", len(X)): (fit_on_workers, model, large),
        ("Hybrid", "Cluster", len(fewer)): (fit_on_workers, model, small),
        ("`ItemKNN`", "One machine", len(X)): (fit_alone, ItemKNN(n_jobs=2), large),
        ("`ItemKNN`", "Cluster", len(X)): (fit_on_workers, ItemKNN(), large),
    }
    results = [call(*fit) for fit in fits.values()]
    rows = [
        {
            "Model": name,
            "Fit": where,
            "Rows": f"{n_rows:,}",
            "Seconds": f"{found['seconds']:.0f}",
            "CPU seconds": f"{found['cpu']:.0f}",
            "Client's peak (MB)": f"{found['peak'] / 1e6:,.0f}",
            "Workers' peaks (MB)": "; ".join(f"{n / 1e6:,.0f}" for n in found.get("workers", [])),
        }
        for (name, where, n_rows), found in zip(fits, results, strict=True)
    ]
    alone, spread, smaller, knn_alone, knn = results
    text = (
        f"With {X['user'].nunique():,} users and {X['item'].nunique():,} items, the cluster takes "
        f"**{spread['seconds'] / alone['seconds']:.1f}×** one machine's time for the hybrid, and "
        f"**{knn['seconds'] / knn_alone['seconds']:.1f}×** for `ItemKNN`. With "
        f"{len(X) / len(fewer):.1f} times the rows, the client's peak is "
        f"**{spread['peak'] / smaller['peak']:.2f}×**."
    )
    return [SIZE.format(WORKERS), table(rows), text, *cost(X, spread)]


def cost(X, found):
    R, W, n_items = len(X), WORKERS, X["item"].nunique()
    U, V, N = 4 * found["k"] * X["user"].nunique(), 4 * found["k"] * n_items, 32 * 200 * n_items
    Q = (X.groupby("user")["item"].nunique() ** 2).sum()
    S = min(Q, W * n_items**2) + min(23 * R, W * n_items**2)
    model = {
        'Moved for the blocks and "taste"': (
            100 * R + 8 * W * (U + V),
            found["moved"] - found["for_counts"],
        ),
        "Moved for the counts, at most": (16 * S * (W - 1) / W + 2 * N, found["for_counts"]),
        "A worker's peak": (
            (100 * R + 2 * (U + V)) / W + 2 * max(U, V) + 6e8,
            max(found["workers"]) - found["idle_worker"],
        ),
        "The client's peak": (4 * (U + V) + 2 * N + 6e8, found["peak"] - found["idle"]),
    }
    return [COST, against(model)]


def run(quick):
    n_rows, n_items = (20_000, 300) if quick else (10**7, 20_000)
    X = make_interactions(n_rows // 73, n_items, n_rows, n_tastes=100, order=0.5, repeats=0.2).X
    with tempfile.TemporaryDirectory() as root:
        return "\n\n".join(accuracy(Path(root), quick) + size(X, Path(root), quick))
