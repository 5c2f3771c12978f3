"""Ridge regression on many features, by conjugate gradients on all the targets at once."""

import numpy as np
from scipy import sparse

from .._kernels.ridge import add_transposed
from .._kernels.vector import width_of, zero_rows
from .._utils.threads import Threads, spans
from .._utils.typing import Matrix

N_STEPS = 12
# A task solves for this many targets. The last is filled up with zeros.
_TASK_TARGETS = 32


class WideRidge:
    """Minimises Σ_i w_i ‖t_i − x_i B − b‖² + penalty · ‖B‖² in float32, where w averages 1.

    A step costs as much as the features have entries. No square matrix is made.
    """

    def __init__(self, features: Matrix, weights: np.ndarray | None = None) -> None:
        n_rows = features.shape[0]
        weights = np.ones(n_rows) if weights is None else weights / weights.mean()
        mean = weights @ features / n_rows
        self._roots = np.sqrt(weights).astype(np.float32)
        # What remains to be taken off each row. Sparse rows would be filled in by centring.
        shift = mean if sparse.issparse(features) else np.zeros_like(mean)
        centred = features if sparse.issparse(features) else features - mean
        rows = sparse.diags_array(np.sqrt(weights), format="csr") @ centred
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
        penalties = np.broadcast_to(penalty, len(means))
        coef = np.empty((len(self._mean), len(means)), np.float32)

        def run(columns: slice) -> None:
            centred, n = zero_rows(len(targets), _TASK_TARGETS), columns.stop - columns.start
            np.subtract(targets[:, columns], means[columns], out=centred[:, :n])
            centred *= self._roots[:, None]
            own = np.resize(penalties[columns], _TASK_TARGETS).astype(np.float32)
            coef[:, columns] = self._descend(self._transposed(centred), own, n_steps)[:, :n]

        threads.map(run, spans(len(means), _TASK_TARGETS))
        return coef, means - self._mean @ coef

    def _transposed(self, block: np.ndarray, by_column: bool = False) -> np.ndarray:
        """rowsᵀ block, or rowsᵀ rows block if that has a row for each column."""
        rows = self._rows
        if isinstance(rows, np.ndarray):
            return rows.T @ (rows @ block if by_column else block)
        out = zero_rows(rows.shape[1], _TASK_TARGETS)
        add_transposed((rows.indptr, rows.indices, rows.data), block, by_column, out, width_of(out))
        return out

    def _times(self, block: np.ndarray) -> np.ndarray:
        """The product with the Gram matrix of the centred rows."""
        product = self._transposed(block, by_column=True)
        product -= np.outer(self._shift, len(self._roots) * self._shift @ block)
        return product

    def _descend(self, residual: np.ndarray, penalties: np.ndarray, n_steps: int) -> np.ndarray:
        # Without the diagonal as a preconditioner, the common words would take all the steps.
        inverse = 1 / (self._squares[:, None] + penalties)
        coef, direction = np.zeros_like(residual), zero_rows(*residual.shape)
        np.multiply(inverse, residual, out=direction)
        size = _dots(residual, direction)
        for _ in range(n_steps):
            bent = self._times(direction)
            bent += penalties * direction
            length = _ratio(size, _dots(direction, bent))
            coef += length * direction
            residual -= length * bent
            steepest = inverse * residual
            size, earlier = _dots(residual, steepest), size
            direction *= _ratio(size, earlier)
            direction += steepest
        return coef


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """0 for a column that is solved already."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-30)
