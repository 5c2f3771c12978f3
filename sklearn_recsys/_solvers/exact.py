"""One exact ridge regression for each row: the Cholesky half-step, fold-in and explanations."""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels.exact import solve_rows
from .._pairs import Pattern
from .._threads import Threads, row_spans


@dataclass(frozen=True)
class Regressions:
    """For each row, (shared + λ_row I + Σ_j weight_j v_j v_jᵀ) x = Σ_j pull_j v_j + extra_row.

    The v_j are the rows of `design` that the row's entries name.
    """

    pattern: Pattern
    weights: np.ndarray
    pulls: np.ndarray
    design: np.ndarray
    shared: np.ndarray
    row_penalties: np.ndarray | float = 0.0
    extra: np.ndarray | float = 0.0

    def solve(self, threads: Threads) -> np.ndarray:
        indptr, indices = self.pattern.indptr, self.pattern.indices
        out = np.full((self.pattern.n_rows, self.design.shape[1]), self.extra, np.float64)
        penalties = np.full(len(out), self.row_penalties, np.float64)
        weights, pulls = (np.require(a, np.float64, ["C", "W"]) for a in (self.weights, self.pulls))
        design = np.ascontiguousarray(self.design)

        def run(rows: slice) -> bool:
            starts = indptr[rows.start : rows.stop + 1]
            return solve_rows(
                starts, indices, weights, pulls, design, self.shared, penalties[rows], out[rows]
            )

        if out.size and not all(threads.map(run, row_spans(indptr))):
            raise ValueError(
                "A least-squares system is too ill-conditioned to solve. Raise reg_lambda, or put "
                "the weights or features on similar scales."
            )
        return out

    def shares(self, vector: np.ndarray, threads: Threads) -> np.ndarray:
        """For a single row, each entry's part of x·vector. By symmetry it takes one solve."""
        adjoint = replace(self, pulls=np.zeros(len(self.pulls)), extra=vector).solve(threads)[0]
        return self.pulls * (self.design[self.pattern.indices] @ adjoint)
