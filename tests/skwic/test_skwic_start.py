"""The starts of FuzzySKWIC, against exact SVDs and on matrices that give them little to go on."""

import numpy as np
import pytest
from clustered_texts import TOPICS, X, assert_sound, fit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score as nmi
from sklearn.preprocessing import normalize

from sklearn_recsys._skwic.documents import Documents
from sklearn_recsys._skwic.start import lsa_coordinates, spectral_coordinates
from sklearn_recsys._utils.threads import Threads


@pytest.mark.parametrize("shape", [(40, 300), (300, 40), (200, 400)])
def test_lsa_coordinates_match_the_exact_svd(shape):
    rng = np.random.RandomState(0)
    u, _, vt = np.linalg.svd(rng.standard_normal(shape), full_matrices=False)
    s = np.where(np.arange(len(vt)) < 100, np.linspace(2, 1, len(vt)), 0.3)
    found = lsa_coordinates(Documents(sparse.csr_array(u * s @ vt), Threads(1)), rng)
    exact = (u * s)[:, :100]
    assert_allclose(found @ found.T, exact @ exact.T, atol=1e-4)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_terms", [4, 30])
def test_spectral_coordinates_match_the_exact_svd(n_terms, container):
    rng = np.random.RandomState(0)
    shared = rng.random((40, n_terms)) * (rng.random((40, n_terms)) < 0.5)
    shared[0] = 0
    rows = normalize(np.hstack([shared, np.eye(40)]))

    N = normalize(shared**0.7)
    N /= np.sqrt(N.sum(axis=0) + N.sum(axis=0).mean())
    degrees = (N @ N.T).sum(axis=1)
    u, s, _ = np.linalg.svd(N / np.sqrt(degrees + degrees.mean())[:, None])
    squares = np.r_[s**2, 0, 0, 0]
    exact = u[:, :6] * np.sqrt(squares[:6] - squares[6])

    documents = Documents(container(rows), Threads(1))
    found = spectral_coordinates(documents, 2, rng)
    assert_allclose(found @ found.T, exact @ exact.T, atol=1e-5)
    assert_array_equal(found[0], 0)
    assert (container(rows) != documents.X).sum() == 0


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("n_linked", [0, 2, 3, 6])
def test_documents_that_share_no_term_still_fill_the_clusters(n_linked, container):
    rows = np.column_stack([np.eye(8), np.arange(8) < n_linked])
    model = fit(container(rows), 3)
    assert_sound(model)
    assert len(set(model.labels_)) == 3


@pytest.mark.parametrize("init", ["random", "partition"])
def test_balanced_terms_do_not_trap_a_random_start(init):
    balanced, plain = (
        [nmi(TOPICS, fit(X, balance=b, init=init, random_state=s).labels_) for s in range(5)]
        for b in (0.5, 0)
    )
    assert np.mean(balanced) >= np.mean(plain) > 0.5
