"""The lists that the weights are learned from: for each held-out user, items and their features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from ...._data.pairs import Pattern
from ...._kernels.hybrid.arrays import NEW, Users
from ...._solvers.blend import Candidates, reciprocal, spreads
from ...._utils.threads import Threads
from ..history import History
from ..score.plan import Plan
from ..score.terms import ItemBias
from .holdout import Holdout
from .stocks import Stock

# A user's new items: their best under the priors, the best by each simple rule that is the same for
# all users, and some at random. Then the most of their own items.
N_BEST, N_POPULAR, N_RANDOM, N_OWN = 150, 10, 20, 100
# The users on whom the features' scales are first measured.
N_PILOT = 128


@dataclass(frozen=True)
class Gathered:
    """Two lists for each user. A user who has no held-out item in either is left out."""

    # New items have no own features.
    new: Candidates
    own: Candidates
    # The sum of the weights of all the hold-out's lists, also of those that are left out.
    total_weight: float
    # Two sums over the lists, of the items that had no row when a list was made: how many were
    # right, and how many there were.
    n_rowless: np.ndarray
    # Of each feature: within a list of new items or, for an own feature, over all own items.
    spreads: np.ndarray


def gather(
    plan: Plan,
    stocks: Iterator[Stock],
    holdout: Holdout,
    rng: np.random.Generator,
    threads: Threads,
) -> Gathered:
    """A first look at a few lists gives the scales that the priors need to choose candidates."""
    features, n_lists = plan.features, holdout.test.n_rows
    maker = _ListMaker(holdout, rng.integers(plan.n_items, size=(n_lists, N_RANDOM)))
    priors = np.array([feature.prior for feature in features])
    # Unscaled, the biases, which are logs of counts, would drown the other features.
    rough = priors * [0.001 if isinstance(feature.term, ItemBias) else 1 for feature in features]
    first = next(stocks)
    pilot = maker.lists(
        plan.weighted(np.array([rough, rough])), first, rng.permutation(n_lists)[:N_PILOT]
    )
    scaled = priors * reciprocal(_spreads(*pilot))
    plan = plan.weighted(np.array([scaled, scaled]))
    if not len(holdout.test.indices):
        new, own = maker.lists(plan, first, rng.permutation(n_lists)[: 4 * N_PILOT])
        return Gathered(new[:0], own[:0], 0, np.zeros(2), _spreads(new, own))

    def of_stock(stock: Stock) -> tuple[Candidates, Candidates, np.ndarray, np.ndarray]:
        rows = np.arange(n_lists)[stock.lists]
        new, own = maker.lists(plan, stock, rows)
        is_rowless = ~stock.known
        n_rowless = [
            is_rowless[holdout.test.take(rows)[0].indices].sum(),
            len(rows) * is_rowless.sum(),
        ]
        is_useful = new.relevant.any(axis=1) | own.relevant.any(axis=1)
        return (
            new[is_useful],
            own[is_useful],
            len(new.allowed) * _spreads(new, own) ** 2,
            np.array(n_rowless),
        )

    blocks, stocks = [], chain([first], stocks)
    # A few at a time, since each may hold arrays as long as the catalogue.
    while some := list(islice(stocks, 4 * threads.count)):
        blocks += threads.map(of_stock, some)
    news, owns, squares, n_rowless = map(list, zip(*blocks, strict=True))
    scales, total_weight = np.sqrt(sum(squares) / n_lists), float(holdout.new_weights.sum())
    return Gathered(
        Candidates.stack(news),
        Candidates.stack(owns),
        total_weight,
        np.sum(n_rowless, axis=0),
        scales,
    )


@dataclass(frozen=True)
class _ListMaker:
    holdout: Holdout
    # Each list's random items.
    drawn: np.ndarray

    def lists(self, plan: Plan, stock: Stock, rows: np.ndarray) -> tuple[Candidates, Candidates]:
        """Of new items and of own ones, for these of the hold-out's lists."""
        holdout, numbers, drawn = self.holdout, np.arange(len(rows)), self.drawn[rows]
        history = History(holdout.histories.take(rows), stock.facts)
        pairs, keep = history.pairs, stock.keep
        if stock.biases is not None:
            plan = plan.with_biases(stock.biases)
        users = plan.users(history)
        popular = [
            _first_new(_best(values, 20 * N_POPULAR), pairs)
            for values, bias in zip(plan.model.biases.T, plan.biases, strict=True)
            if bias.is_simple_rule
        ]
        extras = np.hstack([*popular, drawn])
        extras = np.sort(np.where(stock.known[extras], extras, -1))
        own = self._own_items(plan, users, pairs)
        # Blank the duplicates and the own items, and below, those that are among the best.
        extras[(np.diff(extras, prepend=-1) == 0) | _has(pairs, extras)] = -1
        cells = np.hstack([extras, own]).astype(np.int32)
        given = Pattern(np.arange(len(rows) + 1) * cells.shape[1], cells.ravel(), plan.n_items)
        found = plan.score(
            users,
            given,
            n_best=min(N_BEST, plan.n_items),
            keep=keep.hiding(pairs, numbers),
            shortlist=True,
            with_features=True,
        )
        extras[(extras[:, :, None] == found.best_items[:, None]).any(axis=2)] = -1
        of_given, n_extras = found.given.reshape(*cells.shape, -1), extras.shape[1]
        # Column 0 is the score, and the own features are last.
        shared = slice(1, 1 + plan.at_own.start)
        of_new = [found.best[:, :, shared], of_given[:, :n_extras, shared]]
        held = holdout.test.take(rows)[0]
        n_own_held = held.row_sums(pairs.find(held.rows(), held.indices) >= 0).astype(int)
        new_items = np.hstack([found.best_items, extras])
        # In order of id, so that ties fall as they do in a list.
        by_id = numbers[:, None], new_items.argsort(kind="stable")
        new_items = new_items[by_id]
        new = Candidates(
            np.concatenate(of_new, axis=1, dtype=np.float32)[by_id],
            new_items >= 0,
            _has(held, new_items),
            held.row_counts() - n_own_held,
            holdout.new_weights[rows],
        )
        of_own = of_given[:, n_extras:, 1:].astype(np.float32)
        n_relevant = n_own_held if plan.own else np.zeros_like(n_own_held)
        return new, Candidates(
            of_own, own >= 0, _has(held, own), n_relevant, holdout.own_weights[rows]
        )

    def _own_items(self, plan: Plan, users: Users, pairs: Pattern) -> np.ndarray:
        """Each user's most promising, and −1 in the places that are left."""
        longest = self.holdout.histories.pattern.row_counts().max()
        items = np.full((pairs.n_rows, min(N_OWN, longest) if plan.own else 0), -1)
        order = np.lexsort((-(plan.model.weights[NEW, plan.at_own] @ users.own), pairs.rows()))
        places = np.arange(len(order)) - pairs.repeat_by_row(pairs.indptr[:-1])
        kept = places < items.shape[1]
        items[pairs.rows()[kept], places[kept]] = pairs.indices[order[kept]]
        return items


def _best(values: np.ndarray, n: int) -> np.ndarray:
    """The places of the n largest, in order. Of equal ones, the first come first."""
    least = np.partition(values, -n)[-n] if len(values) > n else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:n]]


def _first_new(order: np.ndarray, pairs: Pattern) -> np.ndarray:
    """For each user, the first N_POPULAR of these items that are not their own."""
    is_own = _has(pairs, np.tile(order, (pairs.n_rows, 1)))
    return order[is_own.argsort(kind="stable")[:, :N_POPULAR]]


def _has(pattern: Pattern, items: np.ndarray) -> np.ndarray:
    """Whether each items[row, j] is in that row of the pattern."""
    rows = np.repeat(np.arange(len(items)), items.shape[1])
    return (pattern.find(rows, items.ravel()) >= 0).reshape(items.shape)


def _spreads(new: Candidates, own: Candidates) -> np.ndarray:
    of_own = own.features[own.allowed][None, :, new.features.shape[2] :]
    everywhere = np.ones(of_own.shape[:2], bool)
    return np.concatenate([spreads(new.features, new.allowed), spreads(of_own, everywhere)])
