"""Ridge regression on many features, by conjugate gradients on all the targets at once."""

import numpy as np
from scipy import sparse

from .._utils.threads import Threads, spans
from .._utils.typing import Matrix

N_STEPS = 12
# A task solves for this many targets.
_TASK_TARGETS = 32


class WideRidge:
    """Minimises Σ_i w_i ‖t_i − x_i B − b‖² + penalty · ‖B‖² in float32, where w averages 1.

    A step reads the features twice, and no matrix of features × features or rows × rows is made.
    """

    def __init__(self, features: Matrix, weights: np.ndarray | None = None) -> None:
        n_rows = features.shape[0]
        weights = np.ones(n_rows) if weights is None else weights / weights.mean()
        mean = weights @ features / n_rows
        self._roots = np.sqrt(weights).astype(np.float32)
        # What remains to be taken off each row. Sparse rows would be filled in by centring.
        shift = mean if sparse.issparse(features) else np.zeros_like(mean)
        centred = features if sparse.issparse(features) else features - mean
        rows = sparse.diags_array(np.sqrt(weights)) @ centred
        squares = ((rows * rows).sum(axis=0) - n_rows * shift**2).clip(0)
        self._rows, self._mean, self._shift, self._squares = (
            part.astype(np.float32) for part in (rows, mean, shift, squares)
        )

    def solve(
        self,
        targets: np.ndarray,
        penalty: float | np.ndarray,
        threads: Threads,
        n_steps: int = N_STEPS,
    ) -> tuple[np.ndarray, np.ndarray]:
        """B and b. Each column of `targets` may have a penalty of its own, above 0."""
        means = self._roots**2 @ targets / len(targets)
        penalties = np.broadcast_to(penalty, len(means)).astype(np.float32)
        coef = np.empty((len(self._mean), len(means)), np.float32)

        def run(columns: slice) -> None:
            centred = (targets[:, columns] - means[columns]).astype(np.float32, copy=False)
            centred *= self._roots[:, None]
            coef[:, columns] = self._descend(self._rows.T @ centred, penalties[columns], n_steps)

        threads.map(run, spans(len(means), _TASK_TARGETS))
        return coef, means - self._mean @ coef

    def _times(self, block: np.ndarray) -> np.ndarray:
        """The product with the Gram matrix of the centred rows."""
        product = self._rows.T @ (self._rows @ block)
        product -= np.outer(self._shift, len(self._roots) * self._shift @ block)
        return product

    def _descend(self, residual: np.ndarray, penalties: np.ndarray, n_steps: int) -> np.ndarray:
        # Without the diagonal as a preconditioner, the common words would take all the steps.
        inverse = 1 / (self._squares[:, None] + penalties)
        coef, direction = np.zeros_like(residual), inverse * residual
        size = _dots(residual, direction)
        for _ in range(n_steps):
            bent = self._times(direction) + penalties * direction
            length = _ratio(size, _dots(direction, bent))
            coef += length * direction
            residual -= length * bent
            steepest = inverse * residual
            size, earlier = _dots(residual, steepest), size
            direction = steepest + _ratio(size, earlier) * direction
        return coef


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 for a column that is solved already."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-30)
