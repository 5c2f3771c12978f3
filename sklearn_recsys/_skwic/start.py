"""The starting centres of fuzzy SKWIC."""

import warnings
from functools import cache

import numpy as np
from scipy import linalg
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from .documents import Documents, unit_rows

RANK = 100
OVERSAMPLES = 10
POWER_ITERATIONS = 5


def starting_centers(
    documents: Documents, n_clusters: int, init: str, n_init: int, rng: np.random.RandomState
) -> np.ndarray:
    n_documents = documents.X.shape[0]
    if init == "random":
        return documents.rows(rng.choice(n_documents, n_clusters, replace=False))
    if init == "partition":
        sums = documents.sums(rng.dirichlet(np.ones(n_clusters), n_documents))
    else:
        points = unit_rows(latent_coordinates(documents, rng))[0].astype(np.float32)
        # OpenMP threads spin at every barrier, which swamps a small k-means on a busy machine.
        n_threads = min(documents.threads.count, 1 + n_documents // 10_000)
        with _openmp().limit(limits=n_threads), warnings.catch_warnings():
            # Too few distinct documents: the estimator reports that once, for the finished fit.
            warnings.simplefilter("ignore", ConvergenceWarning)
            labels = KMeans(n_clusters, n_init=n_init, random_state=rng).fit(points).labels_
        sums = documents.cluster_sums(labels, n_clusters)[0]
    centers, nonzero = unit_rows(sums)
    centers[~nonzero] = documents.rows(rng.choice(n_documents, (~nonzero).sum(), replace=False))
    return centers


def latent_coordinates(documents: Documents, rng: np.random.RandomState) -> np.ndarray:
    """U·S of the randomized SVD of rank RANK, or a rotation of X if that is no larger.

    `TruncatedSVD` also factorises a matrix with a row for each term in every pass, which on
    text is most of its time. Only the documents' side is needed here.
    """
    X = documents.X
    if X.shape[1] <= RANK:
        return documents.rows(np.arange(X.shape[0]))
    # Single precision halves the cost, and is ample for a start.
    single = Documents(X.astype(np.float32), documents.threads)
    image = rng.standard_normal((X.shape[0], RANK + OVERSAMPLES)).astype(np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        basis = linalg.qr(image, mode="economic", check_finite=False)[0]
        image = single.dot(single.sums(basis))
    squares, rotation = np.linalg.eigh(basis.T.astype(float) @ image)
    return (basis @ (rotation * np.sqrt(np.maximum(squares, 0))))[:, -RANK:]


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
