"""What HybridRecommender's lists cost a service, and what its shortlist loses."""

import copy
import multiprocessing
import os
import re
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection

import implicit
import numpy as np
import pandas as pd
import uvicorn

from sklearn_recsys import WALS, HybridRecommender, save
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report

from . import logs, raw_logs
from .harness import DOCS, seconds_for_each, table, take_turns
from .hybrid_speed import generated_log
from .latency import milliseconds
from .peers import Coded

LISTS = """\
Top-10 lists on one thread, on the million generated rows of [Hybrid speed](#hybrid-speed) and on
a wide log, `make_interactions(60_000, 1_000_000, 1_500_000, n_tastes=100, order=0.5)`.
Lists a second are for all users in one call. One
call is timed for each of {n:,} random users. kNN is `implicit`'s cosine model with 200 neighbours,
which is given positions and returns arrays, where ours go from raw ids to a frame."""

CALLS = """\
The hybrid's other calls for one user, as medians in milliseconds. `recommend_from` is given 100
rows with times, and `items=`, `candidates=` and `predict` 20 items. "Two threads" is how many times
as fast the lists of 4,000 users are with `n_jobs=2`, and "Two callers" the same for two threads
that each ask for 100 users at a time with `n_jobs=1`. Requests a second are those of the
[HTTP recipe](serving.md#an-http-service) in one process, for one client on the same machine."""

SHORTLIST = """\
The share of the top 10 of `exact=True` that the shortlist keeps, on every log of these benchmarks
with over 20,000 items, for 2,000 users. "One row" gives `recommend_from` each user's last row
alone. "Filtered" allows a random fifth of the items."""


def wide_log():
    return make_interactions(60_000, 1_000_000, 1_500_000, n_tastes=100, order=0.5).X


def speeds(X, hybrid, n_calls):
    data = Coded(X[["user", "item"]].drop_duplicates())
    matrix = data.matrix.astype(np.float64)
    knn = implicit.nearest_neighbours.CosineRecommender(K=200, num_threads=1)
    knn.fit(matrix, show_progress=False)
    wals = WALS(random_state=0).fit(X).set_params(n_jobs=1)
    ids, positions = data.users.to_numpy(), np.arange(len(data.users))
    models = {
        "Hybrid": (hybrid.recommend, ids),
        "`WALS`": (wals.recommend, ids),
        "kNN": (lambda users: knn.recommend(users, matrix[users]), positions),
    }
    drawn = np.random.default_rng(0).choice(positions, n_calls)
    for name, (call, users) in models.items():
        call(users[:2])
        seconds = take_turns({0: partial(call, users)}, 1)[0][0]
        median, worst = 1000 * np.quantile(seconds_for_each(call, users[drawn]), [0.5, 0.99])
        yield {
            "Items": f"{len(data.items):,}",
            "Model": name,
            "Lists a second": f"{len(users) / seconds:,.0f}",
            "One call, median (ms)": f"{median:.2f}",
            "99th percentile (ms)": f"{worst:.2f}",
        }


def calls(X, model, turns):
    rng = np.random.default_rng(0)
    sizes = X["user"].value_counts()
    user = (sizes - 100).abs().idxmin()
    visit, items = X[X["user"] == user].tail(100), rng.choice(model.item_ids_, 20, replace=False)
    pairs = pd.DataFrame({"user": user, "item": items})
    row = {
        "Items": f"{len(model.item_ids_):,}",
        "`recommend`": partial(model.recommend, user),
        "`recommend_from`": partial(model.recommend_from, visit),
        "`items=`": partial(model.recommend, user, items=items),
        "`candidates=`": partial(model.recommend, user, candidates=pairs),
        "`predict`": partial(model.predict, pairs),
    }
    milliseconds([row], turns)
    users, both = rng.permutation(model.user_ids_)[:4000], copy.copy(model).set_params(n_jobs=2)
    batches = np.array_split(users, len(users) // 100 + 1)
    with ThreadPoolExecutor(2) as pool:
        sides = {
            "one": partial(model.recommend, users),
            "two": partial(both.recommend, users),
            "caller": lambda: list(map(model.recommend, batches)),
            "callers": lambda: list(pool.map(model.recommend, batches)),
        }
        seconds, _ = take_turns(sides, min(turns, 5))
    return row | {
        "Two threads": f"{seconds['one'] / seconds['two']:.2f}×",
        "Two callers": f"{seconds['caller'] / seconds['callers']:.2f}×",
        "Requests a second": f"{requests_a_second(model, users[: 50 * turns]):,.0f}",
    }


def _serve(folder, listener):
    os.chdir(folder)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "serving.md").read_text("utf-8"), re.DOTALL)
    exec(next(block for block in blocks if "FastAPI" in block), service := {"__name__": "service"})
    uvicorn.Server(uvicorn.Config(service["app"], log_config=None, ws="none")).run([listener])


def requests_a_second(model, users):
    def ask(user):
        client.request("GET", f"/users/{user}/list")
        response = client.getresponse()
        assert response.status == 200, response.read()
        response.read()

    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as port:
        # uvicorn's own sockets have this. Without it, each reply waits 40 ms for an ACK.
        port.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        save(model, f"{folder}/shop.model")
        server = multiprocessing.get_context("spawn").Process(target=_serve, args=(folder, port))
        server.start()
        try:
            client = HTTPConnection(*port.getsockname(), timeout=300)
            ask(users[0])
            return len(users) / take_turns({0: lambda: list(map(ask, users))}, 1)[0][0]
        finally:
            server.kill()


def shortlist(model, task):
    rng, exact = np.random.default_rng(0), copy.copy(model).set_params(exact=True)
    users = rng.permutation(task.test["user"].unique())[:2000]
    last_rows = task.train[task.train["user"].isin(users)].groupby("user").tail(1)
    fifth = model.item_ids_[rng.random(len(model.item_ids_)) < 0.2]
    asks = {
        "All": lambda source: source.recommend(users),
        "One row": lambda source: source.recommend_from(last_rows),
        "Filtered": lambda source: source.recommend(users, items=fifth),
    }
    row = {"Items": f"{len(model.item_ids_):,}"}
    for name, ask in asks.items():
        found, best = (ask(source)[["user", "item"]] for source in (model, exact))
        assert len(found) == len(best)
        row[name] = f"{len(found.merge(best)) / len(best):.2%}"
    test = task.test[task.test["user"].isin(users)]
    ours, best = (ranking_report(source, test)["ndcg"] for source in (model, exact))
    return row | {"NDCG@10 against exact": f"{ours / best:.3f}"}


def run(quick):
    def fit(X, **params):
        return HybridRecommender(random_state=0, **params).fit(X).set_params(n_jobs=1)

    if quick:
        generated = [logs.last_step(make_interactions(100, 80, 2000, order=0.5).X)]
    else:
        generated = [logs.Task(X := generated_log(10**6, 20_000), X), logs.last_step(wide_log())]
    by_model, by_call = [], []
    for task in generated:
        model = fit(task.train)
        by_model += speeds(task.train, model, 10 if quick else 2000)
        by_call.append(calls(task.train, model, 1 if quick else 20))
    kept = [{"Log": "Wide"} | shortlist(model, task)]
    for name, make in {} if quick else (logs.TASKS | raw_logs.TASKS).items():
        if (task := make()).train["item"].nunique() > 20_000:
            kept.append({"Log": name} | shortlist(fit(task.train, **task.params), task))
    parts = [LISTS.format(n=2000), table(by_model), CALLS, table(by_call), SHORTLIST, table(kept)]
    return "\n\n".join(parts)
