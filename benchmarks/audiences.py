"""`recommend_users`: the buyers in a campaign's audience, and the time that one takes."""

import statistics

import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, MostPopular

from .harness import seconds_for_each, table
from .logs import read

METHOD = """\
Buyers in audiences of 100 users, as a mean of three periods. Each model is fitted on the rows
before a period, and a buyer is a listed user who has the item within it, for the first time. The
*best sellers* are the 100 items with most users in the period before, and the *others* are the
next 700. `MostPopular` lists the most active users. The times are for one item in the last period:
the first call after a fit or an update, and a later one. **The hybrid's features were chosen on
these logs.**"""
# The periods' length, and the end of the last.
LOGS = {
    "online-retail": ("28D", None),
    "movietweetings": ("14D", None),
    "globo": ("1D", "2017-10-13"),
}
MODELS = {
    "Hybrid": lambda: HybridRecommender(random_state=0),
    "`WALS`": lambda: WALS(random_state=0),
    "`MostPopular`": MostPopular,
}


def period(log, start, length):
    """By kind of item and by model, the buyers. Then the seconds of the hybrid's first calls."""
    train = log[log["time"] < start]
    bought = log.loc[log["time"].between(start, start + length, "left"), ["user", "item"]]
    recent = train[train["time"] >= start - length].groupby("item")["user"].nunique()
    best = recent.nlargest(800).index.to_numpy()
    models = {name: make().fit(train) for name, make in MODELS.items()}
    seconds = seconds_for_each(lambda item: models["Hybrid"].recommend_users(item, 100), best[:8])
    buyers = {
        name: {
            kind: len(model.recommend_users(items, 100).merge(bought.drop_duplicates()))
            for kind, items in [("best sellers", best[:100]), ("others", best[100:])]
        }
        for name, model in models.items()
    }
    return pd.DataFrame(buyers), seconds


def run(quick):
    rows = []
    for name in ["movietweetings"] if quick else LOGS:
        log, length = read(name)[["user", "item", "time"]], pd.Timedelta(LOGS[name][0])
        end = pd.Timestamp(LOGS[name][1] or log["time"].max())
        found = [period(log, end - n * length, length) for n in ([1] if quick else [3, 2, 1])]
        first, *later = found[-1][1]
        times = {"First, s": f"{first:.2f}", "Later, s": f"{statistics.median(later):.3f}"}
        for kind, means in (sum(buyers for buyers, _ in found) / len(found)).iterrows():
            rows.append({"Log": f"`{name}`, {kind}", **means.map("{:.0f}".format), **times})
    return "\n\n".join([METHOD, table(rows)])
