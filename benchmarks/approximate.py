"""The serving page's approximate index, beside the exact search."""

import time
from functools import partial

import faiss
import numpy as np

from .harness import table, take_turns
from .rules import large_shop

METHOD = """\
Top 10 of {items:,} items from `WALS` at k = 64, fitted on a generated log, with seen items
allowed. The index is that of the [serving page](serving.md#vectors-and-millions-of-items), faiss's
`IVF{cells},Flat` on `export_vectors()`, and took {build:.1f} s to build. Recall is the share of the
exact lists that it finds. Times are milliseconds a user, the median of {repeats} runs on all cores:
of {many:,} users in one call, and of {few} users a call each. `recommend` goes from raw ids to a
frame, and faiss from vectors to positions. The exact search gains from skewed popularity, which
leaves most items' vectors short; real catalogues may differ."""


def one_by_one(search, rows):
    return [search(rows[at : at + 1]) for at in range(len(rows))]


def run(quick):
    n_users, n_items, many, few, repeats = (
        (300, 2000, 50, 3, 1) if quick else (100_000, 1_000_000, 1000, 50, 3)
    )
    model = large_shop(n_users, n_items, 30 * n_users)[0]
    users, items = model.export_vectors()
    start, cells = time.perf_counter(), int(n_items**0.5) // 3
    index = faiss.index_factory(items.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.train(items)
    index.add(items)
    build = time.perf_counter() - start

    def exact(rows):
        return model.recommend(model.user_ids_[rows], exclude_seen=False)

    def approximate(nprobe, rows):
        return index.search(users[rows], 10, params=faiss.SearchParametersIVF(nprobe=nprobe))[1]

    searches = {"`recommend` (exact)": exact}
    searches |= {f"faiss, `nprobe={n}`": partial(approximate, n) for n in (1, 8, 32)}
    rows = np.random.default_rng(0).choice(len(users), many, replace=False)
    truth = np.searchsorted(model.item_ids_, exact(rows)["item"]).reshape(many, 10)
    exact(rows[:1])
    batch, found = take_turns({k: partial(v, rows) for k, v in searches.items()}, repeats)
    single, _ = take_turns(
        {k: partial(one_by_one, v, rows[:few]) for k, v in searches.items()}, repeats
    )
    found["`recommend` (exact)"] = truth
    lines = [
        {
            "Search": name,
            "Recall": f"{(truth[:, :, None] == found[name][:, None]).any(axis=2).mean():.3f}",
            "In one call": f"{1000 * batch[name] / many:.3f}",
            "A call each": f"{1000 * single[name] / few:.2f}",
        }
        for name in searches
    ]
    sizes = {"items": n_items, "cells": cells, "many": many, "few": few}
    return "\n\n".join([METHOD.format(build=build, repeats=repeats, **sizes), table(lines)])
