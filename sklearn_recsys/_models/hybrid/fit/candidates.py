"""The lists that the weights are learned from: for each held-out user, items and their features."""

from dataclasses import dataclass

import numpy as np

from ...._data.pairs import Pattern
from ...._kernels.hybrid.arrays import Users
from ...._lists.filters import ItemFilter
from ...._solvers.blend import Candidates, reciprocal, spreads
from ...._utils.threads import Threads, spans
from ..facts import Facts
from ..history import History
from ..score.plan import Plan
from ..score.terms import ItemBias
from .holdout import Holdout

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
    # The recent users with something held out, whether or not they still have a list.
    n_users: int
    # Of each feature: within a list of new items or, for an own feature, over all own items.
    spreads: np.ndarray


def gather(
    plan: Plan,
    facts: Facts,
    holdout: Holdout,
    rng: np.random.Generator,
    threads: Threads,
) -> Gathered:
    """A first look at a few users gives the scales that the priors need to choose candidates."""
    features, n_users = plan.features, len(holdout.users)
    # Enough of each to leave N_POPULAR that a user lacks.
    orders = [
        np.argsort(-feature.term.values(), kind="stable")[: 20 * N_POPULAR]
        for feature in features
        if isinstance(feature.term, ItemBias) and feature.is_simple_rule
    ]
    drawn = rng.integers(plan.n_items, size=(n_users, N_RANDOM))
    source = _Source(facts, holdout, orders, drawn)

    priors = np.array([feature.prior for feature in features])
    # Unscaled, the biases, which are logs of counts, would drown the other features.
    rough = priors * [0.001 if isinstance(feature.term, ItemBias) else 1 for feature in features]
    pilot = source.lists(
        plan.weighted(np.array([rough, rough])), rng.permutation(n_users)[:N_PILOT]
    )
    scaled = priors * reciprocal(_spreads(*pilot))
    plan = plan.weighted(np.array([scaled, scaled]))
    if not len(holdout.test.indices):
        new, own = source.lists(plan, rng.permutation(n_users)[: 4 * N_PILOT])
        return Gathered(new[:0], own[:0], 0, _spreads(new, own))

    def of_block(part: slice) -> tuple[Candidates, Candidates, np.ndarray]:
        new, own = source.lists(plan, np.arange(part.start, part.stop))
        is_useful = new.relevant.any(axis=1) | own.relevant.any(axis=1)
        return new[is_useful], own[is_useful], len(new.allowed) * _spreads(new, own) ** 2

    blocks = threads.map(of_block, spans(n_users, 128))
    news, owns, squares = map(list, zip(*blocks, strict=True))
    n_recent = n_users if holdout.is_recent is None else int(holdout.is_recent.sum())
    scales = np.sqrt(sum(squares) / n_users)
    return Gathered(Candidates.stack(news), Candidates.stack(owns), n_recent, scales)


@dataclass(frozen=True)
class _Source:
    facts: Facts
    holdout: Holdout
    # The best items of each simple rule that is the same for all, and each user's random ones.
    orders: list[np.ndarray]
    drawn: np.ndarray

    def lists(self, plan: Plan, rows: np.ndarray) -> tuple[Candidates, Candidates]:
        """Of new items and of own ones, for these of the hold-out's users."""
        holdout, numbers = self.holdout, np.arange(len(rows))
        now = None if holdout.now is None else holdout.now[rows]
        history = History(holdout.train.take(holdout.users[rows]), self.facts, now)
        users, pairs = plan.users(history), history.pairs
        popular = [_first_new(order, pairs) for order in self.orders]
        extras = np.sort(np.hstack([*popular, self.drawn[rows]]))
        own = self._own_items(plan, users, pairs)
        # Blank the duplicates and the own items, and below, those that are among the best.
        extras[(np.diff(extras, prepend=-1) == 0) | _has(pairs, extras)] = -1
        cells = np.hstack([extras, own]).astype(np.int32)
        given = Pattern(np.arange(len(rows) + 1) * cells.shape[1], cells.ravel(), plan.n_items)
        found = plan.score(
            users,
            given,
            n_best=min(N_BEST, plan.n_items),
            keep=ItemFilter().hiding(pairs, numbers),
            shortlist=True,
            with_features=True,
        )
        extras[(extras[:, :, None] == found.best_items[:, None]).any(axis=2)] = -1

        of_given, n_extras = found.given.reshape(*cells.shape, -1), extras.shape[1]
        # Column 0 is the score, and the own features are last.
        shared = slice(1, 1 + plan.at_own.start)
        of_new = [found.best[:, :, shared], of_given[:, :n_extras, shared]]
        held = holdout.test.take(holdout.users[rows])[0]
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
            np.ones(len(rows))
            if holdout.is_recent is None
            else holdout.is_recent[rows].astype(float),
        )
        of_own = of_given[:, n_extras:, 1:].astype(np.float32)
        n_relevant = n_own_held if plan.own else np.zeros_like(n_own_held)
        weights = holdout.user_weights[rows]
        return new, Candidates(of_own, own >= 0, _has(held, own), n_relevant, weights)

    def _own_items(self, plan: Plan, users: Users, pairs: Pattern) -> np.ndarray:
        """Each user's most promising, and −1 in the places that are left."""
        longest = self.holdout.train.pattern.row_counts()[self.holdout.users].max()
        items = np.full((pairs.n_rows, min(N_OWN, longest) if plan.own else 0), -1)
        order = np.lexsort((-(plan.model.weights[0, plan.at_own] @ users.own), pairs.rows()))
        places = np.arange(len(order)) - pairs.repeat_by_row(pairs.indptr[:-1])
        kept = places < items.shape[1]
        items[pairs.rows()[kept], places[kept]] = pairs.indices[order[kept]]
        return items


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
