"""The fuzzy SKWIC iteration, and the diagnosis of noise magnets."""

from dataclasses import dataclass, replace

import numpy as np

from .._utils.progress import Progress
from . import steps
from .documents import Corpus, Documents, scale_terms
from .start import starting_centers

# Cosines that differ by less than this differ by rounding.
ROUNDING = 1e-9
# A cluster that keeps emptying is left empty in the end, so that the fit can converge.
RESTARTS = 3


@dataclass(frozen=True)
class Hyperparameters:
    """The estimator's arguments, checked. None stands for "auto"."""

    n_clusters: int
    balance: float | None
    m: float | None
    k_tau: float | None
    noise: float | None
    init: str | np.ndarray
    n_init: int
    max_iter: int
    tol: float
    verbose: bool | int


@dataclass(frozen=True)
class Solution:
    """A finished fit. `centers` are in the units of the documents as they were given."""

    centers: np.ndarray
    weights: np.ndarray
    tau: np.ndarray
    m: float
    k_tau: float
    k_tau_bound: float
    noise_distance: float | None
    distances: np.ndarray
    labels: np.ndarray
    cohesion: np.ndarray
    magnets: np.ndarray
    n_iter: int
    converged: bool


def solve_on_used_terms(
    corpus: Corpus, params: Hyperparameters, rng: np.random.RandomState
) -> Solution:
    """Hashing leaves most of a million columns empty, and every step would pay for them."""
    rows, init = corpus.given.X, params.init
    is_used = abs(rows).sum(axis=0) > 0
    if not isinstance(init, str):
        is_used |= init.any(axis=0)
    if is_used.mean() > 0.5:
        return solve(corpus, params, rng)
    used = np.flatnonzero(is_used)
    narrow = Corpus(rows[:, used], corpus.scales[used], corpus.given.threads)
    params = params if isinstance(init, str) else replace(params, init=init[:, used])
    solution = solve(narrow, params, rng)
    centers = np.zeros((params.n_clusters, len(is_used)))
    weights = np.full(centers.shape, 1 / len(is_used))
    # The distances depend on n times the weights, which stays as it is.
    centers[:, used], weights[:, used] = solution.centers, solution.weights * is_used.mean()
    return replace(solution, centers=centers, weights=weights)


def solve(corpus: Corpus, params: Hyperparameters, rng: np.random.RandomState) -> Solution:
    """Cluster documents of unit length, none of them empty."""
    solution = iterate(corpus, _start(corpus, params.init, params, rng), params)
    if params.noise is None or not len(solution.magnets):
        return solution
    # A magnet's centre is made of its outliers, so they stay nearer to it than to the noise.
    inliers = ~np.isin(solution.labels, [-1, *solution.magnets])
    if inliers.sum() < max(params.n_clusters, len(inliers) / 2):
        return solution
    init = params.init if isinstance(params.init, str) else "lsa"
    return iterate(corpus, _start(corpus.subset(inliers), init, params, rng), params)


def _start(
    corpus: Corpus, init: str | np.ndarray, params: Hyperparameters, rng: np.random.RandomState
) -> np.ndarray:
    """The starting centres, over the scaled terms."""
    if not isinstance(init, str):
        return scale_terms(init, corpus.scales)
    if init == "lsa" or not corpus.is_scaled:
        return starting_centers(corpus, params.n_clusters, init, params.n_init, rng)
    # With rare terms scaled up, a document's own terms hold it in whatever cluster it starts in.
    unscaled = Corpus(corpus.given.X, np.ones_like(corpus.scales), corpus.given.threads)
    centers = iterate(unscaled, _start(unscaled, init, params, rng), params).centers
    return scale_terms(centers, corpus.scales)


