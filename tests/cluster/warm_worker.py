"""What each worker would spend seconds on, done once in the process that they are forked from."""

import gc

from dask_logs import hybrid, ratings, wals

import sklearn_recsys.distributed  # noqa: F401
from sklearn_recsys.datasets import make_interactions

data = make_interactions(120, 80, 2400, random_state=0)
for make in (wals, ratings, hybrid):
    make(n_jobs=1).fit(data.X, data.y).recommend()
gc.freeze()
