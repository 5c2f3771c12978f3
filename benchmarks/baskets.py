"""`complete_basket`, beside `ItemKNN` with baskets as users."""

import pandas as pd

from sklearn_recsys import HybridRecommender, ItemKNN

from .harness import table, typical_seconds
from .logs import read

METHOD = """\
Hit rate at 10. The models are fitted on the first four fifths of Online Retail's baskets, and on
all but each customer's last basket of Ta-Feng. One random item is hidden from each later basket of
a known customer, and the others are given. An unknown customer has the same basket under a new id.
The simple rival is `ItemKNN` with baskets as its users. The last column is the time of one
`complete_basket`, as a ratio to one `recommend`."""
TOGETHER = """\
"Bought together" is that `ItemKNN`'s `similar_items` on Online Retail. An item of a later basket is
a hit if one of its 5 neighbours is in the basket too. The five best sellers have a hit rate of
{:.3f}."""


def online_retail():
    log = read("online-retail")
    starts = log.groupby("basket")["time"].min().sort_values()
    return log, log["time"] < starts.iloc[int(0.8 * len(starts))]


def tafeng():
    log = read("tafeng")
    return log.assign(basket=log.groupby(["user", "time"]).ngroup()), log["split"] == "train"


def split(log, is_train):
    """The rows to fit on, the open baskets, and their hidden items."""
    later = log[~is_train & log["user"].isin(log.loc[is_train, "user"])]
    later = later.drop_duplicates(["basket", "item"]).sample(frac=1, random_state=0)
    later = later[later.duplicated("basket", keep=False)]
    # A call takes one basket of each customer, so each basket has the number of its call.
    firsts = later.drop_duplicates("basket")
    calls = firsts.groupby("user").cumcount().set_axis(firsts["basket"])
    later = later.assign(call=later["basket"].map(calls))
    return log[is_train], later[later.duplicated("basket")], later[~later.duplicated("basket")]


def hit_rate(complete, baskets, hidden):
    lists = pd.concat(
        complete(rows[["user", "item"]]).assign(call=call) for call, rows in baskets.groupby("call")
    )
    return len(hidden.merge(lists, on=["call", "user", "item"])) / len(hidden)


def as_unknown(complete):
    """The logs' own ids are not negative."""
    return lambda X: complete(X.assign(user=-1 - X["user"])).eval("user = -1 - user")


def measure(train, baskets, hidden):
    model = HybridRecommender(random_state=0).fit(train[["user", "item", "time"]])
    knn = ItemKNN().fit(train[["basket", "item"]].rename(columns={"basket": "user"}))
    calls = {
        "`complete_basket`": model.complete_basket,
        "Unknown customer": as_unknown(model.complete_basket),
        "`ItemKNN`": knn.recommend_from,
    }
    row = {name: f"{hit_rate(call, baskets, hidden):.3f}" for name, call in calls.items()}
    some = [rows[["user", "item"]] for _, rows in baskets.groupby("basket")][:50]
    one_basket = typical_seconds(lambda: [model.complete_basket(X) for X in some])
    one_list = typical_seconds(lambda: [model.recommend(X["user"].iloc[0]) for X in some])
    return row | {"Time": f"{one_basket / one_list:.1f}×"}


def bought_together(log, is_train, min_counts):
    log = log[["basket", "item"]].rename(columns={"basket": "user"}).drop_duplicates()
    is_train = is_train[log.index]
    train, test = log[is_train], log[~is_train & log.duplicated("user", keep=False)]

    def hits(shown):
        found = shown.merge(test.rename(columns={"item": "neighbor"}), on=["user", "neighbor"])
        return len(found.query("item != neighbor").drop_duplicates(["user", "item"])) / len(test)

    rows = []
    for min_count in min_counts:
        pages = ItemKNN(min_count=min_count).fit(train).similar_items(None, 5)
        served = pages["item"].nunique() / train["item"].nunique()
        rows.append(
            {"`min_count`": min_count, "Hit rate": f"{hits(test.merge(pages, on='item')):.3f}"}
            | {"Items with a neighbour": f"{served:.0%}"}
        )
    best = pd.DataFrame({"neighbor": train["item"].value_counts().index[:5]})
    return [TOGETHER.format(hits(test.merge(best, how="cross"))), table(rows)]


def run(quick):
    rows, logs = [], {"Online Retail": online_retail(), "Ta-Feng": tafeng()}
    for name, (log, is_train) in logs.items():
        kept = log["user"] % (20 if quick else 1) == 0
        rows.append({"Log": name} | measure(*split(log[kept], is_train[kept])))
    together = bought_together(*logs["Online Retail"], [3] if quick else [1, 2, 3, 10])
    return "\n\n".join([METHOD, table(rows), *together])
