"""The kinds of term that a score is the weighted sum of, each for some users and every item."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._kernels.products import add_dense_products
from ..._kernels.vector import as_rows, width_of
from ..._solvers.neighbors import Cells, add_product, scale_columns, top_product
from ..._utils.threads import Threads

# A path of two hops goes on from this many of the places that its first hop reaches.
N_MIDDLES = 100

# The items of a user that a part of their score comes from, and how much from each.
Shares = tuple[np.ndarray, np.ndarray]
# The shares in the product of the user's vector with a given one.
Split = Callable[[np.ndarray], Shares]


class Term(ABC):
    """One or more features that are cheaper to add up together than apart."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of features."""

    @abstractmethod
    def add_to(self, out: np.ndarray, cells: Cells, weights: np.ndarray) -> None:
        """Add the features, times their weights, to each cell."""

    @abstractmethod
    def shares(self, item: int, weights: np.ndarray) -> list[Shares]:
        """Split what `add_to` gives for one item, in a term of one user."""

    def feature(self, cells: Cells, number: int = 0) -> np.ndarray:
        out = cells.zeros()
        self.add_to(out, cells, np.eye(self.size)[number])
        return out

    def features(self, cells: Cells) -> list[np.ndarray]:
        return [self.feature(cells, number) for number in range(self.size)]


@dataclass(frozen=True)
class Offsets(Term):
    """Features of the item alone, one a row."""

    values: np.ndarray

    @property
    def size(self) -> int:
        return len(self.values)

    def add_to(self, out: np.ndarray, cells: Cells, weights: np.ndarray) -> None:
        values = self.values if cells.whole_rows else self.values[:, cells.columns]
        out.reshape(-1, values.shape[1])[:] += sum(map(np.multiply, weights, values))

    def shares(self, item: int, weights: np.ndarray) -> list[Shares]:
        return []


@dataclass(frozen=True)
class Dots(Term):
    """Dot products with `vectors` · `scales`: one feature for each array of the users' vectors."""

    users: list[np.ndarray]
    vectors: np.ndarray
    # Apart, so that terms can share the vectors: reading them is most of one user's list.
    scales: np.ndarray
    splits: list[Split]

    @classmethod
    def of(cls, queries: list[sparse.csr_array], vectors: np.ndarray, scales: np.ndarray) -> "Dots":
        """Each user is the sum of their items' scaled vectors, weighted by the query."""

        def split(query: sparse.csr_array) -> Split:
            return lambda vector: (query.indices, query.data * (vectors[query.indices] @ vector))

        scaled = [scale_columns(query, scales) for query in queries]
        return cls([query @ vectors for query in scaled], vectors, scales, list(map(split, scaled)))

    @property
    def size(self) -> int:
        return len(self.users)

    def add_to(self, out: np.ndarray, cells: Cells, weights: np.ndarray) -> None:
        users = as_rows(np.sum(list(map(np.multiply, weights, self.users)), axis=0))
        longest = int(np.diff(cells.indptr).max())
        factors = users, self.vectors, self.scales
        add_dense_products(*factors, cells.arrays(), longest, width_of(users), out)

    def shares(self, item: int, weights: np.ndarray) -> list[Shares]:
        vector = self.vectors[item] * self.scales[item]
        parts = zip(weights, (split(vector) for split in self.splits), strict=True)
        return [(sources, weight * shares) for weight, (sources, shares) in parts]


@dataclass(frozen=True)
class Paths(Term):
    """The sparse product s = left · right, and √s: the first sign of interest says the most."""

    left: sparse.csr_array
    right: sparse.csr_array
    # For a path of two hops, the query and the matrix whose product `left` was made from.
    first_hop: tuple[sparse.csr_array, sparse.csr_array] | None = None

    @classmethod
    def two_hops(
        cls, query: sparse.csr_array, matrix: sparse.csr_array, threads: Threads
    ) -> "Paths":
        return cls(top_product(query, matrix, N_MIDDLES, threads), matrix, (query, matrix))

    @property
    def size(self) -> int:
        return 2

    def add_to(self, out: np.ndarray, cells: Cells, weights: np.ndarray) -> None:
        add_product(out, cells, self.left, self.right, *weights)

    def features(self, cells: Cells) -> list[np.ndarray]:
        product = self.feature(cells)
        return [product, np.sqrt(product.clip(0))]

    def shares(self, item: int, weights: np.ndarray) -> list[Shares]:
        """In proportion to what each source adds to s."""
        sources = self.left.indices
        shares = self.left.data * self.right[sources][:, [item]].toarray()[:, 0].astype(float)
        total = shares.sum()
        if self.first_hop is not None:
            query, matrix = self.first_hop
            reach = matrix[query.indices][:, sources].toarray() * query.data[:, None].astype(float)
            sources, shares = query.indices, reach @ (shares / reach.sum(axis=0))
        return [(sources, shares * (weights[0] + (weights[1] / total**0.5 if total > 0 else 0)))]
