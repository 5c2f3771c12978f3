"""The signals' terms and their weights, as the flat arrays that the kernel reads."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from types import UnionType
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np
from scipy import sparse

from ...._data.pairs import Pattern
from ...._kernels.hybrid.arrays import NEW, OWN, SPACE, Model, Scratch, Search, Users
from ...._kernels.hybrid.scan import TILE, round_rows
from ...._kernels.hybrid.search import score_users
from ...._kernels.vector import LANES
from ...._lists.filters import ItemFilter, ItemSets
from ..history import History
from ..signals import Signal
from .terms import Cosine, Factors, ItemBias, Own, Path, Space, Term, UserSolver

# With no more allowed items than this, each is looked at, and the catalogue is not.
FEW_ITEMS = 2000
# Up to this many items, every list is exact.
MAX_EXACT_ITEMS = 20_000
# Beyond that, a shortlist scans this share of the items, and at most as many as above: those with
# the highest offsets. An item's offset is the weighted sum of its biases.
SCANNED_SHARE = 1 / 32
# A shortlist relies on those items. So a filter turns it off if the share of them that it allows is
# under this times the share of all items that it allows.
MIN_SCANNED_RATIO = 0.8
# The kernel is compiled for each length of a tuple, so matrices and spaces are padded to multiples.
_MATRICES, _SPACES = 8, 2
_NO_MASK = np.empty(0, bool)

# By the name of a feature, its weight for a new item and for one of the user's own.
Weights = dict[str, tuple[float, float]]
_Value = TypeVar("_Value")


class Feature(NamedTuple):
    name: str
    signal: str
    term: Term
    prior: float
    is_simple_rule: bool


class Scored(NamedTuple):
    """Along their last axis, `best` and `given` have a score and then, if asked, its features."""

    # By user and place in the list. An empty place has the item −1.
    best_items: np.ndarray
    best: np.ndarray
    # By given pair.
    given: np.ndarray


def features_of(signals: dict[str, Signal]) -> list[Feature]:
    found = []
    for signal_name, signal in signals.items():
        for term_name, term in signal.terms().items():
            name = f"{signal_name}.{term_name}"
            found.append(Feature(name, signal_name, term, term.prior, term.is_simple_rule))
            if isinstance(term, Path):
                found.append(Feature(f"{name}.root", signal_name, term, term.root_prior, False))
    return found


class Plan:
    """The terms in the kernel's order, with their arrays and weights. Threads may share it."""

    def __init__(self, signals: dict[str, Signal], weights: Weights | None = None) -> None:
        """Terms that have no weight are left out. With None, all are in, and weigh 0 for now."""
        features = features_of(signals)
        if weights is not None:
            used = {
                id(f.term) for f in features if any(weights.get(f.name, ())) and not f.term.is_idle
            }
            features = [feature for feature in features if id(feature.term) in used]

        def of_kind(kind: type | UnionType) -> list[Feature]:
            return [feature for feature in features if isinstance(feature.term, kind)]

        def place(feature: Feature) -> tuple[bool, int]:
            path = cast(Path, feature.term)
            return path.first is not None, matrices.of(path.matrix())

        # Paths of one hop come first, since they reach fewer items. Those that share a matrix are
        # adjacent, so its rows are still cached. The sort is stable, so s and √s stay together.
        matrices = _Numbering[sparse.csr_array]()
        kinds = [sorted(of_kind(Path), key=place), *map(of_kind, [Cosine | Factors, ItemBias, Own])]
        self.features = [feature for kind in kinds for feature in kind]
        ends = np.cumsum([0, *map(len, kinds)]).tolist()
        # Where each kind of term is among the features. A "dot" is a product of two vectors.
        self.at_paths, self.at_dots, self.at_biases, self.at_own = map(slice, ends, ends[1:])
        terms = [feature.term for feature in self.features]
        # Each path stands twice there, for s and for √s.
        self.paths = cast(list[Path], terms[self.at_paths][::2])
        self.dots = cast(list[Cosine | Factors], terms[self.at_dots])
        self.biases = cast(list[ItemBias], terms[self.at_biases])
        self.own = cast(list[Own], terms[self.at_own])
        self.n_items = next(iter(signals.values())).facts.n_items
        self.model = self._arrays(matrices)
        self.allows_shortlist = any(signal.guides_shortlist for signal in signals.values()) and all(
            term.space().follows_paths for term in self.dots
        )
        # By space.
        self.solvers: dict[int, UserSolver] = {
            space: term.solver
            for term, space in zip(self.dots, self.model.dots[:, SPACE].tolist(), strict=True)
            if isinstance(term, Factors)
        }
        self._spare: list[Scratch] = []
        self._weigh(np.array([(weights or {}).get(f.name, (0.0, 0.0)) for f in self.features]).T)

    def weighted(self, weights: np.ndarray) -> "Plan":
        """With other weights, of shape (2, features)."""
        other = copy.copy(self)
        other._weigh(weights)
        return other

    def with_biases(self, biases: np.ndarray) -> "Plan":
        """With other values of the biases, for a few shortlists.

        A scan of the items would take too long to prepare, so it has none.
        """
        other, offsets = copy.copy(self), biases @ self.model.weights[NEW, self.at_biases]
        other.model = self.model._replace(biases=biases, offsets=offsets.astype(np.float32))
        other._by_offset = np.argsort(-other.model.offsets).astype(np.int32)
        other._scanned = self._none_scanned
        return other

    def _arrays(self, matrices: "_Numbering[sparse.csr_array]") -> Model:
        paths = [
            [
                -1 if path.first is None else matrices.of(path.first()),
                matrices.of(path.matrix()),
                path.power,
                path.n_middles,
                path.sharpens,
            ]
            for path in self.paths
        ]
        self._n_columns = max([self.n_items, *(matrix.shape[1] for matrix in matrices.values)])
        padded = matrices.padded(_MATRICES, sparse.csr_array((1, 1)))
        spaces = _Numbering[Space]()
        dots = [[spaces.of(term.space()), isinstance(term, Cosine)] for term in self.dots]
        unused = Space(np.empty((0, 0)), np.zeros(self.n_items), True)
        vectors = [
            _for_kernel((space.vectors, space.lengths), np.float32, np.float32)
            for space in spaces.padded(_SPACES, unused)
        ]
        width = max(LANES, *(space[0].shape[1] for space in vectors))
        filters = np.zeros((len(dots), width), np.float32)
        for row, term in zip(filters, self.dots, strict=True):
            if isinstance(term, Factors):
                row[: len(term.filter())] = term.filter()

        by_item = np.empty((self.n_items, len(self.biases)))
        for column, bias in enumerate(self.biases):
            by_item[:, column] = bias.values()
        return Model(
            matrices=tuple(
                _for_kernel((m.indptr, m.indices, m.data), np.int64, np.int32, np.float32)
                for m in padded
            ),
            paths=np.array(paths, np.int64).reshape(-1, 5),
            spaces=tuple(vectors),
            dots=np.array(dots, np.int64).reshape(-1, 2),
            filters=filters,
            biases=by_item,
            weights=np.empty((2, 0)),
            offsets=np.empty(0, np.float32),
            longest=np.array([lengths.max() for _, lengths in vectors]),
        )

    def _weigh(self, weights: np.ndarray) -> None:
        weights = np.array(weights.reshape(2, len(self.features)), float, order="C")
        offsets = (self.model.biases @ weights[NEW, self.at_biases]).astype(np.float32)
        self.model = self.model._replace(weights=weights, offsets=offsets)
        self._by_offset = np.argsort(-offsets, kind="stable").astype(np.int32)
        n_scanned = self.n_items
        if n_scanned > MAX_EXACT_ITEMS:
            n_scanned = min(round(SCANNED_SHARE * n_scanned), MAX_EXACT_ITEMS)
        self._scanned, self._none_scanned = (
            self._rounded(self._by_offset[:n]) for n in (n_scanned, 0)
        )

    def _rounded(self, items: np.ndarray) -> tuple[np.ndarray, Any]:
        """For a `Search` that scans these items: their offsets, and their vectors in 8 bits."""
        by_space = []
        for vectors, lengths in self.model.spaces:
            n_tiles = -(-len(items) // TILE) if vectors.size else 0
            rounded = np.zeros((n_tiles, vectors.shape[1], TILE), np.int8)
            by_space.append((rounded, np.zeros((n_tiles, 2, TILE), np.float32)))
            round_rows(vectors, lengths, items[: n_tiles * TILE], by_space[-1])
        return self.model.offsets[items], tuple(by_space)

    # Scoring.

    def users(self, history: History, with_own: bool = True) -> Users:
        """The kernel's view of some users. Without own features, own items must not be scored."""
        n_pairs = len(history.pairs.indices)
        profiles = np.zeros((len(self.paths) + len(self.dots), n_pairs), np.float32)
        for row, term in enumerate([*self.paths, *self.dots]):
            if not isinstance(term, Factors):
                profiles[row] = term.profile(history)
        own = np.empty((len(self.own) if with_own else 0, n_pairs))
        for row in range(len(own)):
            own[row] = history.own(self.own[row].values)
        # A space without a solver has an array that is never read, and only its type matters.
        solved = tuple(
            self.solvers[space].user_vectors(history)
            if space in self.solvers
            else self.model.filters
            for space in range(len(self.model.spaces))
        )
        return Users(history.pairs.indptr, history.pairs.indices, profiles, own, solved)

    def score(
        self,
        users: Users,
        given: Pattern | None = None,
        *,
        n_best: int = 0,
        keep: ItemFilter | None = None,
        shortlist: bool = False,
        with_features: bool = False,
    ) -> Scored:
        """Score each user's row of `given`, and their best items of those that `keep` allows."""
        n_users = len(users.indptr) - 1
        if given is None:
            given = Pattern(np.zeros(n_users + 1, np.int64), self._by_offset[:0], self.n_items)
        best = np.full((n_users, n_best), -np.inf), np.full((n_users, n_best), -1, np.int32)
        search = self._search(keep or ItemFilter(), n_users, shortlist)
        width = 1 + len(self.features) if with_features else 1
        out = np.zeros((n_users * n_best + len(given.indices), width))
        cells = _for_kernel((given.indptr, given.indices), np.int64, np.int32)
        with self.scratch() as scratch:
            score_users(self.model, users, search, scratch, best, cells, out)
        rows = out[: n_users * n_best].reshape(n_users, n_best, width)
        return Scored(best[1], rows, out[n_users * n_best :])

    def weighted_features(self, features: np.ndarray, is_own: np.ndarray) -> np.ndarray:
        """Rows of features, times their weights."""
        return features * self.model.weights[np.where(is_own, OWN, NEW)]

    def _search(self, keep: ItemFilter, n_users: int, shortlist: bool) -> Search:
        hidden = _for_kernel(_united(keep.hidden, n_users), np.int64, np.int64, np.int32)
        mask = _NO_MASK
        if keep.allowed is not None:
            (mask,) = _for_kernel([keep.mask(self.n_items)], bool)
            if len(keep.allowed) <= FEW_ITEMS:
                # They are not in order of offset, and need no shortlist.
                items = keep.allowed.astype(np.int32)
                return Search(items, False, False, mask, hidden, *self._none_scanned)
            if shortlist:
                scanned = mask[self._by_offset[: len(self._scanned[0])]]
                least = MIN_SCANNED_RATIO * len(scanned) * len(keep.allowed) / self.n_items
                shortlist = bool(np.count_nonzero(scanned) >= least)
        return Search(self._by_offset, True, shortlist, mask, hidden, *self._scanned)

    @contextmanager
    def scratch(self) -> Iterator[Scratch]:
        """Reused, since clearing new memory would cost a call the size of the catalogue.

        After an error it may be dirty, so it is then dropped.
        """
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = self._new_scratch()
        yield scratch
        self._spare.append(scratch)

    def _new_scratch(self) -> Scratch:
        size, n_paths = self._n_columns + 2, max(len(self.paths), 1)
        shape = n_paths, max([1, *(path.n_middles for path in self.paths)])
        n_vectors = len(self.dots) + 2 * len(self.model.spaces)
        return Scratch(
            slots=np.zeros(size, np.uint32),
            reached=np.zeros(size, np.uint32),
            sums=np.zeros((n_paths, size), np.float32),
            partial_scores=np.empty(size, np.float32),
            keys=np.empty(size, np.int64),
            bounds=np.zeros(MAX_EXACT_ITEMS + TILE, np.float32),
            queue_items=np.empty(size, np.uint32),
            queue_scores=np.empty(size, np.float32),
            middles=(np.empty(shape, np.int32), *np.empty((2, *shape), np.float32)),  # type: ignore[arg-type]
            ends=np.zeros(n_paths, np.int64),
            vectors=np.empty((n_vectors, self.model.filters.shape[1]), np.float32),
            features=np.empty(len(self.features)),
        )


class _Numbering(Generic[_Value]):
    """Numbers for objects that have no hash, in the order in which they are met."""

    def __init__(self) -> None:
        self.values: list[_Value] = []

    def of(self, value: _Value) -> int:
        for number, known in enumerate(self.values):
            if value is known:
                return number
        self.values.append(value)
        return len(self.values) - 1

    def padded(self, multiple: int, filler: _Value) -> list[_Value]:
        n_missing = -len(self.values) % multiple if self.values else multiple
        return self.values + [filler] * n_missing


def _for_kernel(arrays: Any, *dtypes: Any) -> Any:
    """In the one form that the kernel is compiled for. A read-only array would be another."""
    return tuple(
        array
        if array.dtype == dtype and array.flags.writeable and array.flags.c_contiguous
        else np.array(array, dtype, order="C")
        for array, dtype in zip(arrays, dtypes, strict=True)
    )


def _united(hidden: tuple[ItemSets, ...], n_users: int) -> tuple[np.ndarray, ...]:
    """The starts, stops and items of one set for each user."""
    if len(hidden) == 1:
        return hidden[0].starts, hidden[0].stops, hidden[0].indices
    pairs = np.concatenate([np.empty((2, 0), int), *(sets.pairs() for sets in hidden)], axis=1)
    users, items = pairs[:, pairs[0].argsort()]
    bounds = users.searchsorted(np.arange(n_users + 1))
    return bounds[:-1], bounds[1:], items
