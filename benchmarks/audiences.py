"""`recommend_users`: the buyers in a campaign's audience."""

import pandas as pd

from sklearn_recsys import WALS, HybridRecommender, MostPopular

from .harness import table
from .logs import read

METHOD = """\
Buyers in audiences of 100 users, as a mean of three periods. Each model is fitted on the rows
before a period, and a buyer is a listed user who has the item within it, for the first time. The
*best sellers* are the 100 items with most users in the period before, and the *others* are the
next 700. The simple rival, `MostPopular`, lists the most active users."""
# The length of each log's periods.
LOGS = {"online-retail": "28D", "movietweetings": "14D"}
MODELS = {
    "Hybrid": lambda: HybridRecommender(random_state=0),
    "`WALS`": lambda: WALS(random_state=0),
    "`MostPopular`": MostPopular,
}


def period(log, start, length):
    """By kind of item and by model, the buyers."""
    train = log[log["time"] < start]
    bought = log.loc[log["time"].between(start, start + length, "left"), ["user", "item"]]
    recent = train[train["time"] >= start - length].groupby("item")["user"].nunique()
    best = recent.nlargest(800).index.to_numpy()
    models = {name: make().fit(train) for name, make in MODELS.items()}
    buyers = {
        name: {
            kind: len(model.recommend_users(items, 100).merge(bought.drop_duplicates()))
            for kind, items in [("best sellers", best[:100]), ("others", best[100:])]
        }
        for name, model in models.items()
    }
    return pd.DataFrame(buyers)


def run(quick):
    rows = []
    for name in ["movietweetings"] if quick else LOGS:
        log, length = read(name)[["user", "item", "time"]], pd.Timedelta(LOGS[name])
        starts = [log["time"].max() - n * length for n in ([1] if quick else [3, 2, 1])]
        mean = sum(period(log, start, length) for start in starts) / len(starts)
        for kind, buyers in mean.iterrows():
            rows.append({"Log": f"`{name}`, {kind}", **buyers.map("{:.0f}".format)})
    return "\n\n".join([METHOD, table(rows)])
