"""What HybridRecommender and ItemKNN cost, in time and memory."""

from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, ItemKNN
from sklearn_recsys.datasets import make_interactions

from .harness import in_new_process, peak_memory, table, take_turns
from .logs import tasks

FITS = """\
Fits with default parameters on the training rows of [Hybrid](#hybrid), in seconds: the median of
three turns, with compilation done beforehand. The hybrid's includes its hold-out and both fits."""

SIZE = """\
Generated logs of 20,000 items and 73 rows a user, with `order=0.5, repeats=0.2`, so that six
signals are in use. Each fit runs once, in a process of its own, whose whole peak is given."""


def generated_log(n_rows, n_items):
    X = make_interactions(n_rows // 73, n_items, n_rows, n_tastes=100, order=0.5, repeats=0.2).X
    # Every item gets a row, so that both sizes have the same catalogue.
    X.loc[: n_items - 1, "item"] = np.arange(1, n_items + 1)
    return X


def one_fit(n_rows, n_items):
    X, model = generated_log(n_rows, n_items), HybridRecommender(random_state=0)
    # Load the kernels for the length that k="auto" chooses.
    HybridRecommender(k=128 if n_items > 8000 else 64).fit(X[-5000:])
    (seconds, _), peak, _ = peak_memory(lambda: take_turns({0: partial(model.fit, X)}, 1))
    row = {"Rows": f"{n_rows:,}", "Fit (s)": f"{seconds[0]:.1f}", "Peak (GB)": f"{peak / 1e9:.2f}"}
    return row, seconds[0]


def extremes(size):
    """Logs in which a careless method would cost the square of one user's items."""
    others = make_interactions(size // 50, size // 50, size // 2).X
    one_user = pd.DataFrame({"user": 0, "item": np.arange(size), "time": others["time"].min()})
    in_turn = one_user.assign(time=one_user["time"] + pd.to_timedelta(one_user["item"], "s"))
    logs = {"without": others[:0], "at once": one_user, "in turn": in_turn}
    fits = {
        name: partial(HybridRecommender().fit, pd.concat([others, X])) for name, X in logs.items()
    }
    plain, at_once, in_turn = take_turns(fits, 3)[0].values()
    return (
        f"A fit of {len(others):,} ordinary rows takes {plain:.1f} s. With one more user who has "
        f"{size:,} items it takes {at_once / plain:.1f}× as long if they are of one time, and "
        f"{in_turn / plain:.1f}× if they come one after another."
    )


def run(quick):
    rows = []
    for name, task in tasks(quick):
        models = {"Hybrid": HybridRecommender(), "`WALS`": WALS(), "`ItemKNN`": ItemKNN()}
        fits = {label: partial(model.fit, task.train) for label, model in models.items()}
        seconds, _ = take_turns(fits, 1 if quick else 3)
        rows.append(
            {"Data": name, "Rows": f"{len(task.train):,}"}
            | {label: f"{value:.2f}" for label, value in seconds.items()}
            | {"Hybrid against `WALS`": f"{seconds['Hybrid'] / seconds['`WALS`']:.0f}×"}
        )
    if quick:
        sizes = [one_fit(n_rows, 300) for n_rows in (5000, 10_000)]
    else:
        sizes = [in_new_process(one_fit, n_rows, 20_000) for n_rows in (10**6, 10**7)]
    growth = f"Ten times the rows take **{sizes[1][1] / sizes[0][1]:.1f}×** the time."
    last = f"{growth} {extremes(2500 if quick else 100_000)}"
    return "\n\n".join([FITS, table(rows), SIZE, table([row for row, _ in sizes]), last])
