"""Mean-field variational Bayes for y = b_u + b_i + U_u·V_i + Gaussian noise, on standardised y."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._kernels.variational import STRIP, update
from .._kernels.vector import LANES
from .._utils.progress import Progress
from .._utils.threads import Threads, row_spans
from .objective import Observations

# The priors and the noise are left alone until the vectors have taken some shape.
WARM_UP = 2
# The prior variance at the start. With the weight of one row it also stays in the estimate,
# which keeps a tiny data set from concluding that there is no uncertainty.
START_VARIANCE = 0.1


def moments_length(d: int) -> int:
    return -(-(d + d * (d + 1) // 2) // STRIP) * STRIP


def pack(means: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The moments of Gaussians with these means and one covariance."""
    n, d = means.shape
    a, b = np.triu_indices(d)
    moments = np.zeros((n, moments_length(d)), np.float32)
    moments[:, :d] = means
    moments[:, d : d + len(a)] = moments[:, a] * moments[:, b] + covariance[a, b].astype(np.float32)
    return moments


def unpack(moments: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """E[z] and E[z zᵀ], for one row of moments or many."""
    a, b = np.triu_indices(d)
    places = np.empty((d, d), np.intp)
    places[a, b] = places[b, a] = d + np.arange(len(a))
    return moments[..., :d].astype(np.float64), moments[..., places].astype(np.float64)


def posteriors(
    observations: Observations,
    other: np.ndarray,
    noise: float,
    means: np.ndarray,
    covariance: np.ndarray,
    out: np.ndarray,
    threads: Threads,
) -> np.ndarray:
    """Fill `out` with the rows' moments under the prior N(means, covariance). See `update`."""
    indptr, precision = observations.pattern.indptr, np.linalg.inv(covariance)
    strips, width = other.reshape(-1, STRIP), (0,) * (STRIP // LANES)

    def run(rows: slice) -> tuple[float, float]:
        return update(
            indptr[rows.start : rows.stop + 1],
            observations.pattern.indices,
            observations.weights,
            observations.weighted_targets,
            strips,
            1 / noise,
            precision,
            means[rows] @ precision,
            out[rows],
            width,
        )

    # An entry takes d² operations, and a row's inverse some d³.
    d = len(covariance)
    parts = row_spans(indptr, row_cost=max(100, 4 * d), slowness=(d / 32) ** 2)
    return np.sum(threads.map(run, parts), axis=0)


@dataclass
class Group:
    """The users or the items."""

    observations: Observations
    moments: np.ndarray
    # From the posterior means to the prior means: a regression on side information.
    regress: Callable[[np.ndarray], np.ndarray]
    means: np.ndarray
    covariance: np.ndarray

    def scatter(self) -> np.ndarray:
        """Σ E[(z − prior mean)(z − prior mean)ᵀ]"""
        d = len(self.covariance)
        _, second = unpack(self.moments.sum(axis=0, dtype=np.float64), d)
        cross = self.moments[:, :d].T @ self.means
        return second - cross - cross.T + self.means.T @ self.means

    def learn_prior(self) -> np.ndarray:
        """Refit the prior to the posteriors, and return the scatter around it."""
        n, d = self.means.shape
        self.means = self.regress(self.moments[:, :d].astype(np.float64))
        scatter = self.scatter()
        self.covariance = (scatter + START_VARIANCE * np.eye(d)) / (n + 1)
        return scatter


def infer(
    users: Group,
    items: Group,
    squares: float,
    noise: float | None,
    progress: Progress,
    threads: Threads,
) -> float:
    """Sweep until the free energy settles, and return the noise variance.

    `squares` is Σ w y² over the rows. A given `noise` means a warm start, with no warm-up.
    """
    n_ratings = float(users.observations.weights.sum(dtype=np.float64))
    warm_up, noise = (WARM_UP, 0.5) if noise is None else (0, noise)
    while progress.running:
        learning, energy = len(progress.losses) >= warm_up, 0.0
        for own, other in [(items, users), (users, items)]:
            if learning:
                own.learn_prior()
            error, log_det = posteriors(
                own.observations,
                other.moments,
                noise,
                own.means,
                own.covariance,
                own.moments,
                threads,
            )
            # The divergence of the posteriors from the prior.
            n, d = own.means.shape
            energy += np.trace(np.linalg.solve(own.covariance, own.scatter())) - n * d
            energy += n * np.linalg.slogdet(own.covariance)[1] + log_det
        error = max(squares + error, 0.0)
        if learning:
            noise = max((error + 1) / (n_ratings + 1), 1e-4)
        energy += error / noise + n_ratings * np.log(2 * np.pi * noise)
        progress.record(energy / 2, patience=2)
    return noise
