"""Each signal's features against dense NumPy, written from the formulas in the manual."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hybrid_logs import history_of, training_of
from scipy import sparse

from sklearn_recsys import WALS
from sklearn_recsys._data.pairs import Pattern
from sklearn_recsys._models.hybrid.counts import FadedCount
from sklearn_recsys._models.hybrid.score.contributions import ScoreParts
from sklearn_recsys._models.hybrid.score.plan import Plan
from sklearn_recsys._models.hybrid.score.terms import ItemBias
from sklearn_recsys._models.hybrid.signals import SIGNALS, taste, together
from sklearn_recsys._models.hybrid.training import Survey

SHAPE = N_USERS, N_ITEMS = 30, 25
EVERY_PAIR = Pattern(
    np.arange(N_USERS + 1) * N_ITEMS, np.tile(np.arange(N_ITEMS, dtype=np.int32), N_USERS), N_ITEMS
)

rng = np.random.default_rng(0)
LOG = pd.DataFrame({"user": rng.integers(0, N_USERS, 450), "time": rng.integers(0, 12, 450)})
LOG["item"] = (LOG["user"] % 3 * 8 + rng.geometric(0.15, 450)) % N_ITEMS
LOG = LOG.drop_duplicates().assign(y=lambda log: rng.uniform(0.5, 4, len(log)))
# Each user's own offset makes the times a clock. Only the last type is a target.
LOG = LOG.assign(time=LOG["time"] + LOG["user"] / 10, event=rng.integers(0, 2, len(LOG)))
USER, ITEM, TIME, Y, EVENT = (LOG[n].to_numpy() for n in ["user", "item", "time", "y", "event"])
AGE = LOG.groupby("user")["time"].transform("max").to_numpy() - TIME


def steps_back():
    back = np.zeros(len(LOG))
    for _, rows in LOG.reset_index(drop=True).groupby("user"):
        before = set()
        for time, basket in rows.groupby("time"):
            back[rows.index[rows["time"] < time]] += not set(basket["item"]) <= before
            before = set(basket["item"])
    return back


def summed(values):
    return sparse.coo_array((values * np.ones(len(LOG)), (USER, ITEM)), SHAPE).toarray()


def greatest(values):
    found = np.full(SHAPE, -np.inf)
    np.maximum.at(found, (USER, ITEM), values)
    return found


def query(values):
    return values / values.sum(axis=1, keepdims=True).clip(1e-9)


BACK, COUNTS = steps_back(), summed(1)
X = (COUNTS > 0) * 1.0
n, p = X.sum(axis=1), X.sum(axis=0) + 1
STRENGTHS, STEPS = np.log2(1 + summed(Y)), summed(1 / (1 + BACK / 3))
LAST, SHORT, LONG, ALL = map(query, [summed(BACK == 0), summed(0.7**BACK), STEPS, STRENGTHS])


@pytest.fixture(autouse=True)
def _few_nearest_users(monkeypatch):
    monkeypatch.setattr(together, "N_NEAREST", 5)


def top(matrix, k=5):
    return matrix * (np.argsort(-matrix.round(9), kind="stable").argsort() < k)


def with_roots(**products):
    return products | {f"{name}.root": np.sqrt(s.clip(0)) for name, s in products.items()}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def fit(name, features=None, typed=False, params=None, **facts):
    params = params or {}
    usual = {"k": 3, "w0": 0.2, "seed": 0, "n_neighbors": N_ITEMS, "n_middles": 5}
    facts = {"uses_order": True, "is_ubiquitous": np.zeros(N_ITEMS, bool)} | facts
    if typed:
        history = history_of(LOG, SHAPE, [False, True], type_weights=np.array([0.4, 1]), **facts)
    else:
        history = history_of(LOG.drop(columns="event"), SHAPE, **facts)
    return SIGNALS[name].fit(
        training_of(history, features), params if name in ("trend", "repeats") else usual | params
    ), history


def features_of(plan, history):
    rows = plan.score(plan.users(history), EVERY_PAIR, with_features=True).given
    return rows[:, 0].reshape(SHAPE), rows[:, 1:]


def check(signal, history, expected, atol=1e-5, all_of_them=True):
    """The features, their weighted sum, the best items, and the split by the user's items."""
    plan = Plan({type(signal).__name__.lower(): signal})
    names = [feature.name.partition(".")[2] for feature in plan.features]
    weights = np.random.default_rng(0).normal(size=(2, len(names)))
    plan = plan.weighted(weights)
    scores, features = features_of(plan, history)
    assert set(names) == set(expected) or not all_of_them
    for name, values in expected.items():
        found = features[:, names.index(name)].reshape(SHAPE)
        np.testing.assert_allclose(found, values + 0 * X, 1e-4, atol, err_msg=name)

    parts = features * weights[X.ravel().astype(int)]
    np.testing.assert_allclose(scores.ravel(), parts.sum(axis=1), atol=1e-9)
    best = plan.score(plan.users(history), n_best=3).best[:, :, 0]
    np.testing.assert_array_equal(np.sort(best), np.sort(scores)[:, -3:])

    # A few items, which may repeat, are searched for in the matrices' rows.
    few = np.random.default_rng(0).integers(N_ITEMS, size=(N_USERS, 5))
    cells = Pattern(np.arange(N_USERS + 1) * 5, few.ravel(), N_ITEMS)
    searched = plan.score(plan.users(history), cells).given.reshape(few.shape)
    np.testing.assert_allclose(searched, np.take_along_axis(scores, few, 1), 1e-5, 1e-5)

    groups = np.zeros(len(names), np.int64)
    shares = ScoreParts(plan, history, plan.users(history), EVERY_PAIR, features, groups).of_all(1)
    by_user = np.add.reduceat(shares.reshape(-1, N_ITEMS), history.pairs.indptr[:-1])
    is_personal = [not isinstance(feature.term, ItemBias) for feature in plan.features]
    np.testing.assert_allclose(by_user.ravel(), parts[:, is_personal].sum(axis=1), atol=10 * atol)


