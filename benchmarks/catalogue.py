"""Calls on a large catalogue, and a fit with one-hot item features."""

import copy
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_recsys import WALS

from .harness import table, take_turns

CALLS = """\
`WALS` at k = 64 on {rows:,} generated rows of {users:,} users and {items:,} items, with skewed
popularity. The unit is one bare product of `item_factors_` with a vector, as NumPy computes it:
{unit:.1f} ms. Figures are medians of {turns} turns, each with another user or item. One user's
list skips the items whose vectors are too short to make it; with equal lengths it would read
them all, as `similar_items` does."""
FEATURES = """\
With four one-hot columns of {levels:,} levels in all as `item_features`, a `WALS` fit of
{rows:,} generated rows and {items:,} items takes {featured:.1f} s, **{ratio:.1f}×** the
{plain:.1f} s without them."""


def skewed_log(n_users, n_items, n_rows):
    """Every item has a row, and the low ones many more. Ids say nothing of popularity."""
    rng = np.random.default_rng(0)
    items = np.append(np.arange(n_items), n_items * rng.random(n_rows - n_items) ** 4).astype(int)
    users = rng.integers(n_users, size=n_rows)
    return pd.DataFrame({"user": users, "item": rng.permutation(n_items)[items]})


def calls(n_users, n_items, n_rows, turns):
    model = WALS(max_iter=5, random_state=0).fit(skewed_log(n_users, n_items, n_rows))
    rng = np.random.default_rng(0)
    # Drawn beforehand, so that only the calls are timed.
    user, item, twenty = (
        iter(rng.choice(ids, (3 * turns + 3, *shape))).__next__
        for ids, shape in [(model.user_ids_, ()), (model.item_ids_, ()), (model.item_ids_, (20,))]
    )
    sides = {
        "unit": lambda: model.item_factors_ @ model.user_factors_[0],
        "One user's list": lambda: model.recommend(user()),
        "A list among 20 items": lambda: model.recommend(user(), items=twenty()),
        "`similar_items`": lambda: model.similar_items(item()),
        "`partial_fit` of one row": lambda: copy.copy(model).partial_fit([(user(), item())]),
    }
    take_turns(sides, 1)
    seconds, _ = take_turns(sides, turns)
    unit = seconds.pop("unit")
    rows = [
        {"Call": name, "ms": f"{1000 * value:.1f}", "Units": f"**{value / unit:.2f}**"}
        for name, value in seconds.items()
    ]
    sizes = {"rows": n_rows, "users": n_users, "items": n_items}
    return [CALLS.format(**sizes, unit=1000 * unit, turns=turns), table(rows)]


def one_hot(n_users, n_items, n_rows, turns):
    X, rng = skewed_log(n_users, n_items, n_rows), np.random.default_rng(0)
    features = sparse.hstack(
        [
            sparse.eye_array(size, format="csr")[(size * rng.random(n_items) ** 3).astype(int)]
            for size in (2, 32, 300, 2383)
        ],
        "csr",
    )
    models = {
        "plain": WALS(random_state=0),
        "featured": WALS(random_state=0, item_features=features, item_ids=np.arange(n_items)),
    }
    seconds, _ = take_turns({name: partial(model.fit, X) for name, model in models.items()}, turns)
    ratio, levels = seconds["featured"] / seconds["plain"], features.shape[1]
    return [FEATURES.format(levels=levels, rows=n_rows, items=n_items, ratio=ratio, **seconds)]


def run(quick):
    if quick:
        return "\n\n".join(calls(100, 300, 2000, 1) + one_hot(100, 300, 2000, 1))
    return "\n\n".join(
        calls(200_000, 585_000, 5_000_000, 21) + one_hot(20_000, 92_000, 1_400_000, 5)
    )
