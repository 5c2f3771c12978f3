"""One exact ridge regression for each row: the Cholesky half-step, fold-in and explanations."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.pairs import Pattern
from .._kernels.exact import solve_rows
from .._utils.threads import Threads, row_spans


@dataclass(frozen=True)
class Regressions:
    """For each row, (shared + λ_row I + Σ_j w_j v_j v_jᵀ) x = Σ_j w_j t_j v_j + extra_row.

    The v_j are the rows of `design` that the row's entries name.
    """

    pattern: Pattern
    weights: np.ndarray
    weighted_targets: np.ndarray
    design: np.ndarray
    shared: np.ndarray
    row_penalties: np.ndarray | float = 0.0
    extra: np.ndarray | float = 0.0

    def solve(self, threads: Threads) -> np.ndarray:
        out = np.full((self.pattern.n_rows, self.design.shape[1]), self.extra, np.float64)
        return self._solve(np.arange(len(out) + 1), out, threads)

    def through_inverses(
        self, vectors: np.ndarray, bounds: np.ndarray, chosen: np.ndarray, threads: Threads
    ) -> np.ndarray:
        """vectors[chosen], each times the inverse of its row's matrix. `bounds` cut them by row.

        By symmetry, entry j's part of x·vector is w_j t_j v_j · that. Every row needs a vector.
        """
        alone = replace(self, weighted_targets=np.zeros(len(self.weighted_targets)))
        return alone._solve(bounds, vectors[chosen].astype(np.float64), threads)

    def _solve(self, bounds: np.ndarray, out: np.ndarray, threads: Threads) -> np.ndarray:
        indptr, indices = self.pattern.indptr, self.pattern.indices
        penalties = np.full(self.pattern.n_rows, self.row_penalties, np.float64)
        weights, weighted_targets = (
            np.require(a, np.float64, ["C", "W"]) for a in (self.weights, self.weighted_targets)
        )
        design = np.ascontiguousarray(self.design)

        def run(rows: slice) -> bool:
            starts = indptr[rows.start : rows.stop + 1]
            return solve_rows(
                starts,
                indices,
                weights,
                weighted_targets,
                design,
                self.shared,
                penalties[rows],
                bounds[rows.start : rows.stop + 1],
                out,
            )

        # An entry takes d² operations, and a row's factorization d³/3.
        d = design.shape[1]
        parts = row_spans(indptr, row_cost=16 + d // 3, slowness=(d / 32) ** 2)
        if out.size and not all(threads.map(run, parts)):
            raise ValueError(
                "A least-squares system is too ill-conditioned to solve. Raise reg_lambda, or put "
                "the weights or features on similar scales."
            )
        return out