def test_popularity():
    check(*fit("popularity"), {"users": np.log(p)})
    buyers = (summed(EVENT) > 0).sum(axis=0)
    rates = (buyers + 1) / (X.sum(axis=0) * (buyers.sum() + 1) / (X.sum() + 1) + 1)
    expected = {"users": np.log1p(buyers), "any_users": np.log(p), "target_rate": np.log(rates)}
    expected["unsold"] = np.minimum(np.log(rates) + 1, 0)
    check(*fit("popularity", typed=True), expected)


def test_trend():
    signal, history = fit("trend", params={"short": 1, "long": 4, "slow": 9, "usual_items": 10})
    says, ages = np.minimum(10 / n, 1), TIME.max() - greatest(TIME)
    counts = (np.log(0.3 + says @ 0.5 ** (ages / life)) for life in (1, 4, 9))
    check(signal, history, dict(zip(["short", "long", "slow"], counts, strict=True)))


@pytest.mark.parametrize("half_life", [2, np.inf])
@pytest.mark.parametrize("of_targets", [False, True])
def test_a_count_as_of_a_moment_is_that_of_the_rows_before_it(half_life, of_targets):
    count, moments = FadedCount(half_life, of_targets, usual_items=10), np.array([0.5, 3.0, 11.0])
    gains = count.gains(history_of(LOG, SHAPE, [False, True]), moments).toarray()
    for number, moment in enumerate(moments):
        last = greatest(np.where((moment > TIME) & (of_targets <= EVENT), TIME, -np.inf))
        shares = (last > -np.inf) * 0.5 ** ((moment - last.clip(-1)) / half_life)
        found = count.kept_share(moment - moments[: number + 1]) @ gains[: number + 1]
        np.testing.assert_allclose(found, np.minimum(10 / n, 1) @ shares)


@pytest.mark.parametrize(
    ("n_items", "n_users", "k"),
    [(7999, 100, 64), (8000, 100, 128), (25_000, 100, 192), (25_000, 10**6, 64)],
)
def test_a_wider_catalogue_gets_longer_vectors_while_they_fit(n_items, n_users, k):
    survey = Survey(None, n_users, np.full(n_items, 2), False, False, None, 200, 0)
    assert taste.Taste.choose_params(survey)["k"] == k
    assert taste.Taste.choose_params(replace(survey, k=5))["k"] == 5


def test_repeats():
    signal, history = fit("repeats", span=100)
    since, first = np.where(X, -greatest(-AGE), 0), np.where(X, greatest(AGE), 0)
    gaps = (first - since) / (COUNTS - 1).clip(1)
    logs, again = np.log(np.where(gaps, gaps, 1)), COUNTS > 1
    usual = np.exp((logs.sum(axis=0) + 0.1 * logs[again].mean()) / (again.sum(axis=0) + 0.1))
    gaps, idle = np.where(again, gaps, usual), TIME.max() - greatest(TIME).max(axis=1)[:, None]
    rates = (again.sum(axis=0) + 0.5) / (p + 2)
    waits = np.where(X * (gaps > since), gaps - since, 1e9)
    expected = with_roots(rate=X * rates, strength=STRENGTHS, steps=STEPS) | {
        "had": 1,
        "count": np.log1p(COUNTS),
        "habit": np.log((COUNTS.sum(axis=1) - n + 0.5) / (n + 2))[:, None],
        "n_items": np.log(n)[:, None],
        "short": np.log1p(summed(0.5**AGE)),
        "medium": np.log1p(summed(0.5 ** (AGE / 4))),
        "long": np.log1p(summed(0.5 ** (AGE * 0.06))),
        "since": np.log1p(3 * (since + idle)),
        "wait": np.log1p(3 * (gaps - since).clip(0)),
        "soonest": (waits < 1e9) / (1 + 3 * (waits - waits.min(axis=1, keepdims=True))),
        "overdue": np.log1p((since / gaps - 1).clip(0)),
    }
    check(signal, history, {name: X * values for name, values in expected.items()})


