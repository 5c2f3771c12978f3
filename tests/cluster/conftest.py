"""A real cluster: two worker processes of two threads, on loopback. Each file starts its own."""

import os
from unittest import mock

import dask
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from dask_logs import fit_here, ratings, split, wals

from sklearn_recsys import distributed
from sklearn_recsys.datasets import make_interactions


@pytest.fixture(scope="module")
def client():
    # Dask writes its workers' thread limits into this process's environment too.
    with (
        mock.patch.dict(os.environ),
        # Or LocalCluster, 15 s after one kill, may retire the worker that the next has just hit.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        Client(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def log(small):
    """String ids. The last 200 rows repeat pairs of the first 200, with other ratings."""
    rows = small.X.assign(rating=small.y)
    rows = pd.concat([rows, rows[:200].assign(rating=6 - rows["rating"])], ignore_index=True)
    return rows.assign(user="u" + rows["user"].astype(str), item="i" + rows["item"].astype(str))


@pytest.fixture(scope="module")
def events():
    """Views, carts and purchases in no order, with quantities, of which a few are returns."""
    rows = make_interactions(150, 60, 3000, order=0.5, repeats=0.2, events=True).X
    quantities = np.random.default_rng(0).choice([1, 1, 1, 1, 2, 5, -1], len(rows))
    return rows.assign(quantity=quantities).sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="module", params=[wals, ratings])
def fitted(request, client, log):
    """A model from the cluster, and the same from one machine."""
    return distributed.fit(request.param(), split(log), y="rating"), fit_here(request.param(), log)