def distances_to(documents: Documents, centers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The distances n·D from each document to each cluster."""
    return steps.update_distances(documents.dot(weights * centers), centers.shape[1])


def partition(
    corpus: Corpus,
    centers: np.ndarray,
    distances: np.ndarray,
    m: float,
    noise_distance: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The memberships and labels. Noise is judged on the documents as they were given.

    Outliers are made of rare terms, so scaling brings them nearer to the clusters. A document's
    distances to the noise and to its nearest cluster keep the ratio that they have without it.
    """
    if noise_distance is None or not corpus.is_scaled:
        return steps.update_partition(distances, m, noise_distance)
    ratios = noise_distance / _unscaled_distances(corpus, centers).min(axis=1)
    return steps.update_partition(distances, m, ratios * distances.min(axis=1))


def _unscaled_distances(corpus: Corpus, centers: np.ndarray) -> np.ndarray:
    """1 − cosine between the documents as they were given and the centres in the same terms."""
    centers = scale_terms(centers, 1 / corpus.scales)
    return np.maximum(1 - corpus.given.dot(centers), steps.SMALLEST_DISTANCE)


def iterate(corpus: Corpus, centers: np.ndarray, params: Hyperparameters) -> Solution:
    documents = corpus.scaled
    n_clusters, n_terms = centers.shape
    # Both products want the clusters of one term side by side in memory.
    centers = np.asfortranarray(centers)
    weights = np.full_like(centers, 1 / n_terms)
    distances = distances_to(documents, centers, weights)

    m = params.m or steps.choose_m(distances)
    sums, sizes = documents.cluster_sums(distances.argmin(axis=1), n_clusters)
    bound = max(float(steps.stability_limits(sums, sizes, centers)[0].max()), ROUNDING)
    k_tau = params.k_tau or 10 * bound
    noise_distance = None
    if params.noise is not None:
        unscaled = _unscaled_distances(corpus, centers)
        noise_distance = steps.choose_noise_distance(unscaled, params.noise)

    u_m = partition(corpus, centers, distances, m, noise_distance)[0] ** m
    sums, sizes = documents.sums(u_m), u_m.sum(axis=0)
    tau = steps.update_tau(u_m, distances, weights, k_tau)
    restarts = np.zeros(n_clusters, int)
    last_membership = None

    # The objective is not monotone, so it cannot decide when to stop.
    with Progress("FuzzySKWIC", params.max_iter, 0, params.verbose) as progress:
        while progress.running:
            if k_tau >= bound:
                # K suits the starting clusters. One that has since shrunk to a document and its
                # copies has τ near 0, and would draw in whatever shares a term with it.
                tau = np.maximum(tau, steps.stability_limits(sums, sizes, centers)[1])
            weights = steps.update_weights(sums, centers, tau)
            distances = distances_to(documents, centers, weights)
            membership, labels = partition(corpus, centers, distances, m, noise_distance)
            u_m = membership**m

            emptied, seeds = _reseed(distances, labels, restarts < RESTARTS)
            restarts[emptied] += 1
            u_m[seeds], u_m[:, emptied] = 0, 0
            u_m[seeds, emptied] = 1
            weights[emptied] = 1 / n_terms

            sums, sizes = documents.sums(u_m), u_m.sum(axis=0)
            previous, centers = centers, steps.update_centers(sums, sizes, centers, weights)
            tau = steps.update_tau(u_m, distances, weights, k_tau)
            progress.record((u_m * distances).sum())
            change = steps.row_norms(centers - previous).max()
            if corpus.is_scaled and last_membership is not None:
                # With rare terms scaled up, one document that changes sides moves a centre by more
                # than tol, and the centres drift on long after the clusters have settled.
                change = min(change, np.abs(membership - last_membership).sum(axis=1).mean() / 2)
            last_membership = membership
            progress.converged = bool(params.tol > 0 and change <= params.tol)

    distances = distances_to(documents, centers, weights)
    labels = partition(corpus, centers, distances, m, noise_distance)[1]
    cohesion, magnets = find_magnets(corpus.given, labels, n_clusters)
    return Solution(
        centers=scale_terms(centers, 1 / corpus.scales),
        weights=weights,
        tau=tau,
        m=m,
        k_tau=k_tau,
        k_tau_bound=bound,
        noise_distance=noise_distance,
        distances=distances,
        labels=labels,
        cohesion=cohesion,
        magnets=magnets,
        n_iter=len(progress.losses),
        converged=progress.converged,
    )


def _reseed(
    distances: np.ndarray, labels: np.ndarray, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clusters that are nearest to no document, and a worst-fitted document for each."""
    emptied = np.setdiff1d(np.flatnonzero(allowed), labels)
    if not len(emptied):
        return emptied, emptied
    nearest = distances.min(axis=1)
    # A copy of another centre would tie with it, and an outlier would found a magnet.
    candidates = np.flatnonzero((nearest > ROUNDING) & (labels >= 0))
    seeds = candidates[np.argsort(-nearest[candidates], kind="stable")[: len(emptied)]]
    return emptied[: len(seeds)], seeds


def find_magnets(
    documents: Documents, labels: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's mean cosine over the corpus's, and the clusters whose mean is the lower.

    A cluster with no pair of members gives no evidence either way, and has the ratio 1.
    """
    corpus = _mean_cosine(*documents.cluster_sums(np.zeros_like(labels), 1))[0]
    sums, sizes = documents.cluster_sums(labels, n_clusters)
    means = _mean_cosine(sums, sizes)
    differs = (sizes > 1) & (np.abs(means - corpus) > ROUNDING)
    cohesion = np.where(differs, means / (corpus or ROUNDING), 1)
    # On centred data the corpus's mean is negative, so the ratio cannot decide.
    return cohesion, np.flatnonzero(differs & (means < corpus))


def _mean_cosine(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return (steps.row_norms(sums) ** 2 - sizes) / np.maximum(sizes * (sizes - 1), 1)
