"""`forget`, beside the fit that it saves."""

import copy
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from sklearn_recsys import WALS, HybridRecommender, ItemKNN, MostPopular

from .harness import data_dir, table, take_turns

METHOD = """\
Forgetting 100 random users of `globo`, which has {rows:,} rows, and fitting the same model on it.
The median of {repeats} runs."""


def run(quick):
    X = pd.read_parquet(data_dir() / "logs" / "globo.parquet", columns=["user", "item", "time"])
    X, repeats, rows = X[:5000] if quick else X, 1 if quick else 3, []
    users = np.random.default_rng(0).choice(X["user"].unique(), 100, replace=False)
    for model in (HybridRecommender(random_state=0), WALS(), ItemKNN(), MostPopular()):
        model.fit(X)
        sides = {
            "fit": partial(clone(model).fit, X),
            "forget": lambda model=model: copy.copy(model).forget(users),
        }
        seconds = take_turns(sides, repeats)[0]
        rows.append(
            {
                "Model": f"`{type(model).__name__}`",
                "`fit`, s": f"{seconds['fit']:.2f}",
                "`forget`, s": f"{seconds['forget']:.3f}",
                "Share of a fit": f"{seconds['forget'] / seconds['fit']:.0%}",
            }
        )
    return "\n\n".join([METHOD.format(rows=len(X), repeats=repeats), table(rows)])
