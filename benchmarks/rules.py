"""What a shop's rules and reasons add to the time of its lists, and what is bought together."""

from functools import partial

import numpy as np
import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, ItemKNN, Rules
from sklearn_recsys.datasets import make_interactions

from .harness import table, take_turns
from .logs import read

METHOD = """\
Top 10 from `WALS` at k = 64 with {items:,} items, fitted on a generated log, from raw ids to the
finished frame; the median of {repeats} runs. Candidates are a frame in random order, of items drawn
evenly from the catalogue. The groups follow the planted tastes, so a user's best items crowd into
a few of them. The five departments are unions of the 12 genres, and every list must draw on each.
Shelves cut each genre into 100 by Zipf's law. The hard case is one group of the most popular nine
tenths of the items, with the rest uncapped, so that most of a list must come from the tail."""
ALL_RULES = """\
The same log under one `Rules`, as a ratio to plain lists, which have none. It allows {allowed:,}
items, drawn at random. A list has at most 3 of a genre and 1 of a shelf, and at least 1 of a random
twentieth of the items. Every item has a boost: a narrow one is drawn evenly from 0.5 to 1.5, and a
wide one is log-normal with σ = 0.3."""
REASONS = """\
`explain_lists` on the top 10 of up to {users:,} users of real logs, with each model's defaults."""
TOGETHER = """\
"Bought together" on `online-retail`: `ItemKNN` with baskets as users, fitted on the first four
fifths of the baskets by time, or on every tenth of those, as for a small shop. Each item of a later
basket that has several is a visit to that item's page. It is a *hit* if one of the page's 5
neighbours is in the basket too, and a page without neighbours is a miss. *Precision* is the share
of the neighbours shown that are in the basket. An item is *served* if it has any neighbour."""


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


def shelves_of(genres, rng):
    zipf = 1 / np.arange(1, 101)
    shelves = 100 * pd.factorize(genres)[0] + rng.choice(100, len(genres), p=zipf / zipf.sum())
    return pd.Series(shelves, genres.index)


def one_rule(model, X, genres, repeats):
    rng, users, n_items = np.random.default_rng(0), model.user_ids_, len(genres)
    offered = rng.permutation(users.repeat(50))
    candidates = pd.DataFrame({"user": offered, "item": rng.choice(model.item_ids_, len(offered))})
    shelves, hits = shelves_of(genres, rng), X["item"].value_counts()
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


def all_rules(models, genres, repeats):
    """`models` maps each model to the users to make lists for."""
    rng, items = np.random.default_rng(0), genres.index
    shared = {
        "items": rng.choice(items, len(items) // 5, replace=False),
        "caps": [(genres, 3), (shelves_of(genres, rng), 1)],
        "quotas": [(rng.choice(items, len(items) // 20, replace=False), 1)],
    }
    boosts = {
        "No boosts": None,
        "Narrow boosts": pd.Series(rng.uniform(0.5, 1.5, len(items)), items),
        "Wide boosts": pd.Series(rng.lognormal(0, 0.3, len(items)), items),
    }
    rules = {name: Rules(**shared, boost=boost) for name, boost in boosts.items()} | {"plain": None}

    def lists(model, askers, rules):
        for asker in askers:
            model.recommend(asker, rules=rules)

    rows = []
    for model, users in models.items():
        for each in rules.values():
            lists(model, [users[0], users[:40]], each)
        singles = users[:: len(users) // 200 + 1].tolist()
        for name, askers in {"one a call": singles, f"{len(users):,} in a call": [users]}.items():
            sides = {side: partial(lists, model, askers, each) for side, each in rules.items()}
            seconds, _ = take_turns(sides, repeats)
            row = {"Model": f"`{type(model).__name__}`", "Users": name}
            row["Plain, ms a call"] = f"{1000 * seconds['plain'] / len(askers):,.1f}"
            rows.append(row | {side: f"{seconds[side] / seconds['plain']:.2f}" for side in boosts})
    return "\n\n".join([ALL_RULES.format(allowed=len(shared["items"])), table(rows)])


def reasons(names, n_users, repeats):
    rows = []
    for name in names:
        X, row = read(name).filter(["user", "item", "time"]), {"Log": f"`{name}`"}
        for model in [WALS(random_state=0), ItemKNN(), HybridRecommender(random_state=0)]:
            users = model.fit(X).user_ids_
            make = partial(model.recommend, users[:: -(-len(users) // n_users)])
            model.explain_lists(model.recommend(users[:40]))
            sides = {"lists": make, "reasons": partial(model.explain_lists, make())}
            seconds, _ = take_turns(sides, repeats)
            ratio = seconds["reasons"] / seconds["lists"]
            row[f"`{type(model).__name__}`"] = f"{seconds['reasons']:.2f} s, {ratio:.1f}× the lists"
        rows.append(row)
    return "\n\n".join([REASONS.format(users=n_users), table(rows)])


def bought_together(min_counts):
    log = read("online-retail").sort_values("time", kind="stable")
    log = log.assign(user=pd.factorize(log["basket"])[0])[["user", "item"]].drop_duplicates()
    is_late = log["user"] >= 0.8 * log["user"].nunique()
    test = log[is_late & log.duplicated("user", keep=False)]
    rows = []
    for train in [log[~is_late], log[~is_late & (log["user"] % 10 == 0)]]:
        for min_count in min_counts:
            model = ItemKNN(min_count=min_count).fit(train)
            pages = model.similar_items(None, 5, counts=True)
            shown = test.merge(pages, on="item")
            hits = shown.merge(test.rename(columns={"item": "neighbor"}), on=["user", "neighbor"])
            rows.append(
                {
                    "Baskets": f"{len(model.user_ids_):,}",
                    "`min_count`": min_count,
                    "Hit rate": f"{len(hits.drop_duplicates(['user', 'item'])) / len(test):.3f}",
                    "Precision": f"{len(hits) / len(shown):.3f}",
                    "Items served": f"{pages['item'].nunique() / len(model.item_ids_):.0%}",
                    "Neighbours from one basket": f"{(pages['count'] == 1).mean():.0%}",
                }
            )
    return "\n\n".join([TOGETHER, table(rows)])


def run(quick):
    n_users, n_items, repeats = (300, 1000, 1) if quick else (100_000, 500_000, 3)
    model, X, genres = large_shop(n_users, n_items, 30 * n_users)
    hybrid = HybridRecommender(random_state=0).fit(X)
    logs = ["lastfm-order"] if quick else ["online-retail", "ml-1m-order", "beauty", "gowalla"]
    parts = [
        one_rule(model, X, genres, repeats),
        all_rules({model: model.user_ids_[::5], hybrid: model.user_ids_[::50]}, genres, repeats),
        reasons(logs, 100 if quick else 10_000, repeats),
        bought_together([3] if quick else [1, 2, 3, 5, 10]),
    ]
    return "\n\n".join(parts)
