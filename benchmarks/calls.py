"""Every public call of every estimator, every command, and the first call of a process."""

import copy
import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from threadpoolctl import threadpool_limits

import sklearn_recsys
from sklearn_recsys import FuzzySKWIC, Rules, load, save

from .harness import figure, seconds_of, table, typical_seconds
from .logs import read
from .new_items import texts_of

METHOD = """\
Milliseconds on one core, from raw ids to the finished result, with default parameters. A fit runs
once. Any other figure is the median of the calls that fill {budget} s, after one that is not timed.
A figure in brackets is with a text for each item as `item_features`. A blank means that the class
lacks the call.

A list has 10 items. The rules allow half of the items, cap each of 20 groups at 2, and boost every
item. `recommend_from` gets three rows and `with_history=True`. `partial_fit` and `forget` include
one list after them. The rows that start with `load` include what a model prepares on its first use.
Neither log has baskets, so [Baskets](#baskets) also times `complete_basket`."""
SMALL = "The small log is `movietweetings`, with its ratings, titles and genres: {size}."
LARGE = """\
The large log is `globo`: {size}.
It has no ratings or texts, so the rating models get generated ratings.
For the hybrid and `WALS`, each item gets a random film's text."""
CLUSTERS = "`FuzzySKWIC` on the TF-IDF of the {n:,} films' texts, in milliseconds:"
COMMANDS = """\
Seconds of a whole command on one core, with the default model and Parquet files. `evaluate`
tests that model on the last day. `demo` takes {demo} s, and `topics` on the films {topics} s."""
FIRST = """\
Seconds of a new process on one core that imports the package, fits a generated log of 30,000 rows
and makes one list. With an empty cache, numba first compiles the kernels."""

BUDGET = 0.1
# Each is a sequence of timed calls, or does no work.
NOT_TIMED = {"fit_transform", "fit_predict", "get_feature_names_out", "set_output"}
# Column headings, in the tables' order.
RECOMMENDERS = {
    "HybridRecommender": "Hybrid",
    "WALS": "`WALS`",
    "ItemKNN": "`ItemKNN`",
    "MostPopular": "`MostPopular`",
    "WeightedMF": "`WeightedMF`",
    "BayesianMF": "`BayesianMF`",
    "CollaborativeFilter": "`CollaborativeFilter`",
    "ContentBasedRegressor": "`ContentBasedRegressor`",
}
FIRST_LIST = """\
import sklearn_recsys
from sklearn_recsys.datasets import make_interactions
data = make_interactions(order=0.5, repeats=0.2)
sklearn_recsys.{}().fit(data.X, data.y).recommend(1)"""


class Log:
    """A log, less its last 100 rows, and the arguments that the calls take from it."""

    def __init__(self, rows, texts):
        rng, rows = np.random.default_rng(0), rows.sort_values("time", kind="stable")
        self.rows, self.later = rows[:-100], rows[-100:]
        self.texts = texts.loc[rows["item"].unique()].rename_axis("item").to_frame("text")
        users, items = (self.rows[side].unique() for side in ("user", "item"))
        self.users, self.leavers = rng.permutation(users)[:1000], rng.permutation(users)[:100]
        self.user = (self.rows["user"].value_counts() - 20).abs().idxmin()
        self.item = self.rows["item"].value_counts().index[100]
        self.visit = self.later[:3].assign(user=self.user, item=items[:3])
        pairs = {"user": rng.choice(users, 100_000), "item": rng.choice(items, 100_000)}
        self.pairs = pd.DataFrame(pairs).assign(time=rows["time"].max())
        self.test = self.pairs[:1000].assign(rating=rows["rating"].to_numpy()[:1000])
        self.rules = Rules(
            items=items[::2],
            caps=[(pd.Series(rng.integers(20, size=len(items)), items), 2)],
            boost=pd.Series(rng.uniform(0.5, 1.5, len(items)), items),
        )
        self.size = f"{len(self.rows):,} rows, {len(users):,} users and {len(items):,} items"


def logs(quick):
    films, rng = texts_of("movietweetings"), np.random.default_rng(0)
    yield SMALL, Log(read("movietweetings")[: 3000 if quick else None], films)
    if not quick:
        rows = read("globo")
        (users, _), (items, ids) = rows["user"].factorize(), rows["item"].factorize()
        match = rng.normal(size=users.max() + 1)[users] * rng.normal(size=len(ids))[items]
        ratings = np.clip(np.round(3 + match + rng.normal(0, 0.5, len(rows))), 1, 5)
        texts = films.sample(len(ids), replace=True, random_state=0).set_axis(ids)
        yield LARGE, Log(rows.assign(rating=ratings), texts)


