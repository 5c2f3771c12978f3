"""Which shortcuts alternating least squares may take on an objective, and in which iteration."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._utils.arrays import parts_of
from .._utils.threads import Threads
from .basis import Basis, balance, current_basis, eigenbasis
from .objective import Objective, Observations, Side

# Going past each half-step's minimum (successive over-relaxation) about halves the iterations
# needed. Any factor below 2 still lowers the loss.
RELAXATION = 1.4
# A step's length takes the Gram matrix as diagonal. The true curvature may be this much greater and
# the step still lowers the loss, since (1 + MAX_COUPLING) · RELAXATION is below 2.
MAX_COUPLING = 0.4
# Weights up to this many times w0 leave a row's system close to its diagonal.
MILD_RATIO = 12
# Until this iteration most directions are still near rounding noise, which balancing would enlarge.
FIRST_BALANCED = 2
# Factors beyond this size come from main memory, and fetching them is most of a half-step.
CACHE_BYTES = 2**24
# With fewer pairs, many fits would save less by rounding than compiling the code for it takes.
MANY_PAIRS = 2_000_000


class Effort(NamedTuple):
    """How one iteration's rows are solved for."""

    relaxation: float = 1.0
    # Rows whose weights are typically below this take a single step.
    one_step_weight: float = 0.0
    # Only before the items' half-step: before both, the early iterations gain less.
    may_balance: bool = False
    is_last: bool = True


@dataclass(frozen=True)
class Shortcuts:
    """What an objective allows. One machine and a cluster take the same shortcuts."""

    k: int
    w0: float
    exact: bool
    n_pairs: int
    # J where all the factors are zero.
    at_zero: float
    least_penalty: float
    least_weight: float
    # No weight is below w0 / 2, and their mean is below MILD_RATIO · w0. Each row's system is then
    # so near its diagonal that one step is nearly as good as a solve. The rating models, whose
    # fixed lanes that step would scale, have w0 = 0 and so are never mild.
    is_mild: bool
    # Both sides pay one and the same penalty, toward zero. If it is 0, balancing still keeps
    # unused directions from growing until rounding swamps the rest.
    is_symmetric: bool

    @classmethod
    def of(
        cls, objective: Objective, threads: Threads, *, exact: bool, has_priors: bool = False
    ) -> "Shortcuts":
        def survey(observations: Observations) -> np.ndarray:
            def of_part(part: slice) -> list[float]:
                weights = observations.weights[part]
                return [observations.loss_at_zero(part), len(weights), weights.sum(), weights.min()]

            return np.reshape(threads.map(of_part, parts_of(observations.weights)), (-1, 4))

        parts, w0 = np.concatenate(objective.observations.each(survey)), objective.w0
        at_zero, n_pairs, total = parts[:, :3].sum(axis=0).tolist()
        least_weight = float(parts[:, 3].min(initial=np.inf))
        penalties = [*objective.users.penalty_range(), *objective.items.penalty_range()]
        return cls(
            objective.k,
            w0,
            exact,
            int(n_pairs),
            objective.constant + at_zero,
            min(penalties),
            least_weight,
            is_mild=least_weight >= w0 / 2 and total < MILD_RATIO * w0 * n_pairs,
            is_symmetric=min(penalties) == max(penalties) and not has_priors and not exact,
        )

    def rounds(self, factors: np.ndarray) -> bool:
        """Whether the other side is to read these factors as int16."""
        return factors.nbytes > CACHE_BYTES and self.n_pairs >= MANY_PAIRS and not self.exact

    def effort(self, iteration: int, max_iter: int) -> Effort:
        """Iteration `max_iter`, if `tol` lets it come, has no single or over-relaxed steps."""
        is_last = iteration >= max_iter - 1
        return Effort(
            1.0 if is_last or not iteration else RELAXATION,
            MILD_RATIO * self.w0 if self.is_mild and not is_last else 0.0,
            self.is_symmetric and iteration >= FIRST_BALANCED,
            is_last,
        )

    def basis(
        self, other_gram: np.ndarray, own_gram: np.ndarray | None, own: Side, n_other: int
    ) -> Basis:
        """For solving `own`. With `own_gram`, a new basis also balances the two sides."""
        # With the diagonal D and the coupling C, a row's curvature is at least ratio · (D + C).
        # A step leaves C out of it.
        ratio = self.least_weight / self.w0 if self.least_weight < self.w0 else 1.0
        max_coupling = MAX_COUPLING * ratio / (1 + MAX_COUPLING * (1 - ratio))
        limits = self.w0, self.least_penalty, max_coupling
        if self.is_mild and (basis := current_basis(other_gram, own, n_other, *limits)):
            return basis
        rotations = None if own_gram is None else balance(own_gram, other_gram, self.k)
        if rotations is None:
            return eigenbasis(other_gram, own, n_other, self.k, self.w0)
        # Balancing leaves the directions that are all but unused as they were, and not diagonal.
        rotated = rotations[1].T @ other_gram @ rotations[1]
        basis = current_basis(rotated, own, n_other, *limits)
        return (basis or eigenbasis(rotated, own, n_other, self.k, self.w0)).after(*rotations)
