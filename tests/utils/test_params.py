"""Arguments that are refused."""

from functools import partial

import numpy as np
import pytest
from recommenders import frame
from scipy import sparse

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, ContentBasedRegressor, WeightedMF
from sklearn_recsys._utils.memory import check_memory, memory_limit

USERS, ITEMS = ["b", "a", "b", "c"], ["x", "y", "z", "x"]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (WALS(k=0), "k"),
        (WALS(k=10**6), "k"),
        (WALS(k=2.5), "k"),
        (WALS(w0=-1), "w0"),
        (WeightedMF(w0=1e300), "w0"),
        (WALS(reg_lambda=np.nan), "reg_lambda"),
        (WALS(confidence="sqrt"), "confidence"),
        (WALS(n_jobs=0), "n_jobs"),
        (WALS(random_state="x"), "random_state"),
        (WALS(half_life="30"), "half_life"),
        (WeightedMF(learning_rate=0), "learning_rate"),
        (CollaborativeFilter(normalization="mean"), "normalization"),
        (BayesianMF(max_iter=0), "max_iter"),
    ],
)
def test_bad_parameters_are_named(model, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        model.fit(frame(USERS, ITEMS), [1, 2, 3, 4])


def test_work_that_cannot_fit_in_memory_is_refused(small, monkeypatch):
    model = WALS(k=2).fit(small.X)
    monkeypatch.setattr("sklearn_recsys._utils.memory.memory_limit", lambda: 10_000)
    with pytest.raises(MemoryError, match=r"120 users.*Lower k"):
        WALS().fit(small.X)
    with pytest.raises(MemoryError, match="Lower n"):
        model.recommend()


@pytest.mark.parametrize(
    "estimator", [partial(WALS, k=2), partial(BayesianMF, k=2), ContentBasedRegressor]
)
def test_the_estimate_of_memory_counts_the_features(small, monkeypatch, estimator):
    monkeypatch.setattr("sklearn_recsys._utils.memory.memory_limit", lambda: 4 * 10**7)
    ids = np.arange(20_000)
    entries = np.arange(30 * len(ids))
    features = sparse.csr_array((np.ones(len(entries)), (entries // 30, entries % 5000)))
    estimator(item_features=np.ones((len(ids), 1)), item_ids=ids).fit(small.X, small.y)
    with pytest.raises(MemoryError, match="fewer rows or features"):
        estimator(item_features=features, item_ids=ids).fit(small.X, small.y)


def test_memory_is_checked_where_there_is_no_sysconf(monkeypatch):
    monkeypatch.delattr("os.sysconf")
    with pytest.raises(MemoryError):
        check_memory(1e18, "It", "")


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "5000"}),
        ("0::/jobs/night", {"jobs/memory.max": "5000", "jobs/night/memory.max": "max"}),
        ("4:memory:/docker/1a\n1:cpu:/", {"memory/memory.limit_in_bytes": "5000"}),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert memory_limit(tmp_path) == 5000
