"""The five steps of one fuzzy SKWIC iteration, and the rules for its constants.

X holds N documents of unit length over n terms. Centres and weights are C × n. `distances` is
always n·D (N × C), which is of order 1 whatever the vocabulary. `u_m` is U^m (N × C), and
`sums` is (U^m)ᵀX, through which no step needs the N × C × n per-term distances themselves.
"""

import numpy as np
from scipy.special import softmax

SMALLEST_DISTANCE = 1e-12


def row_norms(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ik,ik->i", rows, rows))


def update_weights(sums: np.ndarray, centers: np.ndarray, tau: np.ndarray) -> np.ndarray:
    """v = 1/n + (A − its row mean)/(2τ) with A = sums∘c, lifted and rescaled where negative."""
    weights = sums * centers
    weights -= weights.mean(axis=1, keepdims=True)
    weights /= 2 * tau[:, None]
    weights += 1 / centers.shape[1]
    lowest = weights.min(axis=1)
    for i in np.flatnonzero(lowest < 0):
        weights[i] -= lowest[i]
        weights[i] /= weights[i].sum()
    return weights


def update_distances(products: np.ndarray, n_terms: int) -> np.ndarray:
    """n·D = 1 − n·X(v∘c)ᵀ from that product, lifted for each document that has a negative one."""
    distances = 1 - n_terms * products
    distances -= np.minimum(distances.min(axis=1, keepdims=True), 0)
    return np.maximum(distances, SMALLEST_DISTANCE)


def update_partition(
    distances: np.ndarray, m: float, noise_distance: float | np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The memberships u_ij = 1 / Σ_l (D_ij / D_lj)^(1/(m−1)), and the nearest cluster.

    The noise cluster takes its share like any other, but has no column; its label is −1.
    """
    n_documents, n_clusters = distances.shape
    if noise_distance is not None:
        distances = np.column_stack([distances, np.full(n_documents, noise_distance)])
    labels = distances.argmin(axis=1)
    if m == 1:
        membership = (labels[:, None] == np.arange(n_clusters)).astype(float)
    else:
        # The power overflows as m nears 1; the softmax cannot.
        membership = softmax(np.log(distances) / (1 - m), axis=1)[:, :n_clusters]
    return membership, np.where(labels == n_clusters, -1, labels)


def update_centers(
    sums: np.ndarray, sizes: np.ndarray, centers: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted mean of the documents, except at terms of weight 0, scaled to unit length."""
    moved = sums / np.where(sizes > 0, sizes, 1)[:, None]
    np.copyto(moved, centers, where=weights == 0)
    length = row_norms(moved)
    # No members, or members that cancel, give no direction to move in.
    stuck = length == 0
    moved[stuck], length[stuck] = centers[stuck], 1
    moved /= length[:, None]
    return moved


def update_tau(
    u_m: np.ndarray, distances: np.ndarray, weights: np.ndarray, k_tau: float
) -> np.ndarray:
    """τ_i = K Σ_j u_ij^m D_ij / Σ_k v_ik², kept above 0 because the weights divide by it."""
    dispersion = (u_m * distances).sum(axis=0) / weights.shape[1]
    return np.maximum(k_tau * dispersion / row_norms(weights) ** 2, 1e-100)


def stability_limits(
    sums: np.ndarray, sizes: np.ndarray, centers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the least K at which τ has a fixed point, and that fixed point.

    Let s be the cluster's size, r the length of its mean and κ = n Σ_k c_k⁴. While the weights
    are near 1/n, τ = K·s·d, and the members' mean distance is d = 1 − r − κr²/(2Kd). This
    quadratic in d has a root only if K ≥ 2κr²/(1 − r)², and there τ = sκr²/(1 − r).
    """
    r = np.minimum(row_norms(sums) / np.where(sizes > 0, sizes, 1), 0.999)
    kappa = centers.shape[1] * row_norms(centers**2) ** 2
    return 2 * kappa * (r / (1 - r)) ** 2, sizes * kappa * r**2 / (1 - r)


def choose_m(distances: np.ndarray) -> float:
    """The m at which the median document's two best memberships are in the ratio e⁵ to 1."""
    if distances.shape[1] == 1:
        return 2.0
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
    return 1 + float(np.clip(0.2 * np.median(np.log(second / nearest)), 0.001, 1))


def choose_noise_distance(distances: np.ndarray, noise: float) -> float:
    """The distance at which a document's similarity is `noise` times the median document's."""
    return max(1 - noise * float(np.median(1 - distances.min(axis=1))), SMALLEST_DISTANCE)
