import os
from pathlib import Path

import pytest

from sklearn_recsys import WALS, save
from sklearn_recsys.datasets import load_movielens, make_interactions

# The serving page imports MLflow, which would report its use.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

# --doctest-modules would import each of them under the one name "conftest".
collect_ignore_glob = ["*conftest.py", "*warm_worker.py"]


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets, which are not part of the repository."""
    if "SKLEARN_RECSYS_DATA" not in os.environ:
        pytest.skip("SKLEARN_RECSYS_DATA is not set")
    return Path(os.environ["SKLEARN_RECSYS_DATA"])


@pytest.fixture(scope="session")
def small():
    """A generated log of 2,400 ratings. Do not change it in place."""
    return make_interactions(120, 80, 2400, n_tastes=4, random_state=0)


@pytest.fixture(scope="session")
def ml100k(data_dir):
    return load_movielens(data_dir / "ml-100k")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.model"


@pytest.fixture
def saved(small, path):
    """The file of a small WALS."""
    save(WALS(k=3, random_state=0).fit(small.X), path)
    return path
