"""`complete_basket`, beside `ItemKNN` with baskets as users."""

import statistics
import time

import pandas as pd

from sklearn_recsys import HybridRecommender, ItemKNN

from .harness import seconds_for_each, table
from .logs import read

METHOD = """\
Hit rate at 10. The models are fitted on the first four fifths of the baskets of `online-retail` by
time, and on all but each customer's last basket of `tafeng`. One random item is hidden from each
later basket of a known customer that has several, and the others are given. An *unknown customer*
has the same basket under a new id. `ItemKNN` has baskets as its users, so it knows no customer.
`recommend_from` has `with_history=True`, `exclude_seen=False`, and the basket excluded. The first
call after a fit, an update or `load` learns from the baskets. **The features were chosen on these
two logs.**"""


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
    some = [rows[["user", "item"]] for _, rows in baskets.groupby("basket")][:200]
    start = time.perf_counter()
    model.complete_basket(some[0])
    first = time.perf_counter() - start

    def visit(X):
        return model.recommend_from(X, with_history=True, exclude_seen=False, exclude_pairs=X)

    def milliseconds(call):
        return f"{1000 * statistics.median(seconds_for_each(call, some)):.1f}"

    calls = {
        "`complete_basket`": model.complete_basket,
        "The same, for an unknown customer": as_unknown(model.complete_basket),
        "`ItemKNN` on baskets": knn.recommend_from,
        "The hybrid's `recommend_from`": visit,
    }
    return {name: f"{hit_rate(call, baskets, hidden):.3f}" for name, call in calls.items()} | {
        "The first `complete_basket`, s": f"{first:.1f}",
        "One `complete_basket`, ms": milliseconds(model.complete_basket),
        "One `recommend_from`, ms": milliseconds(
            lambda X: model.recommend_from(X, with_history=True)
        ),
        "One `recommend`, ms": milliseconds(lambda X: model.recommend(X["user"].iloc[0])),
    }


def run(quick):
    columns = {}
    for name, (log, is_train) in {"Online Retail": online_retail(), "Ta-Feng": tafeng()}.items():
        kept = log["user"] % (20 if quick else 1) == 0
        columns[name] = measure(*split(log[kept], is_train[kept]))
    rows = pd.DataFrame(columns).rename_axis("").reset_index().to_dict("records")
    return "\n\n".join([METHOD, table(rows)])