def given(model, rows):
    """X and y, which only the rating models get."""
    y = rows["rating"] if is_regressor(model) else None
    return {"X": rows[["user", "item", "time"]], "y": y}


def recommender_calls(model, log, path):
    """By method and then by label, the calls on a fitted model that is saved at `path`."""
    user, item, visit = log.user, log.item, given(model, log.visit)
    basket, lists = log.visit[["user", "item"]], model.recommend(log.users)
    return {
        # The fit that made the model is the one that is timed.
        "fit": {},
        "partial_fit": {
            "`partial_fit`, 100 rows": lambda: (
                copy.copy(model).partial_fit(**given(model, log.later)).recommend(user)
            )
        },
        "forget": {
            "`forget`, 100 users": lambda: copy.copy(model).forget(log.leavers).recommend(user)
        },
        "predict": {"`predict`, 100,000 pairs": lambda: model.predict(log.pairs)},
        "transform": {"`transform`, 10,000 pairs": lambda: model.transform(log.pairs[:10_000])},
        "score": {"`score`, 1,000 rows": lambda: model.score(**given(model, log.test))},
        "recommend": {
            "`recommend`": lambda: model.recommend(user),
            "`recommend`, rules": lambda: model.recommend(user, rules=log.rules),
            "`recommend`, 1,000 users": lambda: model.recommend(log.users),
        },
        "recommend_from": {
            "`recommend_from`": lambda: model.recommend_from(**visit, with_history=True)
        },
        "complete_basket": {"`complete_basket`": lambda: model.complete_basket(basket)},
        "recommend_users": {"`recommend_users`": lambda: model.recommend_users(item, 100)},
        "similar_items": {
            "`similar_items`": lambda: model.similar_items(item),
            "`similar_items(None)`": lambda: model.similar_items(None),
        },
        "similar_users": {"`similar_users`": lambda: model.similar_users(user)},
        "explain": {"`explain`": lambda: model.explain(user, item)},
        "explain_lists": {"`explain_lists`, 1,000 users": lambda: model.explain_lists(lists)},
        "export_vectors": {"`export_vectors`": lambda: model.export_vectors()},
        "": {
            "`save`": lambda: save(model, path),
            "`load`, `recommend`": lambda: load(path).recommend(user),
            "`load`, `recommend_users`": lambda: load(path).recommend_users(item, 100),
        },
    }


def clusterer_calls(model, X, words, path):
    calls = {
        "fit": lambda: clone(model).fit(X),
        **{
            name: partial(getattr(model, name), X)
            for name in ("predict", "transform", "distances", "score")
        },
        "keywords": lambda: model.keywords(words),
    }
    files = {"`save`": lambda: save(model, path), "`load`": lambda: load(path)}
    return {name: {f"`{name}`": call} for name, call in calls.items()} | {"": files}


def estimators():
    exported = (getattr(sklearn_recsys, name) for name in sklearn_recsys.__all__)
    return [cls for cls in exported if isinstance(cls, type) and issubclass(cls, BaseEstimator)]


def public_methods(cls):
    names = {name for name in dir(cls) if name[0] != "_" and callable(getattr(cls, name))}
    setters = {name for name in names if name.startswith("set_") and name.endswith("_request")}
    return names - setters - set(dir(BaseEstimator)) - NOT_TIMED


def calls_of(model, calls):
    """By label, the calls that the model has. It is an error if it has others."""
    methods = public_methods(type(model))
    if missing := methods - set(calls):
        raise NotImplementedError(f"Add a timing of {type(model).__name__}'s {sorted(missing)}.")
    chosen = (labelled for method, labelled in calls.items() if method in methods or not method)
    return {label: call for labelled in chosen for label, call in labelled.items()}


def milliseconds(calls, budget):
    return {label: figure(1000 * typical_seconds(call, budget)) for label, call in calls.items()}


def column(model, log, path, budget):
    """By label, the milliseconds of a model's calls. A call that it lacks has an empty text."""
    # Loads the kernels.
    clone(model).fit(**given(model, log.rows[:2000]))
    seconds, model = seconds_of(partial(clone(model).fit, **given(model, log.rows)))
    calls = recommender_calls(model, log, path)
    found = milliseconds(calls_of(model, calls), budget)
    labels = [label for labelled in calls.values() for label in labelled]
    return {"`fit`": figure(1000 * seconds)} | {label: found.get(label, "") for label in labels}


