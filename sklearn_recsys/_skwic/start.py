"""The starting centres of fuzzy SKWIC."""

import warnings
from functools import cache

import numpy as np
from scipy import linalg
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from .._utils.typing import Matrix
from .documents import Corpus, Documents, scale_columns, unit_rows

LSA_RANK = 100
LSA_PASSES = 6
# The normalised matrix has a flatter spectrum, so its singular vectors converge more slowly.
SPECTRAL_PASSES = 12
OVERSAMPLES = 10


def starting_centers(
    corpus: Corpus, n_clusters: int, init: str, n_init: int, rng: np.random.RandomState
) -> np.ndarray:
    """Centres of unit length, over the scaled terms."""
    documents = corpus.scaled
    n_documents = documents.X.shape[0]
    if init == "random":
        return documents.rows(rng.choice(n_documents, n_clusters, replace=False))
    if init == "partition":
        sums = documents.sums(rng.dirichlet(np.ones(n_clusters), n_documents))
    else:
        labels = _starting_labels(corpus, n_clusters, n_init, rng)
        sums = documents.cluster_sums(labels, n_clusters)[0]
    centers, nonzero = unit_rows(sums)
    centers[~nonzero] = documents.rows(rng.choice(n_documents, (~nonzero).sum(), replace=False))
    return centers


def _starting_labels(
    corpus: Corpus, n_clusters: int, n_init: int, rng: np.random.RandomState
) -> np.ndarray:
    """The clusters of k-means in few dimensions, with −1 for the documents that it leaves out."""
    documents = corpus.given
    labels = np.full(documents.X.shape[0], -1)
    if corpus.is_scaled:
        points, placed = unit_rows(spectral_coordinates(documents, n_clusters, rng))
    if not corpus.is_scaled or placed.sum() < n_clusters:
        points, placed = unit_rows(lsa_coordinates(documents, rng))[0], np.ones(len(labels), bool)
    # OpenMP threads spin at every barrier, which swamps a small k-means on a busy machine.
    n_threads = min(documents.threads.count, 1 + len(labels) // 10_000)
    with _openmp().limit(limits=n_threads), warnings.catch_warnings():
        # Too few distinct documents: the estimator reports that once, for the finished fit.
        warnings.simplefilter("ignore", ConvergenceWarning)
        kmeans = KMeans(n_clusters, n_init=n_init, random_state=rng)
        labels[placed] = kmeans.fit(points[placed].astype(np.float32)).labels_
    return labels


def lsa_coordinates(documents: Documents, rng: np.random.RandomState) -> np.ndarray:
    """U·S of the SVD of rank LSA_RANK, or a rotation of it if X is no larger."""
    if documents.X.shape[1] <= LSA_RANK:
        return documents.rows(np.arange(documents.X.shape[0]))
    vectors, squares = left_singular_vectors(documents, LSA_RANK, LSA_PASSES, rng)
    return vectors * np.sqrt(squares)


def spectral_coordinates(
    documents: Documents, n_clusters: int, rng: np.random.RandomState
) -> np.ndarray:
    """The leading left singular vectors of the normalised matrix, each times √(s² − next²).

    "Next" is the first singular value left out. A small topic can lie in a vector past the first
    `n_clusters`, so more are kept, and the factor fades out the later ones, which are mostly noise.
    A document that shares no term with another gets zeros.
    """
    normalized, linked = normalized_matrix(documents.X)
    rank = n_clusters + min(2 * n_clusters, 50)
    if not linked.any():
        return np.zeros((len(linked), 1))
    vectors, squares = left_singular_vectors(
        Documents(normalized, documents.threads), rank + 1, SPECTRAL_PASSES, rng
    )
    following = squares[0] if len(squares) > rank else 0
    return linked[:, None] * vectors * np.sqrt(squares - following)


def normalized_matrix(X: Matrix) -> tuple[Matrix, np.ndarray]:
    """X as a regularised graph of documents and terms, and a mask of its nonzero rows.

    Each column and row is divided by the root of its degree plus the mean degree. Without the
    mean, the leading singular vectors pick out tiny groups that share a rare term.
    """
    X = X[:, np.flatnonzero((X != 0).sum(axis=0) > 1)]
    if not X.shape[1]:
        return X, np.zeros(X.shape[0], bool)
    values = X if isinstance(X, np.ndarray) else X.data
    # A word's second use in a document says less about the topic than its first.
    np.copysign(np.abs(values) ** 0.7, values, out=values)
    X, linked = unit_rows(X)
    degrees = abs(X).sum(axis=0)
    X = scale_columns(X, (degrees + degrees.mean()) ** -0.5)
    magnitudes = abs(X)
    degrees = magnitudes @ magnitudes.sum(axis=0)
    scales = (degrees + degrees.mean()) ** -0.5
    if isinstance(X, np.ndarray):
        X *= scales[:, None]
    else:
        X.data *= np.repeat(scales, np.diff(X.indptr))
    return X, linked


def left_singular_vectors(
    documents: Documents, rank: int, n_passes: int, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """The leading `rank` left singular vectors and squared singular values, the largest last.

    This is a randomized SVD. `TruncatedSVD` also factorises a matrix with a row for each term in
    every pass, which on text is most of its time. Only the documents' side is needed here.
    """
    # Single precision halves the cost, and is ample for a start.
    single = Documents(documents.X.astype(np.float32), documents.threads)
    image = rng.standard_normal((documents.X.shape[0], rank + OVERSAMPLES)).astype(np.float32)
    for _ in range(n_passes):
        basis = linalg.qr(image, mode="economic", check_finite=False)[0]
        image = single.dot(single.sums(basis))
    squares, rotation = np.linalg.eigh(basis.T.astype(float) @ image)
    return basis @ rotation[:, -rank:], np.maximum(squares[-rank:], 0)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
