"""A generated log with planted tastes."""

from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.utils import Bunch, check_random_state

from sklearn_recsys._utils.params import check_flag, check_number
from sklearn_recsys._utils.typing import Seed
from sklearn_recsys.datasets._bunch import Dataset
from sklearn_recsys.datasets._catalogue import GENRES, describe_items
from sklearn_recsys.datasets._funnel import follow_funnel
from sklearn_recsys.datasets._habits import follow_sequence, repeat_earlier

_BLOCK = 250_000  # pairs drawn at once, which bounds the working memory
_ROUNDS = 12  # of redrawing the pairs that came up twice
_STRAY = 0.08  # the share of draws that ignore taste
_START = np.datetime64("2019-01-01", "s")
_SECONDS = 5 * 365 * 86_400


def make_interactions(
    n_users: int = 1000,
    n_items: int = 500,
    n_interactions: int = 30_000,
    *,
    n_tastes: int = 8,
    order: float = 0.0,
    repeats: float = 0.0,
    events: bool = False,
    random_state: Seed = 0,
) -> Bunch:
    """Generate a log of film ratings with planted tastes.

    Each item belongs to one or two tastes. Each user likes a few tastes, and a niche within
    each, and mostly picks items from there. Users' activity is log-normal and items' popularity
    follows a power law. A rating is the sum of a user's bias, an item's bias, the match of
    their tastes and noise, rounded to 1..5.

    Parameters
    ----------
    n_users, n_items : int, default=1000 and 500
        The numbers of users and items. Ids count from 1. Every user has a row if there are
        enough rows; a rare item may have none.
    n_interactions : int, default=30_000
        The exact number of rows, at most ``n_users * n_items``. Without `repeats` or
        `events`, no pair occurs twice.
    n_tastes : int, default=8
        The number of tastes; no more than `n_items` are used. The more there are, the more each
        user likes. Use 2 or 3 for a tiny catalogue, and 50 or more for a large one.
    order : float, default=0.0
        The share of each user's rows that go through their items in one sequence common to all
        users, as with the episodes of a series. The other rows are in random order.
    repeats : float, default=0.0
        The chance that a row repeats one of its user's earlier rows, with the same rating.
    events : bool, default=False
        If True, the rows are a shop's events, and `X` has a column `event` of ``"view"``,
        ``"cart"`` and ``"purchase"``. A purchase usually follows a view, and the higher the
        rating, the likelier it is. One item in five, some of the most viewed among them, is
        never bought.
    random_state : int, RandomState, Generator or None, default=0
        The seed.

    Returns
    -------
    data : Bunch
        X : DataFrame with `user`, `item`, `time` and, with `events`, `event`, in time order.
        y : ndarray of float, the ratings.
        items : DataFrame indexed by `item`, with `title`, `year`, `genres` (as ``"A|B"``),
        `description` and one 0/1 column a genre. Beyond 12 tastes, several share a genre.
        users : DataFrame indexed by `user`, with the planted `favorite_genre`.
        genres : list of the names of the 0/1 columns.

    Examples
    --------
    >>> from sklearn_recsys.datasets import make_interactions
    >>> data = make_interactions(50, 40, 600, n_tastes=3)
    >>> data.X.shape, data.genres
    ((600, 3), ['Adventure', 'Comedy', 'Crime'])
    """
    check_number("n_users", n_users, minimum=1, integer=True)
    check_number("n_items", n_items, minimum=1, integer=True)
    check_number("n_interactions", n_interactions, minimum=1, integer=True)
    check_number("n_tastes", n_tastes, minimum=1, integer=True)
    check_number("order", order, maximum=1)
    check_number("repeats", repeats, maximum=1)
    check_flag("events", events)
    n_users, n_items, n_rows = int(n_users), int(n_items), int(n_interactions)
    if n_rows > n_users * n_items:
        raise ValueError(
            f"n_interactions={n_rows} is more than the {n_users * n_items} distinct pairs of "
            f"{n_users} users and {n_items} items. Ask for fewer, or for more users or items."
        )
    if isinstance(random_state, np.random.Generator):
        rng = random_state
    else:
        rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))

    tastes = _Tastes(n_users, n_items, min(int(n_tastes), n_items), rng)
    counts = _activity(n_users, n_items, n_rows, rng)
    joined = rng.uniform(0, 0.9 * _SECONDS, n_users)
    stay = (_SECONDS - joined) * rng.uniform(0.1, 1, n_users)

    pairs, stamps = np.empty(n_rows, np.int64), np.empty(n_rows, np.int64)
    ratings = np.empty(n_rows, np.int8)
    offsets = np.r_[0, counts.cumsum()]
    cuts = np.searchsorted(offsets, np.arange(0, n_rows, _BLOCK))
    for low, high in pairwise(np.unique(np.r_[cuts, n_users])):
        rows = slice(offsets[low], offsets[high])
        pairs[rows] = _distinct_pairs(tastes, low, counts[low:high])
        user, item = np.divmod(pairs[rows], n_items)
        ratings[rows] = tastes.rate(user, item)
        seconds = (joined[user] + stay[user] * rng.random(len(user))).astype(np.int64)
        # Sorting times with the row number folded in is several times faster than an argsort.
        stamps[rows] = seconds * n_rows + np.arange(rows.start, rows.stop)
    stamps.sort()
    by_time = stamps % n_rows
    stamps //= n_rows
    user, item = np.divmod(pairs[by_time], n_items)
    del pairs
    items = describe_items(tastes.first, tastes.second, rng)
    ratings = ratings[by_time]
    if order:
        place = np.unique(tastes.arc_item, return_index=True)[1]
        source = follow_sequence(user, place[item], order, rng)
        item, ratings = item[source], ratings[source]
    if repeats:
        source = repeat_earlier(user, repeats, rng)
        item, ratings = item[source], ratings[source]
    X = {"user": user, "item": item, "time": _START + stamps}
    if events:
        source, event, delay = follow_funnel(user, item, ratings, stamps, rng)
        X = {name: column[source] for name, column in X.items()} | {"event": event}
        X["time"] += delay
        ratings = ratings[source]
    X["user"] += 1
    X["item"] += 1
    return Dataset(
        X=pd.DataFrame(X, copy=False),
        y=ratings.astype(np.float64),
        items=items,
        users=pd.DataFrame(
            {"favorite_genre": GENRES[tastes.liked[:, 0] % len(GENRES)]},
            index=pd.RangeIndex(1, n_users + 1, name="user"),
        ),
        genres=[genre for genre in GENRES if genre in items],
    )


