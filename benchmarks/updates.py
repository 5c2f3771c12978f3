"""What `partial_fit` keeps of a refit's accuracy."""

import copy
import warnings

import pandas as pd
from sklearn.base import clone

from sklearn_recsys import WALS, HybridRecommender, ItemKNN
from sklearn_recsys.metrics import ranking_report

from .harness import table
from .logs import read
from .rivals import baselines

METHOD = """\
Each of a log's last {n_weeks} weeks is a test of lists of unseen items, for the users who have
earlier rows. "Refit" is the mean NDCG@10 of fits on all the rows before each week. The last columns
are shares of it: a model fitted {age} days earlier is either left stale, or given each day's rows
by `partial_fit`. Empty days are not counted. The seed alone moves a share by a few points."""

AGE = 30
MODELS = {
    "Hybrid": HybridRecommender(random_state=0),
    "`ItemKNN`": ItemKNN(),
    "`WALS`": WALS(random_state=0),
}


def read_days(name, quick):
    """A log's rows, one frame for each day that has any."""
    log = read(name)[["user", "item", "time"]]
    if quick:
        log = log[(log["user"] % 10 == 0) & (log["item"].factorize()[0] % 10 == 0)]
    return [rows for _, rows in log.groupby(log["time"].dt.floor("D"))]


def ndcg(model, train, test):
    """Of lists that leave out what the users have in `train`, whether or not the model knows."""
    users = test["user"].unique()
    seen = train.loc[train["user"].isin(users), ["user", "item"]]
    lists = model.recommend(users, exclude_pairs=seen)
    # That lists of unseen items miss the repeats is what is meant.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* were seen in training")
        return ranking_report(lists, test, train=train)["ndcg"]


def one_week(days):
    """NDCG@10 of each version of each model, and of each baseline, on the last seven days."""
    days, test = days[:-7], pd.concat(days[-7:])
    train, found = pd.concat(days), {}
    test = test[test["user"].isin(train["user"])]
    for label, model in MODELS.items():
        stale = clone(model).fit(pd.concat(days[:-AGE]))
        updated = copy.copy(stale)
        for day in days[-AGE:]:
            updated.partial_fit(day)
        versions = {"Refit": clone(model).fit(train), "Stale": stale, "Updated": updated}
        found[label] = {name: ndcg(version, train, test) for name, version in versions.items()}
    return pd.DataFrame(found), baselines(train, test)


def run(quick):
    rows, n_weeks = [], 1 if quick else 2
    for name in ["online-retail"] if quick else ["online-retail", "movietweetings"]:
        days = read_days(name, quick)
        weeks = [one_week(days[: len(days) - 7 * back]) for back in range(n_weeks)]
        models, simple = (sum(parts) / n_weeks for parts in zip(*weeks, strict=True))
        for label, found in models.items():
            refit = found.pop("Refit")
            rows.append(
                {"Log": f"`{name}`", "Model": label}
                | {"Best baseline": f"{simple.max():.3f}", "Refit": f"{refit:.3f}"}
                | {version: f"{value / refit:.0%}" for version, value in found.items()}
            )
    return "\n\n".join([METHOD.format(n_weeks=n_weeks, age=AGE), table(rows)])
