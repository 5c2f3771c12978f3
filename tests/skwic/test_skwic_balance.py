"""The scales of the terms: how they are learned, and what they leave unchanged."""

from pathlib import Path

import numpy as np
import pytest
from clustered_texts import TFIDF, TOPICS, X, fit, labelled_corpus
from model_files import reloaded
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import normalized_mutual_info_score as nmi

from sklearn_recsys import load

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def test_short_texts_need_balanced_terms(data_dir):
    rows, labels = labelled_corpus(data_dir, "agnews")
    model = fit(rows)
    assert nmi(labels, model.labels_) > 0.58
    assert nmi(labels, fit(rows, balance=0, init=model.cluster_centers_).labels_) < 0.5


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_auto_leaves_coordinates_alone(container):
    rows = X.toarray()
    assert_array_equal(
        fit(container(rows)).membership_, fit(container(rows), balance=0.5).membership_
    )
    rows -= rows.mean(axis=0)
    model = fit(container(rows))
    assert_array_equal(model.term_scales_, 1)
    assert_array_equal(model.membership_, fit(container(rows), balance=0).membership_)


def test_the_empty_columns_of_hashing_change_nothing():
    wide = fit(sparse.hstack([X, sparse.csr_array((X.shape[0], 9 * X.shape[1]))]))
    assert_allclose(wide.membership_, fit(X).membership_, atol=1e-3)
    assert_allclose(wide.feature_weights_.sum(axis=1), 1)


def test_the_sign_of_a_term_does_not_matter():
    signs = np.random.default_rng(0).choice([-1.0, 1.0], X.shape[1])
    signed, plain = fit(X @ sparse.diags(signs)), fit(X)
    assert_allclose(signed.term_scales_, plain.term_scales_)
    assert_allclose(signed.membership_, plain.membership_, atol=1e-5)


def test_empty_columns_do_not_change_the_scales():
    model = fit(sparse.hstack([X, sparse.csr_array((X.shape[0], 5000))]))
    assert_allclose(model.term_scales_[: X.shape[1]], fit(X).term_scales_)
    assert nmi(TOPICS, model.labels_) == pytest.approx(1)


def test_centres_are_in_the_units_of_the_input():
    model = fit(X, balance=1)
    the = TFIDF.vocabulary_["the"]
    assert model.term_scales_.argmin() == the
    for cluster, center in enumerate(model.cluster_centers_):
        mean = np.ravel(X[model.labels_ == cluster].mean(axis=0))
        assert center @ mean / np.linalg.norm(mean) > 0.999
        assert center.argmax() == the


def test_answers_depend_on_neither_the_batch_nor_later_parameters(tmp_path):
    model = fit(X, noise=0.9)
    assert_allclose(model.transform(X[:3]), model.membership_[:3])
    distances = model.distances(X)
    model.set_params(n_clusters=2, balance=0, m=2, k_tau=1, noise=None, init="random", n_jobs=1)
    for same in (model, reloaded(model, tmp_path / "topics.model")):
        assert_array_equal(same.transform(X), model.membership_)
        assert_array_equal(same.predict(X), model.labels_)
        assert_array_equal(same.distances(X), distances)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_models_of_format_1_refit_without_scales():
    alone, outer = (load(FORMAT_1 / f"{name}.model") for name in ("FuzzySKWIC", "transformer"))
    fitted = [alone, outer.item_transformer_[-1]]
    for model in fitted:
        assert_array_equal(model.term_scales_, np.ones(model.n_features_in_))
    for model in [*fitted, outer.item_transformer[-1]]:
        assert model.balance == 0
        assert_array_equal(clone(model).fit(X).term_scales_, 1)