class _Tastes:
    """Who likes what.

    A taste is a ring on which each of its items covers an arc as long as its popularity. A user
    has a home on the ring of each taste they like, and picks items near it. The homes vary
    continuously, so the log has more structure than `n_tastes` factors can hold.
    """

    def __init__(self, n_users: int, n_items: int, n_tastes: int, rng: np.random.Generator) -> None:
        self.rng, self.n_items = rng, n_items
        n_liked = int(np.clip(np.log2(n_tastes) - 1, 1, 5))
        rank = rng.permutation(n_items)
        popularity = (rank + 10 + n_items / 200) ** -1.4
        self.first = rank % n_tastes
        mixed = rng.random(n_items) < 0.15 * n_liked * (n_liked > 1)
        self.second = np.where(mixed, rng.integers(n_tastes, size=n_items), self.first)

        # The rings, cut open and laid end to end.
        item = np.r_[np.arange(n_items), np.flatnonzero(mixed)]
        taste = np.r_[self.first, self.second[mixed]]
        arc = (popularity * np.where(mixed, 0.5, 1))[item]
        order = np.lexsort((rng.random(len(item)), taste))
        self.arc_item, self.arc_end = item[order], arc[order].cumsum()
        self.length = np.bincount(taste, arc)
        self.start = self.length.cumsum() - self.length

        self.liked = rng.choice(n_tastes, (n_users, n_liked), p=self.length / self.length.sum())
        self.home = rng.random((n_users, n_liked))
        share = 1 / np.arange(1, n_liked + 1)
        self.share = share / share.sum()

        direction = rng.normal(size=(n_tastes, 8))
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        users = self.share @ direction[self.liked] + rng.normal(0, 0.25, (n_users, 8))
        items = (direction[self.first] + direction[self.second]) / 2
        items += rng.normal(0, 0.25, items.shape)
        self.user_vectors, self.item_vectors = users.astype(np.float32), items.astype(np.float32)
        self.user_bias = rng.normal(0, 0.4, n_users)
        self.item_bias = rng.normal(0, 0.4, n_items) + 0.4 * (0.5 - rank / n_items)

    def pick(self, user: np.ndarray, spread: float, stray: float) -> np.ndarray:
        """One item for each entry of `user`, with replacement."""
        rng, size = self.rng, len(user)
        slot = user * len(self.share) + rng.choice(len(self.share), size, p=self.share)
        taste = self.liked.take(slot)
        angle = self.home.take(slot) + spread * rng.standard_normal(size)
        point = self.start[taste] + self.length[taste] * (angle - np.floor(angle))
        strays = np.flatnonzero(rng.random(size) < stray)
        point[strays] = rng.uniform(0, self.arc_end[-1], len(strays))
        return self.arc_item[np.searchsorted(self.arc_end[:-1], point)]

    def rate(self, user: np.ndarray, item: np.ndarray) -> np.ndarray:
        match = np.einsum(
            "ij,ij->i", self.user_vectors.take(user, axis=0), self.item_vectors.take(item, axis=0)
        )
        noise = self.rng.normal(0, 0.5, len(user))
        score = 3 + self.user_bias[user] + self.item_bias[item] + match + noise
        return np.clip(np.rint(score), 1, 5)


