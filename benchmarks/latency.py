"""One user's list, as a service would ask for it."""

import statistics
import timeit
from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter
from sklearn_recsys.datasets import make_interactions

from .harness import table

METHOD = """\
The median of 2,000 calls, in milliseconds, from raw ids to the finished frame, with {items:,}
items and k = 64 (16 for `BayesianMF`). The history for `recommend_from` is a frame of 100 items.
The cells take turns, 20 calls at a time."""


def milliseconds(rows, turns):
    """Replace each callable in `rows` by its median time."""
    cells = [(row, name, []) for row in rows for name in row if callable(row[name])]
    for _ in range(turns):
        for row, name, seconds in cells:
            seconds += timeit.repeat(row[name], number=1, repeat=20)
    for row, name, seconds in cells:
        row[name] = f"{1000 * statistics.median(seconds):.2f}"


def run(quick):
    n_items, rows = 200 if quick else 20_000, []
    for n_users in [300] if quick else [20_000, 400_000]:
        data = make_interactions(n_users, n_items, 10 * n_users)
        # Every item gets a row, so that both sizes have the same catalogue.
        every = pd.DataFrame(
            {"user": np.arange(n_items) % n_users + 1, "item": data["items"].index}
        )
        X, y = pd.concat([data.X[["user", "item"]], every]), np.append(data.y, np.full(n_items, 3))
        history = every.sample(100, random_state=0).assign(user=0), y[:100]
        for model in (WALS(), CollaborativeFilter(k=64), BayesianMF()):
            model.set_params(max_iter=3, random_state=0).fit(X, y)
            rows.append(
                {
                    "Model": f"`{type(model).__name__}`",
                    "Users": f"{n_users:,}",
                    "`recommend`": partial(model.recommend, 7),
                    "`recommend_from`": partial(model.recommend_from, *history),
                }
            )
    milliseconds(rows, 1 if quick else 100)
    return "\n\n".join([METHOD.format(items=n_items), table(rows)])
