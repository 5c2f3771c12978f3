"""What `partial_fit` keeps of a refit's accuracy, and what updates and visits cost."""

import copy
import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from sklearn_recsys import WALS, HybridRecommender, ItemKNN, MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report

from .harness import data_dir, table, take_turns
from .latency import milliseconds
from .rivals import rules

ACCURACY = """\
Each of a log's last {n_weeks} weeks is a test, for the users who have earlier rows. "Refit" is the
mean NDCG@10 of fits on all the rows before each week. The later columns are shares of it: a model
fitted 5 or 30 days before the week is either left stale, or given each day's rows by
`partial_fit`. A stale model's lists leave out the same items as the others'. Days without rows
are not counted. Models have default parameters, and are given neither `y` nor event types.
A model that takes a seed is averaged over {n_seeds} of them, because two fits of the same
rows can differ by as much as an update loses. `MostPopular` is not shown, because its updates are
exact. How often `ItemKNN` counts afresh was chosen on these logs.

MovieTweetings has no repeats, so under "repeats too" every own item in a list is a miss. The hybrid
learns nothing about own items from such a log, and how many it lists varies from fit to fit. Its
shares in that row compare two sets of learned weights, and say little about updates."""

DAY = """\
The mean of the last five days' updates, in milliseconds and as a share of a fit on the rows before
them. Here and below, an update includes the first list after it, for which a model may rebuild
what it searches."""

SIZE = """\
An update of 100 rows from 100 users, in milliseconds: the median of {n_updates} in a row, and in
brackets their mean. The logs are generated, and have the same {n_users:,} users and {n_items:,}
items. The batches bring no new item, so most of them wait for the hybrid's item-to-item counts.
The users' histories, which an update reads, are ten times as long in the larger log. `WALS` also
solves for each touched item from all of its users."""

VISIT = """\
One user's list after a visit of 3 rows, on {name}, in milliseconds. The user has {n_rows} earlier
rows, which the first column takes from the model, and the second is given as a frame."""

LOGS = {
    "Online Retail": "online-retail",
    "MovieTweetings": "movietweetings",
    "Tmall": "tmall-brands",
}
MODELS = {
    "Hybrid": HybridRecommender(random_state=0),
    "`ItemKNN`": ItemKNN(),
    "`WALS`": WALS(random_state=0),
}
TIMED = MODELS | {"`MostPopular`, trending": MostPopular(half_life="7D")}
LISTS = {"unseen items": True, "repeats too": False}
N_UPDATES = 40


def read_days(name, quick):
    """A log's rows, one frame for each day that has any."""
    log = pd.read_parquet(data_dir() / "logs" / f"{LOGS[name]}.parquet")[["user", "item", "time"]]
    if quick:
        log = log[(log["user"] % 10 == 0) & (log["item"].factorize()[0] % 10 == 0)]
    return [rows for _, rows in log.groupby(log["time"].dt.floor("D"))]


def ndcg(model, train, test, exclude_seen):
    """Of lists that leave out what the users have in `train`, whether or not the model knows."""
    users = test["user"].unique()
    seen = train.loc[train["user"].isin(users), ["user", "item"]] if exclude_seen else None
    lists = model.recommend(users, exclude_seen=exclude_seen, exclude_pairs=seen)
    # That lists of unseen items miss the repeats is what is meant.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* were seen in training")
        return ranking_report(lists, test, train=train, exclude_seen=exclude_seen)["ndcg"]


def one_week(model, days, ages):
    """NDCG@10, by version of the model and kind of list. The last seven days are the test."""
    days, test = days[:-7], pd.concat(days[-7:])
    train = pd.concat(days)
    test = test[test["user"].isin(train["user"])]
    versions = {"Refit": clone(model).fit(train)}
    for age in ages:
        stale = clone(model).fit(pd.concat(days[:-age]))
        updated = copy.copy(stale)
        for day in days[-age:]:
            updated.partial_fit(day)
        versions |= {f"{age} days, stale": stale, f"{age} days, updated": updated}
    return pd.DataFrame(
        {
            name: {kind: ndcg(version, train, test, flag) for kind, flag in LISTS.items()}
            for name, version in versions.items()
        }
    )


def seeded(model, n_seeds):
    if "random_state" not in model.get_params():
        return [model]
    return [clone(model).set_params(random_state=seed) for seed in range(n_seeds)]


