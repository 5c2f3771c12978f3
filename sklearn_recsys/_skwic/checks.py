"""Warnings about a finished fit."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._utils.messages import Argument, Message, warn
from .iteration import ROUNDING, Hyperparameters, Solution
from .steps import update_partition


def warn_about_fit(solution: Solution, params: Hyperparameters) -> None:
    """A collapse also empties clusters and stalls the fit, so it is reported in their place."""
    n_clusters = params.n_clusters
    top = update_partition(solution.distances, solution.m)[0].max(axis=1).mean()
    documents_differ = solution.distances.max() > ROUNDING
    found = len(np.setdiff1d(solution.labels, -1))
    if solution.k_tau < solution.k_tau_bound:
        warn(
            f"k_tau={solution.k_tau:g} is below {solution.k_tau_bound:.4g}, the bound under which "
            "the term weights diverge on this data. Use k_tau='auto', which is ten times that."
        )
    # Less than a tenth of the way from equal memberships to crisp ones.
    if documents_differ and top - 1 / n_clusters < 0.1 * (1 - 1 / n_clusters):
        remedy = "m='auto' or " if params.m else "fewer clusters or "
        warn(
            f"The memberships have collapsed at m={solution.m:g}: a document's largest averages "
            f"{top:.3f}, and equal shares are {1 / n_clusters:.3f}. Use {remedy}an m nearer to 1."
        )
    elif found < n_clusters:
        problem = f"Only {found} of {n_clusters} clusters have documents. X may have too few "
        message = Message(problem, "distinct rows; lower ", Argument("n_clusters"), ".")
        warn(message, ConvergenceWarning)
    elif params.tol > 0 and not solution.converged:
        warn(
            f"The centres still moved by more than tol={params.tol:g} after "
            f"max_iter={params.max_iter} iterations. Raise max_iter or tol.",
            ConvergenceWarning,
        )
