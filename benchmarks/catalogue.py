"""A catalogue of 300,000 items: what text costs, what the shortlist loses, and an index."""

import copy
from functools import partial

import faiss
import numpy as np

from sklearn_recsys import WALS, HybridRecommender
from sklearn_recsys.datasets import make_interactions

from .harness import figure, seconds_of, table, typical_seconds
from .logs import read

HYBRID = """\
The hybrid on two threads. The wide log is
`make_interactions(60_000, 1_000_000, 1_500_000, n_tastes=100, order=0.5)`, and its text is each
item's description. The last columns are the shares of the top 10 of `exact=True` that the shortlist
keeps, for {n:,} random users: in plain lists, from each user's last row alone, and with a random
fifth of the items allowed."""
INDEX = """\
`WALS` on the wide log, beside faiss's `IVF{cells},Flat` on `export_vectors()`, with seen items
allowed. Recall is the share of the exact top 10 that is found. `recommend` goes from raw ids to a
frame, and faiss from vectors to positions. The exact search gains from skewed popularity, so real
catalogues may differ."""


def hybrid(X, n_users, features=None):
    rng, model = np.random.default_rng(0), HybridRecommender(item_features=features, random_state=0)
    seconds, _ = seconds_of(partial(model.fit, X))
    exact = copy.copy(model).set_params(exact=True)
    users = rng.permutation(model.user_ids_)[:n_users]
    last_rows = X[X["user"].isin(users)].groupby("user").tail(1)
    fifth = model.item_ids_[rng.random(len(model.item_ids_)) < 0.2]
    each = typical_seconds(lambda: [model.recommend(user) for user in users[:100]]) / 100
    row = {"Items": f"{len(model.item_ids_):,}", "Fit (s)": figure(seconds)}
    row["One list (ms)"] = figure(1000 * each)
    asks = {
        "Plain": lambda source: source.recommend(users),
        "One row": lambda source: source.recommend_from(last_rows),
        "Filtered": lambda source: source.recommend(users, items=fifth),
    }
    for name, ask in asks.items():
        found, best = (ask(source)[["user", "item"]] for source in (model, exact))
        row[name] = f"{len(found.merge(best)) / len(best):.1%}"
    return row


def index_of(X, n_users):
    model = WALS(random_state=0).fit(X)
    users, items = model.export_vectors()
    cells = int(len(items) ** 0.5) // 3
    index = faiss.index_factory(items.shape[1], f"IVF{cells},Flat", faiss.METRIC_INNER_PRODUCT)
    index.train(items)
    index.add(items)

    def exact(rows):
        return model.recommend(model.user_ids_[rows], exclude_seen=False)

    def approximate(nprobe, rows):
        return index.search(users[rows], 10, params=faiss.SearchParametersIVF(nprobe=nprobe))[1]

    rows = np.random.default_rng(0).choice(len(users), n_users, replace=False)
    truth = np.searchsorted(model.item_ids_, exact(rows)["item"]).reshape(n_users, 10)

    def line(name, search, found):
        batch = typical_seconds(partial(search, rows)) / n_users
        single = typical_seconds(lambda: [search(row) for row in rows[:100, None]]) / 100
        return {
            "Search": name,
            "Recall": f"{(truth[:, :, None] == found[:, None]).any(axis=2).mean():.3f}",
            "In bulk (ms a user)": figure(1000 * batch),
            "One user (ms)": figure(1000 * single),
        }

    lines = [line("`recommend`", exact, truth)] + [
        line(f"faiss, `nprobe={n}`", partial(approximate, n), approximate(n, rows)) for n in (8, 32)
    ]
    return [INDEX.format(cells=cells), table(lines)]


def generated(*shape):
    """A log, and the texts of its items."""
    data = make_interactions(*shape, n_tastes=100, order=0.5)
    return data.X, data["items"].loc[data.X["item"].unique(), ["description"]]


def run(quick):
    (X, texts), n_users = generated(300, 2000, 6000), 100
    if not quick:
        # Loads the kernels, for the length that k="auto" chooses.
        HybridRecommender(k=128, item_features=texts).fit(X)
        (X, texts), n_users = generated(60_000, 1_000_000, 1_500_000), 500
    cases = {"Wide": (X, n_users), "Wide, with text": (X, n_users, texts)}
    if not quick:
        cases["Gowalla"] = read("gowalla")[["user", "item"]], n_users
    rows = [{"Log": name} | hybrid(*case) for name, case in cases.items()]
    return "\n\n".join([HYBRID.format(n=n_users), table(rows), *index_of(X, n_users)])
