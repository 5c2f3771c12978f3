"""Noise magnets and the noise cluster."""

import numpy as np
import pytest
from clustered_texts import fit, labelled_corpus, make_texts
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score as nmi


def with_outliers(X, share):
    """Append rows of terms drawn uniformly, about as many to a row as X has."""
    density = X.nnz / np.prod(X.shape)
    shape = round(share * X.shape[0]), X.shape[1]
    rng = np.random.default_rng(0)
    return sparse.vstack([X, sparse.random(*shape, density, random_state=rng, data_rvs=np.ones)])


def assert_magnet_is_flagged_and_removed(X, labels, recall, **options):
    real, n_clusters = len(labels), len(set(labels))
    clean = fit(X, n_clusters, n_init=10, **options)
    assert len(clean.noise_magnets_) == 0
    target = nmi(labels, clean.labels_) - 0.03

    rows = with_outliers(X, 0.2)
    plain = fit(rows, n_clusters, n_init=10, **options)
    assert list(plain.noise_magnets_) == [np.bincount(plain.labels_[real:]).argmax()]
    assert nmi(labels, plain.labels_[:real]) < target

    robust = fit(rows, n_clusters, n_init=10, noise=0.4, **options)
    assert len(robust.noise_magnets_) == 0
    assert nmi(labels, robust.labels_[:real]) > target
    assert np.mean(robust.labels_[real:] == -1) > recall
    shares = robust.membership_.sum(axis=1)
    assert shares[real:].mean() < 0.9 < shares[:real].mean()
    assert_array_equal(robust.predict(rows), robust.labels_)
    return clean


def test_noise_magnet_on_generated_text():
    texts, topics = make_texts(600, n_topics=10)
    # The vocabulary is small, so some outliers draw several words of one topic by chance.
    rows = TfidfVectorizer().fit_transform(texts)
    assert_magnet_is_flagged_and_removed(rows, topics, recall=0.7, balance=0)


def test_balanced_terms_do_not_hide_outliers():
    texts, topics = make_texts(600, n_topics=10)
    model = fit(with_outliers(TfidfVectorizer().fit_transform(texts), 0.2), 10, noise=0.4)
    assert nmi(topics, model.labels_[:600]) == pytest.approx(1)
    assert np.mean(model.labels_[600:] == -1) > 0.7


def test_accuracy_and_noise_magnet_on_bbc(data_dir):
    rows, labels = labelled_corpus(data_dir, "bbc")
    clean = assert_magnet_is_flagged_and_removed(rows, labels, recall=0.95)
    assert nmi(labels, clean.labels_) > 0.87
    assert 0.7 < clean.membership_.max(axis=1).mean() < 0.99
