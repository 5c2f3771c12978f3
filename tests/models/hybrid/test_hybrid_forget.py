"""The signals after `forget`, against the same signals counted from the rows that are left."""

import numpy as np
import pytest
from model_files import reloaded
from pandas.testing import assert_frame_equal

from sklearn_recsys import HybridRecommender
from sklearn_recsys._backend.local import LocalBackend
from sklearn_recsys._models.hybrid import forget, update
from sklearn_recsys._models.hybrid.signals import together
from sklearn_recsys._models.hybrid.training import Training
from sklearn_recsys._solvers import cooccurrence
from sklearn_recsys._utils.threads import Threads
from sklearn_recsys.datasets import make_interactions

DATA = make_interactions(150, 70, 3000, order=0.5, repeats=0.2, events=True, random_state=0)
LOG = DATA.X.sort_values("time", ignore_index=True)


@pytest.fixture
def as_a_large_log(monkeypatch):
    monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)
    monkeypatch.setattr(forget, "LARGE_BATCH", 1)
    monkeypatch.setattr(update, "MAX_BACKLOG", 0.5)


def hybrid(log=LOG):
    return HybridRecommender(k=4, item_features=DATA.items[DATA.genres], random_state=0).fit(log)


def counted_afresh(model):
    mixture, backend = model._mixture, LocalBackend(Threads(1))
    log = Training.of(model._training.store.whole(), mixture.facts, None, backend)
    for signal in mixture.signals.values():
        _, _, sums, matrices = signal.summed(log, signal.params)
        for name, values in sums.items():
            np.testing.assert_allclose(signal.sums[name], values, atol=1e-9, err_msg=name)
        yield from ((signal.matrices[name], matrix) for name, matrix in matrices.items())


@pytest.mark.parametrize("is_large", [False, True])
def test_their_rows_leave_the_sums_and_the_counts(is_large, request):
    if is_large:
        request.getfixturevalue("as_a_large_log")
    pairs = list(counted_afresh(hybrid().forget(range(5, 45))))
    assert len(pairs) == 3
    for ours, fresh in pairs:
        assert ours.nnz == fresh.nnz
        np.testing.assert_allclose(ours.toarray(), fresh.toarray(), rtol=1e-3)


@pytest.mark.usefixtures("as_a_large_log")
def test_the_backlog_and_the_sample_lose_them(path):
    last = LOG[-4:].assign(user=[3, 9, -1, 999])
    model = hybrid(LOG[:-4]).partial_fit(last)
    assert model._mixture.backlog is not None
    model.forget([3, 999], [8])
    assert model._mixture.backlog is None
    assert len(list(counted_afresh(model))) == 3
    signal, held = model._mixture.signals["together"], model._training.store.whole().distinct()
    assert signal.sample.tolist() == list(range(len(model.user_ids_)))
    np.testing.assert_array_equal(signal.likes.indptr, held.indptr)
    np.testing.assert_array_equal(signal.likes.indices, held.indices)
    assert_frame_equal(reloaded(model, path).recommend(), model.recommend())


def test_the_whole_sample_may_be_forgotten(monkeypatch, path):
    monkeypatch.setattr(together, "MAX_USERS", 3)
    model = hybrid()
    model.forget(model.user_ids_[model._mixture.signals["together"].sample])
    assert_frame_equal(reloaded(model, path).recommend(), model.recommend())
    assert len(model.partial_fit(LOG[-1:])._mixture.signals["together"].sample) == 1


def test_learning_afresh_does_not_bring_them_back():
    model = hybrid(LOG[:1000]).forget([3], [8])
    weights = model.weights_
    model.partial_fit(LOG[1000:].query("user != 3 and item != 8"))
    assert model.weights_ is not weights
    assert 3 not in model.user_ids_
    assert 8 not in model.item_ids_
