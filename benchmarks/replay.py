"""Catalogues that turn over: a log is replayed in steps, with an update after each."""

import numpy as np
import pandas as pd

from sklearn_recsys import HybridRecommender, MostPopular

from .harness import table
from .logs import read

METHOD = """\
NDCG@10 in a replay. The model is fitted on the rows before the start. For each step it lists for
the users who come in that step, is judged on the items that are new to them, and then gets the
step's rows through `partial_fit`. "Next click" gives `recommend_from(with_history=True)` a user's
first row of the step, and asks for the second. Trending is `MostPopular`, updated likewise, with
whichever half-life of 0.1, 0.3, 1, 3 and 10 steps does best in that cell. No model gets event
types. "Long histories" has only the users with 40 rows or more. The hybrid's constants were
chosen mostly on the first start of each log."""
CELLS = "Globo has 24 steps of an hour, and the others 21 of a day. A cell is hybrid / trending."
TASKS = ["Next step", "Next click", "Unknown users"]
HALF_LIVES = 0.1, 0.3, 1, 3, 10


def long_histories():
    log = read("globo")
    return log[log.groupby("user")["user"].transform("size") >= 40]


# The log, the length and number of the steps, and the starts.
LOGS = {
    "Globo": (lambda: read("globo"), "1h", 24, ["2017-10-10", "2017-10-05", "2017-10-13 12:00"]),
    "Deskdrop": (lambda: read("deskdrop"), "1D", 21, ["2016-08-01", "2016-06-01", "2016-10-01"]),
    "MovieTweetings": (
        lambda: read("movietweetings"),
        "1D",
        21,
        ["2013-08-01", "2013-05-01", "2013-06-15"],
    ),
    "Globo, long histories": (long_histories, "1h", 24, ["2017-10-10"]),
}


def ndcg_by_user(lists, relevant):
    discounts = 1 / np.log2(np.arange(2, 12))
    hits = lists.merge(relevant, on=["user", "item"])
    gains = pd.Series(discounts[hits["rank"] - 1]).groupby(hits["user"]).sum()
    sizes = relevant.groupby("user").size()
    return gains.reindex(sizes.index, fill_value=0) / discounts.cumsum()[sizes.clip(upper=10) - 1]


def steps_of(log, start, step, n_steps):
    """The rows before the start, and for each step its rows and what each task asks for."""
    log = log[["user", "item", "time"]].sort_values("time", kind="stable")
    numbers = (log["time"] - pd.Timestamp(start)) // pd.Timedelta(step)
    is_new = ~log.duplicated(["user", "item"])
    is_known = numbers > numbers.groupby(log["user"]).transform("min")
    steps = []
    for _, rows in log[numbers.between(0, n_steps - 1)].groupby(numbers):
        places, new, known = (
            rows.groupby("user").cumcount(),
            is_new[rows.index],
            is_known[rows.index],
        )
        second = rows[(places == 1) & new]
        first = rows[(places == 0) & rows["user"].isin(second["user"])]
        asked = rows[new], second, rows[new & ~known]
        steps.append((rows, first, [part[["user", "item"]] for part in asked]))
    return log[numbers < 0], steps


def replay(model, train, steps):
    """The mean over all the lists of each task."""
    model.fit(train)
    found = [[], [], []]
    for rows, first, asked in steps:
        for values, task, relevant in zip(found, TASKS, asked, strict=True):
            if len(relevant):
                values += ndcg_by_user(lists_for(model, task, relevant, first), relevant).tolist()
        model.partial_fit(rows)
    return np.array([np.mean(values) if values else np.nan for values in found])


def lists_for(model, task, relevant, first):
    users = relevant["user"].unique()
    if task != "Next click":
        return model.recommend(users)
    if hasattr(model, "recommend_from"):
        return model.recommend_from(first, with_history=True)
    known = first[first["item"].isin(model.item_ids_)]
    return model.recommend(users, exclude_pairs=known[["user", "item"]] if len(known) else None)


def trending(train, steps, step):
    lengths = [share * pd.Timedelta(step) for share in HALF_LIVES]
    return np.max([replay(MostPopular(half_life=h), train, steps) for h in lengths], axis=0)


def run(quick):
    rows = []
    for name, (make, step, n_steps, starts) in LOGS.items():
        for start in starts[: name == "Deskdrop"] if quick else starts:
            train, steps = steps_of(make(), start, step, 2 if quick else n_steps)
            ours = replay(HybridRecommender(random_state=0), train, steps)
            cells = zip(TASKS, ours, trending(train, steps, step), strict=True)
            figures = {task: f"{a:.3f} / {b:.3f} = {a / b:.2f}" for task, a, b in cells}
            rows.append({"Data": name, "Start": start, **figures})
    return f"{METHOD}\n\n{CELLS}\n\n{table(rows)}"