def test_repeats_of_each_type():
    expected = {"count": np.log1p(summed(EVENT))}
    expected["any_medium"] = np.log1p(summed(0.5 ** (AGE / 4)))
    for code in (0, 1):
        faded = summed((code == EVENT) * 0.5 ** ((TIME.max() - TIME) / 4))
        counts = summed(code == EVENT)
        expected |= {f"had_{code}": counts > 0, f"count_{code}": np.log1p(counts)}
        expected[f"lately_{code}"] = np.sqrt(faded)
    check(*fit("repeats", typed=True, span=100), expected, all_of_them=False)


def test_together():
    C = X.T / np.sqrt(n) @ X / np.sqrt(np.outer(p, p)) * (1 - np.eye(N_ITEMS))
    nearest = query(top(ALL / np.sqrt(p) @ X.T / np.sqrt(n)) ** 2)
    expected = with_roots(
        all=ALL @ C,
        close=ALL @ C**2,
        rare=ALL / np.sqrt(p) @ C,
        unweighted=query(X) @ C,
        two_hops=top(ALL @ C) @ C,
        nearest_users=nearest @ X,
    )
    check(*fit("together"), expected)


def test_order():
    steps = LOG.assign(back=BACK).drop_duplicates(["user", "back", "item"])
    back, items = steps["back"].to_numpy(), steps["item"].to_numpy()
    sizes = steps.groupby(["user", "back"])["item"].transform("size").to_numpy()
    M, D = np.zeros((2, N_ITEMS, N_ITEMS))
    for rows in steps.groupby("user").indices.values():
        for a, b in product(rows, rows):
            d, weight = back[a] - back[b], (items[a] != items[b]) / np.sqrt(sizes[a] * sizes[b])
            if abs(d) <= 4:
                M[items[a], items[b]] += weight * (1 / d if d > 0 else 0.5 / -d if d else 1)
            D[items[a], items[b]] += weight * {1: 1, 2: 0.3}.get(d, 0)
    N, D = M / np.outer(p**0.6, p**0.4), D / (p[:, None] + 3)
    late = (summed(0.7**BACK).sum(axis=0) + 3 * np.mean(0.7**BACK)) / (COUNTS.sum(axis=0) + 3)
    expected = with_roots(
        short=SHORT @ N,
        last=LAST @ N,
        long=LONG @ N,
        agreed=SHORT @ np.sqrt(N),
        preceding=SHORT @ N.T,
        following=LAST @ D,
        short_two_hops=top(SHORT @ N) @ N,
        last_two_hops=top(LAST @ N) @ N,
    )
    check(*fit("order", params={"window": 4}), expected | {"lateness": np.log(late)})


@pytest.mark.parametrize("ordered", [False, True])
def test_taste(ordered):
    signal, history = fit("taste", uses_order=ordered)
    V = signal.vectors[:, :3].astype(float)
    weights = np.where(X > 0, STRENGTHS / STRENGTHS[X > 0].mean(), 0.2)
    systems = V.T * weights[:, None] @ V + signal.penalty * np.eye(3)
    U = np.linalg.solve(systems, ((weights * X) @ V)[..., None])[..., 0]
    sizes = np.sum(V**2, axis=0) / np.mean(np.sum(V**2, axis=0))
    filters = {"wals": 1, "broad": sizes**0.5, "niche": (sizes + 0.1) ** -0.5}
    queries = {"last": LAST, "short": SHORT} if ordered else {"all": ALL}
    expected = {name: U * factors @ V.T for name, factors in filters.items()}
    expected |= {name: weights @ unit(V) @ unit(V).T for name, weights in queries.items()}
    check(signal, history, expected, atol=4e-3)


def test_taste_converges_to_wals(monkeypatch):
    monkeypatch.setattr(taste, "N_ITER", 100)
    signal, history = fit("taste")
    found = features_of(Plan({"taste": signal}), history)[1][:, 0]
    wals = WALS(k=3, max_iter=100, tol=0, random_state=0).fit(LOG[["user", "item"]], Y)
    expected = wals.user_factors_ @ wals.item_factors_.T
    np.testing.assert_allclose(found, expected.ravel(), atol=5e-3)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_content(kind):
    features = np.random.default_rng(0).normal(size=(N_ITEMS, 4))
    cosines = LONG @ unit(features) @ unit(features).T
    expected = {"cosine": cosines} if kind is np.array else with_roots(cosine=cosines)
    check(*fit("content", kind(features)), expected, atol=1e-4)
