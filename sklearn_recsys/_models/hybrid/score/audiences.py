"""Scores that compare across users: who is likeliest to want an item soon.

A list's scores are learned within one user's list, and say nothing of whether that user will come.
An audience's score is a weighted sum of logs: of how active the user is, of how near their items
are to this one by each signal, and of what they have done with the item itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ...._solvers.neighbors import transposed
from ...._utils.threads import Threads
from ..history import History
from ..signals import Signal
from .terms import Cosine, Factors, Path

# As shares of the log's span, for a user's counts of steps and of items.
HALF_LIVES = 0.04, 0.2, np.inf
# The starting weights: of all the nearnesses together, and of each count.
NEARNESS, ACTIVITY = 1.4, 0.05
# Those of having had the item, ever and lately: first without a target event, and then with one.
OWN = 1.0, 2.0, 0.0, 0.0

# For an item, a value of each user.
Nearness = Callable[[int], np.ndarray]


@dataclass(frozen=True)
class AudienceFeatures:
    """What is kept of some users, so that an item's features cost about one pass over them."""

    nearnesses: list[Nearness]
    # Features × users.
    activity: np.ndarray
    # Items × users: how lately the pair had an event, which is negative without a target event.
    lately: sparse.csr_array

    @classmethod
    def of(
        cls, signals: dict[str, Signal], history: History, threads: Threads
    ) -> "AudienceFeatures":
        facts, events, pairs = history.facts, history.events, history.pairs

        def kept(times: np.ndarray, half_life: float) -> np.ndarray:
            ages = (facts.now - times).clip(0) * facts.has_clock
            return 0.5 ** (ages / (half_life * facts.span)).clip(max=30)

        def by_item(values: np.ndarray) -> sparse.csr_array:
            return transposed(pairs.matrix(values.astype(np.float32)), threads)

        steps = events.only(np.diff(history.moments, prepend=0) > 0)
        counted = (
            (steps.pattern, steps.times, 1),
            (pairs, history.least(events.times), history.weights),
        )
        counts = [
            pattern.row_sums(weights * kept(times, half_life))
            for pattern, times, weights in counted
            for half_life in HALF_LIVES
        ]
        users = by_item(history.weights)
        nearnesses: list[Nearness] = []
        for signal in signals.values():
            term = next((term for term in signal.terms().values() if term.is_simple_rule), None)
            if isinstance(term, Factors):
                vectors = term.solver.user_vectors(history)
                nearnesses.append(partial(_by_factors, term, vectors))
            elif isinstance(term, Path | Cosine):
                nearnesses.append(partial(_by_neighbors, term, users))
        signs = np.where(history.has_target, 1, -1)
        lately = by_item(signs * kept(history.last_times, HALF_LIVES[0]))
        return cls(nearnesses, np.array([_log(row, 0.3) for row in counts]), lately)

    def priors(self) -> np.ndarray:
        near = np.full(len(self.nearnesses), NEARNESS / max(len(self.nearnesses), 1))
        return np.concatenate([near, np.full(len(self.activity), ACTIVITY), OWN])

    def of_item(self, item: int) -> np.ndarray:
        """Features × users, with those of `OWN` last."""
        n_near, (users, lately) = len(self.nearnesses), _row(self.lately, item)
        found = np.zeros((n_near + len(self.activity) + len(OWN), self.lately.shape[1]), np.float32)
        for row, nearness in zip(found, self.nearnesses, strict=False):
            row[:] = _log(nearness(item), 1)
        # A signal that knows nothing of the item, as of a new one, takes the mean of the others.
        if (is_known := found[:n_near].any(axis=1)).any() and not is_known.all():
            found[:n_near][~is_known] = found[:n_near][is_known].mean(axis=0)
        found[n_near : -len(OWN)] = self.activity
        # The last two rows are for pairs with a target event, and the two before for the others.
        rows = np.where(lately > 0, -2, -4)
        found[rows, users], found[rows + 1, users] = 1, np.sqrt(np.abs(lately))
        return found


def _log(values: np.ndarray, smoothing: float) -> np.ndarray:
    """On a scale that is the same whatever their unit."""
    values = values.astype(np.float32).clip(0)
    return np.log1p(values / (smoothing * values.mean() + np.float32(1e-30)))


def _row(matrix: sparse.csr_array, row: int) -> tuple[np.ndarray, np.ndarray]:
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]


def _by_factors(term: Factors, users: np.ndarray, item: int) -> np.ndarray:
    vector, lanes = term.space().vectors[item].copy(), term.filter()
    vector[: len(lanes)] *= lanes
    return users @ vector


def _by_neighbors(term: Path | Cosine, users: sparse.csr_array, item: int) -> np.ndarray:
    """The sum over each user's items of the item's similarity to them."""
    if isinstance(term, Cosine):
        vectors, lengths, _ = term.space()
        return (vectors @ vectors[item] / lengths.clip(1e-6)) @ users
    if term.first is not None:
        middles, values = _row(term.first(), item)
        return values @ term.matrix()[middles] @ users
    neighbors, values = _row(term.matrix(), item)
    return values @ users[neighbors]
