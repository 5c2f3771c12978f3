"""A real cluster: two worker processes of two threads, on loopback. Each file starts its own."""

import os
import sys
from unittest import mock

import dask
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from dask_logs import fit_here, ratings, split, wals
from distributed.utils import get_mp_context

from sklearn_recsys import distributed
from sklearn_recsys.datasets import make_interactions

SETTINGS = {
    # Or LocalCluster, 15 s after one kill, may retire the worker that the next has just hit.
    "distributed.deploy.lost-worker-timeout": "1h",
    # These only feed the dashboard, and cost more than the tasks of so small a log.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.diagnostics.computations.max-history": 0,
    "distributed.worker.memory.monitor-interval": "1h",
}


@pytest.fixture(scope="module")
def client():
    """The example in docs/distributed.md starts its workers afresh, with Dask's own settings."""
    method = "spawn" if sys.platform == "win32" else "forkserver"
    with (
        # Dask writes its workers' thread limits into this process's environment too.
        # The fork server is not told of sys.path.
        mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)),
        dask.config.set(SETTINGS | {"distributed.worker.multiprocessing-method": method}),
    ):
        # It is for Dask to limit the workers' BLAS.
        os.environ.pop("OPENBLAS_NUM_THREADS", None)
        get_mp_context().set_forkserver_preload(["warm_worker"])
        with Client(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as client:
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
