"""Each signal's features against dense NumPy, written from the formulas in the manual."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn_recsys._models.hybrid.ranked_events import Events
from sklearn_recsys._models.hybrid.signal import Settings

from sklearn_recsys import WALS
from sklearn_recsys._data.events import Rows
from sklearn_recsys._models.hybrid import taste, terms, together
from sklearn_recsys._models.hybrid.history import History
from sklearn_recsys._models.hybrid.mixture import SIGNALS
from sklearn_recsys._solvers.neighbors import Cells
from sklearn_recsys._utils.threads import Threads

SHAPE = N_USERS, N_ITEMS = 30, 25
SETTINGS = Settings(k=3, w0=0.2, n_neighbors=N_ITEMS, ordered=True, features=None, seed=0)

rng = np.random.default_rng(0)
LOG = pd.DataFrame({"user": rng.integers(0, N_USERS, 450), "time": rng.integers(0, 12, 450)})
LOG["item"] = (LOG["user"] % 3 * 8 + rng.geometric(0.15, 450)) % N_ITEMS
LOG = LOG.drop_duplicates().assign(y=lambda log: rng.uniform(0.5, 4, len(log)))
USER, ITEM, TIME, Y = (LOG[name].to_numpy() for name in ["user", "item", "time", "y"])
BACK = LOG.groupby("user")["time"].rank("dense", ascending=False).to_numpy() - 1


def summed(values):
    return sparse.coo_array((values, (USER, ITEM)), SHAPE).toarray()


COUNTS = summed(np.ones(len(LOG)))
X = (COUNTS > 0) * 1.0
n, p = X.sum(axis=1), X.sum(axis=0) + 1
FADES = {"last": BACK == 0, "short": 0.7**BACK, "long": 1 / (1 + BACK / 3)}
STRENGTHS = {name: summed(fade * np.log2(1 + Y)) for name, fade in FADES.items()}
STRENGTHS["all"] = np.log2(1 + summed(Y))
LAST, SHORT, LONG, ALL = (s / s.sum(axis=1, keepdims=True) for s in STRENGTHS.values())


@pytest.fixture
def history(monkeypatch):
    monkeypatch.setattr(terms, "N_MIDDLES", 5)
    monkeypatch.setattr(together, "N_NEAREST", 5)
    rows = Rows(USER.astype(np.int32), ITEM.astype(np.int32), Y, None, TIME)
    return History(Events.of(rows, SHAPE, Threads(1)), Threads(1))


def top(matrix, k=5):
    return matrix * (np.argsort(-matrix.round(9), kind="stable").argsort() < k)


def with_roots(*products):
    return [feature for s in products for feature in (s, np.sqrt(s.clip(0)))]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def check(signal, history, expected, atol=1e-5):
    """The features, their weighted sum, and its split by the user's items."""
    cells, own = Cells.everywhere(*SHAPE), signal.terms(history)
    found = [feature.reshape(SHAPE) for term in own for feature in term.features(cells)]
    np.testing.assert_allclose(found, [np.broadcast_to(e, SHAPE) for e in expected], 1e-4, atol)
    for term in signal.terms(History(history.events.take(np.array([4])), Threads(1))):
        weights, out = np.linspace(1, -2, term.size), np.zeros(N_ITEMS)
        term.add_to(out, Cells.everywhere(1, N_ITEMS), weights)
        np.testing.assert_allclose(out, weights @ [found.pop(0)[4] for _ in weights], atol=1e-5)
        if not isinstance(term, terms.Offsets):
            shares = [sum(s.sum() for _, s in term.shares(j, weights)) for j in range(N_ITEMS)]
            np.testing.assert_allclose(shares, out, atol=3 * atol)


def fit(name, history, **settings):
    return SIGNALS[name].fit(history, replace(SETTINGS, **settings))


def test_popularity(history):
    check(fit("popularity", history), history, [np.log(p)])


