"""Arguments that are refused."""

import numpy as np
import pytest
from recommenders import frame

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, WeightedMF

USERS, ITEMS = ["b", "a", "b", "c"], ["x", "y", "z", "x"]


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (WALS(k=0), "k"),
        (WALS(k=10**6), "k"),
        (WALS(k=2.5), "k"),
        (WALS(w0=-1), "w0"),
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
    monkeypatch.setattr("os.sysconf", lambda name: 100)
    with pytest.raises(MemoryError, match=r"2,400 rows.*Lower k"):
        WALS().fit(small.X)
    with pytest.raises(MemoryError, match="Lower n"):
        model.recommend()
