"""What a shop's rules add to the time of its lists."""

from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys import WALS
from sklearn_recsys.datasets import make_interactions

from .harness import table, take_turns

METHOD = """\
Top 10 from `WALS` at k = 64 with {items:,} items, fitted on a generated log, from raw ids to the
finished frame; the median of {repeats} runs. Candidates are a frame in random order, of items drawn
evenly from the catalogue. The groups follow the planted tastes, so a user's best items crowd into
a few of them. The five departments are unions of the 12 genres, and every list must draw on each.
Shelves cut each genre into 100 by Zipf's law. The hard case is one group of the most popular nine
tenths of the items, with the rest uncapped, so that most of a list must come from the tail."""


def large_shop(n_users, n_items, n_rows):
    """A generated log in which every item has a row, and a model of it."""
    data = make_interactions(n_users, n_items, n_rows, n_tastes=50)
    X = data.X[["user", "item"]]
    # An item that nobody has picked goes to a user of another of its genre.
    genres = data["items"]["genres"].str.partition("|")[0]
    lonely, rng = genres.drop(X["item"].unique()), np.random.default_rng(0)
    fans = X.groupby(genres.loc[X["item"]].to_numpy())["user"]
    extra = [
        pd.DataFrame({"user": rng.choice(fans.get_group(genre), len(items)), "item": items})
        for genre, items in lonely.groupby(lonely).groups.items()
    ]
    X = pd.concat([X, *extra])
    return WALS(k=64, max_iter=4, random_state=0).fit(X), X, genres


def run(quick):
    n_users, n_items, repeats = (300, 1000, 1) if quick else (100_000, 500_000, 3)
    model, X, genres = large_shop(n_users, n_items, 30 * n_users)
    rng, users = np.random.default_rng(0), model.user_ids_
    offered = rng.permutation(users.repeat(50))
    candidates = pd.DataFrame({"user": offered, "item": rng.choice(model.item_ids_, len(offered))})
    zipf = 1 / np.arange(1, 101)
    shelves = 100 * pd.factorize(genres)[0] + rng.choice(100, n_items, p=zipf / zipf.sum())
    shelves, hits = pd.Series(shelves, genres.index), X["item"].value_counts()
    departments = pd.Series(
        np.searchsorted([5, 8, 10, 11], pd.factorize(genres)[0], "right"), genres.index
    )
    groups = {
        "departments": departments,
        "genres": genres,
        "shelves": shelves,
        "the popular items": pd.Series(0, hits.index[: n_items * 9 // 10]),
    }

    some = users[::5]
    plain = partial(model.recommend, some)
    calls = {"Plain lists": plain}
    calls |= {
        f"2 a group, {k}": partial(plain, groups=v, max_per_group=2) for k, v in groups.items()
    }
    calls["50 candidates each"] = partial(model.recommend, candidates=candidates)
    for call in calls.values():
        call.func(users[:40], **call.keywords)
    seconds, lists = take_turns(calls, repeats)
    rows = []
    for name, frame in lists.items():
        served = frame["user"].nunique()
        ratio = seconds[name] / served / (seconds["Plain lists"] / len(some))
        kept = len(frame.merge(lists["Plain lists"], on=["user", "item"])) / (10 * len(some))
        of_item = calls[name].keywords.get("groups")
        largest = "" if of_item is None else f"{of_item.value_counts().max() / n_items:.0%}"
        rows.append(
            {
                "Rule": name,
                "Largest group": largest,
                "Users": f"{served:,}",
                "Seconds": f"{seconds[name]:.2f}",
                "Time a user, to plain": f"{ratio:.2f}",
                "Plain items kept": f"{kept:.0%}" if largest else "",
            }
        )
    return "\n\n".join([METHOD.format(items=n_items, repeats=repeats), table(rows)])
