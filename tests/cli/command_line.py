"""The log that the command line is tested on, and readers of its output."""

import json

import pandas as pd

from sklearn_recsys import save
from sklearn_recsys.datasets import make_interactions

DATA = make_interactions(80, 60, 1600, n_tastes=3)
LOG = DATA.X.assign(rating=DATA.y)


def records(out):
    return [json.loads(line) for line in out.splitlines()]


def scores(out):
    return pd.DataFrame(records(out)).set_index("model")


def saved(model, X=DATA.X, y=DATA.y):
    save(model.fit(X, y), "m")
    return model
