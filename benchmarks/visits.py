"""Lists for new visitors, many of whose items the model has never met."""

import pandas as pd

from sklearn_recsys import HybridRecommender

from .harness import table
from .logs import read
from .replay import ndcg_by_user

METHOD = """\
NDCG@10 on `trivago`. The model is fitted on the first 80% of the users, with click-outs as the
target. Each of the {n_visits:,} others who has a row before their last click-out gives those
rows to `recommend_from(exclude_seen=False)`, and the item of that click-out is the right one. The
model has never met {unmet:.0%} of the right items. "Recently viewed" lists the visitor's items,
latest first."""


def visits_of(log):
    """The rows to fit on, the other users' rows before their last click-out, and that click-out."""
    users = log["user"].drop_duplicates()
    is_fitted = log["user"].isin(users[: int(0.8 * len(users))])
    rest = log[~is_fitted].sort_values("time", kind="stable", ignore_index=True)
    last = rest[rest["event"] == "clickout"].groupby("user").tail(1)
    visits = rest[rest.index < rest["user"].map(pd.Series(last.index, last["user"]))]
    return log[is_fitted], visits, last.loc[last["user"].isin(visits["user"]), ["user", "item"]]


def recently_viewed(visits):
    lists = visits[::-1].drop_duplicates(["user", "item"])
    return lists.assign(rank=lists.groupby("user").cumcount() + 1).query("rank <= 10")


def run(quick):
    train, visits, right = visits_of(read("trivago")[: 5000 if quick else None])
    model = HybridRecommender(event_col="event", target="clickout", random_state=0).fit(train)
    known = visits[visits["item"].isin(model.item_ids_)]
    lists = {
        "`HybridRecommender`": model.recommend_from(visits, exclude_seen=False),
        "The same, given only the items that it knows": model.recommend_from(
            known, exclude_seen=False
        ),
        "Recently viewed": recently_viewed(visits),
    }
    rows = [
        {"Lists": name, "NDCG@10": f"{ndcg_by_user(found, right).mean():.3f}"}
        for name, found in lists.items()
    ]
    unmet = 1 - right["item"].isin(model.item_ids_).mean()
    return "\n\n".join([METHOD.format(n_visits=len(right), unmet=unmet), table(rows)])