def best_rules(days, n_weeks):
    """By kind of list, the mean NDCG@10 of the best simple rule, fitted before each week."""
    weeks = []
    for stop in range(len(days), len(days) - 7 * n_weeks, -7):
        train, test = pd.concat(days[: stop - 7]), pd.concat(days[stop - 7 : stop])
        test = test[test["user"].isin(train["user"])]
        found = {kind: rules(train, test, exclude_seen=flag) for kind, flag in LISTS.items()}
        weeks.append(pd.DataFrame(found))
    return (sum(weeks) / n_weeks).max()


def accuracy(name, days, n_weeks, n_seeds, models=MODELS, ages=(5, 30)):
    simple = best_rules(days, n_weeks)
    for label, model in models.items():
        weeks = [
            one_week(version, days[: len(days) - 7 * back], ages)
            for version in seeded(model, n_seeds)
            for back in range(n_weeks)
        ]
        for kind, scores in (sum(weeks) / len(weeks)).iterrows():
            best = scores.pop("Refit")
            shares = {column: f"{score / best:.1%}" for column, score in scores.items()}
            figures = {"Simple rule": f"{simple[kind]:.4f}", "Refit": f"{best:.4f}"}
            yield {"Data": name, "Model": label, "Lists": kind} | figures | shares


def update_seconds(model, batches):
    def update(rows):
        return model.partial_fit(rows).recommend(model.user_ids_[0])

    return [take_turns({0: partial(update, rows)}, 1)[0][0] for rows in batches]


def one_day(name, days, models=TIMED):
    train, row = pd.concat(days[:-5]), {"Data": name}
    row["Rows a day"] = f"{np.median([len(day) for day in days[-5:]]):,.0f}"
    for label, model in models.items():
        fit, fitted = take_turns({label: partial(clone(model).fit, train)}, 3)
        update = np.mean(update_seconds(fitted[label], days[-5:]))
        row[label] = f"{1000 * update:.0f} ({update / fit[label]:.0%})"
    return row


def by_size(n_users, n_items, sizes, models=TIMED):
    rng, seconds = np.random.default_rng(0), {label: [] for label in models}
    for n_rows in sizes:
        X = make_interactions(n_users, n_items, n_rows, n_tastes=100, order=0.5, repeats=0.2).X
        # Every item gets a row, so that both sizes have the same catalogue.
        X.loc[: n_items - 1, "item"] = np.arange(1, n_items + 1)
        batches = [
            X.sample(100, random_state=number).assign(
                user=rng.choice(X["user"].unique(), 100, replace=False),
                time=X["time"].max() + pd.Timedelta(minutes=number),
            )
            for number in range(N_UPDATES)
        ]
        for label, model in models.items():
            # The generated log spans years.
            model = MostPopular(half_life="90D") if isinstance(model, MostPopular) else clone(model)
            seconds[label].append(update_seconds(model.fit(X), batches))
    for label, runs in seconds.items():
        short, long = (1000 * np.array([np.median(run), np.mean(run)]) for run in runs)
        yield {
            "Model": label,
            f"{sizes[0]:,} rows": "{:.1f} ({:.1f})".format(*short),
            f"{sizes[1]:,} rows": "{:.1f} ({:.1f})".format(*long),
            "Ratio": "{:.1f}× ({:.1f}×)".format(*long / short),
        }


def visits(name, days, repeats, models=MODELS):
    train = pd.concat(days[:-1])
    user = (train["user"].value_counts() - 100).abs().idxmin()
    own, visit = train[train["user"] == user], days[-1][:3].assign(user=user)
    rows = []
    for label, model in models.items():
        recommend_from = clone(model).fit(train).recommend_from
        calls = {
            "`with_history=True`": partial(recommend_from, visit, with_history=True),
            "All the rows": partial(recommend_from, pd.concat([own, visit])),
        }
        rows.append({"Model": label} | calls)
    milliseconds(rows, repeats)
    return [VISIT.format(name=name, n_rows=len(own)), table(rows)]


def run(quick):
    logs = {name: read_days(name, quick) for name in (["Online Retail"] if quick else LOGS)}
    n_users, n_items = (300, 200) if quick else (100_000, 20_000)
    sizes = (2000, 20_000) if quick else (10**6, 10**7)
    n_weeks, n_seeds = (1, 1) if quick else (4, 3)
    shares = [row for log in logs.items() for row in accuracy(*log, n_weeks, n_seeds)]
    return "\n\n".join(
        [
            ACCURACY.format(n_weeks=n_weeks, n_seeds=n_seeds),
            table(shares),
            DAY,
            table([one_day(name, days) for name, days in logs.items()]),
            SIZE.format(n_updates=N_UPDATES, n_users=n_users, n_items=n_items),
            table(list(by_size(n_users, n_items, sizes))),
            *visits("Online Retail", logs["Online Retail"], 1 if quick else 10),
        ]
    )
