"""What each of a user's own items adds to the scores of some items."""

from dataclasses import dataclass

import numpy as np

from ...._data.pairs import Pattern
from ...._kernels.hybrid.arrays import NEW, OWN, Users
from ...._kernels.hybrid.contributions import add_paths
from ...._utils.lazy import lazy
from ..history import History
from .plan import Plan
from .terms import Cosine


@dataclass(frozen=True)
class ScoreParts:
    plan: Plan
    history: History
    users: Users
    # Each user's distinct items to explain, and a row of the plan's features for each.
    given: Pattern
    features: np.ndarray
    # By feature, the row of the result that it adds to.
    groups: np.ndarray

    @lazy
    def _bounds(self) -> np.ndarray:
        """Each user has a block of own items × given items. These bound the blocks, end to end."""
        sizes = self.history.pairs.row_counts() * self.given.row_counts()
        return np.concatenate([[0], np.cumsum(sizes)])

    def of_all(self, n_groups: int) -> np.ndarray:
        """A row for each group, with the users' blocks flattened and laid end to end."""
        given, pairs = self.given, self.history.pairs
        places = pairs.find(given.rows(), given.indices)
        weights = self.plan.model.weights[np.where(places >= 0, OWN, NEW)]
        out = np.zeros((n_groups, self._bounds[-1]))
        self._add_paths(weights, out)
        self._add_dots(weights, out)

        # The features of an own item are its own contribution.
        cells = np.flatnonzero(places >= 0)
        users = given.rows()[cells]
        own, column = places[cells] - pairs.indptr[users], cells - given.indptr[users]
        at = self._bounds[users] + own * given.row_counts()[users] + column
        for feature in range(len(self.groups))[self.plan.at_own]:
            out[self.groups[feature], at] += weights[cells, feature] * self.features[cells, feature]
        return out

    def largest(self) -> np.ndarray:
        """For each given item, the own item that adds most, or −1. All must be in one group."""
        parts, found = self.of_all(1)[0], np.empty(len(self.given.indices), np.int64)
        for user, (own, cells) in enumerate(self._slices):
            block = parts[self._bounds[user] : self._bounds[user + 1]]
            block = block.reshape(own.stop - own.start, -1)
            items = self.history.pairs.indices[own][block.argmax(axis=0)]
            found[cells] = np.where(block.max(axis=0) > 0, items, -1)
        return found

    @lazy
    def _slices(self) -> list[tuple[slice, slice]]:
        """Each user's pairs, and their given items."""
        own, given = self.history.pairs.indptr.tolist(), self.given.indptr.tolist()
        return list(zip(map(slice, own, own[1:]), map(slice, given, given[1:]), strict=True))

    def _add_paths(self, weights: np.ndarray, out: np.ndarray) -> None:
        """√s is split in proportion to what each item adds to s."""
        end = self.plan.at_paths.stop
        roots = self.features[:, 1:end:2]
        of_roots = np.divide(weights[:, 1:end:2], roots, np.zeros(roots.shape), where=roots > 0)
        factors, groups = np.ascontiguousarray(weights[:, :end:2] + of_roots), self.groups[:end:2]
        given = self.given.indptr, self.given.indices
        with self.plan.scratch() as scratch:
            add_paths(self.plan.model, self.users, scratch, given, factors, groups.copy(), out)

    def _add_dots(self, weights: np.ndarray, out: np.ndarray) -> None:
        """The dots of one space and kind are added up first, and then split for each user."""
        plan, items, targets = self.plan, self.history.pairs.indices, self.given.indices
        first = plan.at_dots.start
        for space, is_cosine in np.unique(plan.model.dots, axis=0):
            rows = np.flatnonzero((plan.model.dots == (space, is_cosine)).all(axis=1))
            vectors, lengths = plan.model.spaces[space]
            of_cells = weights[:, first + rows].astype(np.float32)
            if isinstance(plan.dots[rows[0]], Cosine):
                profiles = self.users.profiles[len(plan.paths) + rows].T
                profiles = profiles / lengths[items, None].clip(1e-6)
                of_cells = of_cells / lengths[targets, None].clip(1e-6)
                blocks = [
                    vectors[items[own]]
                    @ vectors[targets[cells]].T
                    * (profiles[own] @ of_cells[cells].T)
                    for own, cells in self._slices
                ]
            else:
                filters = plan.model.filters[rows, : vectors.shape[1]]
                filtered = vectors[targets] * (of_cells @ filters)
                blocks = [
                    plan.solvers[space].contributions(self.history, own, filtered[cells])
                    for own, cells in self._slices
                ]
            out[self.groups[first + rows[0]]] += np.concatenate(blocks, axis=None)