def _activity(n_users: int, n_items: int, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Rows for each user: log-normal, summing to `n_rows`, and short of the whole catalogue."""
    mean = n_rows // n_users
    most = max(n_items // 2, min(n_items, mean + mean // 4 + 1))
    counts = np.full(n_users, max(mean // 5, min(mean, 1)))
    weight = rng.lognormal(0, 1, n_users)
    while left := n_rows - counts.sum():
        room = np.flatnonzero(counts < most)
        counts[room] += rng.multinomial(left, weight[room] / weight[room].sum())
        np.minimum(counts, most, out=counts)
    return counts


def _distinct_pairs(tastes: _Tastes, first_user: int, counts: np.ndarray) -> np.ndarray:
    """``counts[i]`` distinct pairs for user ``first_user + i``, as ``user * n_items + item``."""
    n_items, rng = tastes.n_items, tastes.rng
    edges = (first_user + np.arange(len(counts) + 1, dtype=np.int64)) * n_items
    pairs, missing = np.empty(0, np.int64), counts
    for attempt in range(_ROUNDS):
        user = first_user + np.repeat(np.arange(len(counts), dtype=np.int64), missing)
        # Those who have used up their niches look further afield.
        item = tastes.pick(user, 0.12 * 1.5**attempt, _STRAY / (1 + attempt))
        # The stable sort merges two sorted runs in linear time.
        pairs = np.sort(np.r_[pairs, np.sort(user * n_items + item)], kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        missing = counts - np.diff(np.searchsorted(pairs, edges))

    # Redrawing would never fill a nearly full row, so the rest are spread evenly over the user's
    # free cells. `cell` numbers only the free cells, and the last line skips the taken ones.
    user = np.repeat(np.arange(len(counts)), missing)
    free = n_items - counts + missing
    nth = np.arange(len(user), dtype=np.int64) - (missing.cumsum() - missing)[user]
    shift = rng.integers(free.clip(1))
    cell = edges[user] - np.searchsorted(pairs, edges)[user]
    cell += (nth * free[user] // missing[user] + shift[user]) % free[user]
    return np.r_[pairs, cell + np.searchsorted(pairs - np.arange(len(pairs)), cell, side="right")]