def recommenders(log, with_text, path, budget):
    columns = {}
    for name, heading in RECOMMENDERS.items():
        model = getattr(sklearn_recsys, name)(n_jobs=1)
        if hasattr(model, "random_state"):
            model.set_params(random_state=0)
        cells = column(model, log, path, budget)
        if hasattr(model, "item_features") and name in with_text:
            others = column(model.set_params(item_features=log.texts), log, path, budget)
            cells = {label: cell and f"{cell} ({others[label]})" for label, cell in cells.items()}
        columns[heading] = cells
    return table(pd.DataFrame(columns).rename_axis("Call").reset_index().to_dict("records"))


def clusterer(texts, path, budget):
    vectorizer = TfidfVectorizer(stop_words="english")
    X = vectorizer.fit_transform(texts)
    model = FuzzySKWIC(random_state=0, n_jobs=1).fit(X)
    calls = clusterer_calls(model, X, vectorizer.get_feature_names_out(), path)
    return [CLUSTERS.format(n=len(texts)), table([milliseconds(calls_of(model, calls), budget)])]


def python(*arguments, folder, **variables):
    """The seconds of a new process."""
    root = Path(sklearn_recsys.__file__).parents[1]
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(root)} | variables}
    command = [sys.executable, *arguments]
    seconds, done = seconds_of(
        partial(subprocess.run, command, capture_output=True, text=True, **options)
    )
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    return seconds


def command_lines(user):
    """By label, the arguments. Each line may use the files of those before it."""
    return {
        "`fit`": "fit log.parquet -o model",
        "`fit --item-features`": "fit log.parquet --item-features items.parquet -o other",
        "`update`": "update model later.parquet -o other",
        "`forget`": f"forget model --user {user} -o other",
        "`recommend --user`": f"recommend model --user {user}",
        "`evaluate`": "evaluate log.parquet --model hybrid --test-size 1D",
    }


OTHER_COMMANDS = {"demo": "demo", "topics": "topics items.parquet"}


def command(line, folder):
    return figure(python("-m", "sklearn_recsys", *line.split(), folder=folder))


def commands(log, folder):
    for name, rows in {"log": log.rows, "later": log.later}.items():
        rows.drop(columns="rating").to_parquet(folder / f"{name}.parquet", index=False)
    log.texts.reset_index().to_parquet(folder / "items.parquet")
    return {label: command(line, folder) for label, line in command_lines(log.user).items()}


def first_lists(names, folder):
    rows = [{"Cache": "empty"}, {"Cache": "warm"}]
    for name in names:
        script, cache = FIRST_LIST.format(name), str(folder / name)
        for row in rows:
            seconds = python("-c", script, folder=folder, NUMBA_CACHE_DIR=cache)
            row[RECOMMENDERS[name]] = figure(seconds)
    return [FIRST, table(rows)]


@contextmanager
def one_core():
    """The processes that start meanwhile inherit the limit."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, cores)


def run(quick):
    if others := {cls.__name__ for cls in estimators()} - {*RECOMMENDERS, "FuzzySKWIC"}:
        raise NotImplementedError(f"Add the timings of {sorted(others)}.")
    parts, budget, by_log = [METHOD.format(budget=BUDGET)], 0 if quick else BUDGET, []
    with (
        tempfile.TemporaryDirectory() as name,
        one_core(),
        # The test rows are random, and the models remark on that.
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        folder = Path(name)
        for text, log in logs(quick):
            with_text = RECOMMENDERS if text is SMALL else ["HybridRecommender", "WALS"]
            calls = recommenders(log, with_text, folder / "saved", budget)
            parts += [text.format(size=log.size), calls]
            by_log.append({"Log": "small" if text is SMALL else "large"} | commands(log, folder))
            if text is SMALL:
                clusters = clusterer(log.texts["text"], folder / "saved", budget)
                rest = {key: command(line, folder) for key, line in OTHER_COMMANDS.items()}
        names = ["MostPopular"] if quick else ["HybridRecommender", "WALS", "ItemKNN", "BayesianMF"]
        parts += [*clusters, COMMANDS.format(**rest), table(by_log), *first_lists(names, folder)]
    return "\n\n".join(parts)