def test_trend(history):
    ages = (TIME[:, None] < TIME).mean(axis=1)
    expected = [np.log(0.3 + summed(0.5 ** (ages / life)).sum(axis=0)) for life in (0.01, 0.1)]
    check(fit("trend", history), history, expected)


def test_repeats(history):
    rates = ((COUNTS > 1).sum(axis=0) + 0.5) / (p + 2)
    expected = with_roots(STRENGTHS["long"], STRENGTHS["all"], X, X * rates)
    check(fit("repeats", history), history, expected)


def test_together(history):
    C = X.T / np.sqrt(n) @ X / np.sqrt(np.outer(p, p)) * (1 - np.eye(N_ITEMS))
    nearest = top(ALL / np.sqrt(p) @ X.T / np.sqrt(n)) ** 2
    nearest /= nearest.sum(axis=1, keepdims=True)
    products = ALL @ C, ALL @ C**2, ALL / np.sqrt(p) @ C, top(ALL @ C) @ C, nearest @ X
    check(fit("together", history), history, with_roots(*products))


def test_order(history):
    sizes = LOG.groupby(["user", "time"])["item"].transform("size").to_numpy()
    reach = round(10 / LOG.groupby(["user", "time"]).size().mean())
    M, D = np.zeros((2, N_ITEMS, N_ITEMS))
    for rows in LOG.groupby("user").indices.values():
        for a, b in product(rows, rows):
            d, weight = BACK[a] - BACK[b], (ITEM[a] != ITEM[b]) / np.sqrt(sizes[a] * sizes[b])
            if abs(d) <= reach:
                M[ITEM[a], ITEM[b]] += weight * (1 / d if d > 0 else 0.5 / -d if d else 1)
            D[ITEM[a], ITEM[b]] += weight * {1: 1, 2: 0.3}.get(d, 0)
    N, D = M / np.outer(p**0.6, p**0.4), D / (p[:, None] + 3)
    late = (summed(0.7**BACK).sum(axis=0) + 3 * np.mean(0.7**BACK)) / (COUNTS.sum(axis=0) + 3)
    products = [query @ N for query in (SHORT, LAST, LONG, top(SHORT @ N), top(LAST @ N))]
    products += [SHORT @ np.sqrt(N), SHORT @ N.T, LAST @ D]
    check(fit("order", history), history, [*with_roots(*products), np.log(late)])


@pytest.mark.parametrize("ordered", [False, True])
def test_taste(history, ordered):
    signal = fit("taste", history, ordered=ordered)
    V = signal.vectors[:, :3].astype(float)
    weights = np.where(X > 0, STRENGTHS["all"] / STRENGTHS["all"][X > 0].mean(), 0.2)
    systems = V.T * weights[:, None] @ V + signal.penalty * np.eye(3)
    U = np.linalg.solve(systems, ((weights * X) @ V)[..., None])[..., 0]
    sizes = np.sum(V**2, axis=0) / np.mean(np.sum(V**2, axis=0))
    expected = [U * factors @ V.T for factors in (1, sizes**0.5, (sizes + 0.1) ** -0.5)]
    expected += [query @ unit(V) @ unit(V).T for query in ([LAST, SHORT] if ordered else [ALL])]
    check(signal, history, expected, atol=4e-3)


def test_taste_converges_to_wals(history, monkeypatch):
    monkeypatch.setattr(taste, "N_ITER", 100)
    found = fit("taste", history).terms(history)[0].feature(Cells.everywhere(*SHAPE))
    wals = WALS(k=3, max_iter=100, tol=0, random_state=0).fit(LOG[["user", "item"]], Y)
    expected = wals.user_factors_ @ wals.item_factors_.T
    np.testing.assert_allclose(found, expected.ravel(), atol=5e-3)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_content(history, kind):
    features = np.random.default_rng(0).normal(size=(N_ITEMS, 4))
    cosines = LONG @ unit(features) @ unit(features).T
    expected = [cosines] if kind is np.array else with_roots(cosines)
    check(fit("content", history, features=kind(features)), history, expected, atol=1e-4)
