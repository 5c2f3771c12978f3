"""The kinds of term that a score is the weighted sum of.

A term names its arrays by functions, so that one whose weight is 0 costs nothing. Its `prior` is
its weight, once its feature is standardised, when there is too little to learn from.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from ...._kernels.hybrid.arrays import PLAIN
from ..history import History

# A value for each pair of a history.
ByPair = Callable[[History], np.ndarray]
ALL, LAST, SHORT, LONG = map(attrgetter, ["all", "last", "short", "long"])


class Space(NamedTuple):
    """Item vectors, in the layout of `zero_rows`."""

    vectors: np.ndarray
    lengths: np.ndarray
    # Whether its best items are mostly among those that paths reach, as for vectors learned from
    # the same rows. If not, it can lift any item, and lists do without a shortlist.
    follows_paths: bool

    @classmethod
    def of(cls, vectors: np.ndarray, follows_paths: bool = False) -> "Space":
        return cls(vectors, row_norms(vectors), follows_paths)


class UserSolver(Protocol):
    """What gives users their vectors in a space. A space has at most one."""

    def user_vectors(self, history: History) -> np.ndarray:
        """A row for each user, laid out as the items' vectors are."""

    def contributions(self, history: History, pairs: slice, targets: np.ndarray) -> np.ndarray:
        """One user's `pairs` × `targets`: what each adds to the user's product with that vector."""


@dataclass(frozen=True, kw_only=True)
class Term:
    prior: float = 0.0
    # Whether it is a simple recommender by itself, which the whole must not fall below. A signal's
    # first such term stands for the signal alone.
    is_simple_rule: bool = False
    # For a feature in log odds, as the score is, that the whole log shows better than a hold-out.
    least_weight: float = -np.inf
    # Whether it is 1 for each own item, or for each newcomer, so that its weight is their lead.
    is_intercept: bool = False
    # Whether only items without rows in fit have it, and whether it is 0 for want of such items.
    is_for_newcomers: bool = False
    is_idle: bool = False


@dataclass(frozen=True)
class Path(Term):
    """s = profile · matrix, and √s as a second feature: the first sign of interest says most.

    No row of a matrix may name a column twice.
    """

    profile: ByPair
    matrix: Callable[[], sparse.csr_array]
    power: int = PLAIN
    root_prior: float = 0.0
    # For two hops, s = (the largest `n_middles` entries of profile · first) · matrix.
    first: Callable[[], sparse.csr_array] | None = None
    n_middles: int = 0
    # Whether those entries are then squared, and scaled to sum 1.
    sharpens: bool = False


@dataclass(frozen=True)
class Cosine(Term):
    """The mean cosine of the item to the user's items, weighted by the profile."""

    profile: ByPair
    space: Callable[[], Space]


@dataclass(frozen=True)
class Factors(Term):
    """The product of the user's and the item's vectors, with each lane times its filter."""

    filter: Callable[[], np.ndarray]
    space: Callable[[], Space]
    solver: UserSolver


@dataclass(frozen=True)
class ItemBias(Term):
    """A feature of the item alone."""

    values: Callable[[], np.ndarray]
    # Its value for an item that the model has never met.
    without_rows: Callable[[], float] = float


@dataclass(frozen=True)
class Own(Term):
    """A feature of each of the user's own items, which is 0 for the others.

    The model may never have met the item, so values by item are read with `History.of_items`.
    """

    values: ByPair
