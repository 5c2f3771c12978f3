"""Items that have features and no rows."""

import copy

import numpy as np
import pandas as pd
import pytest
from model_files import reloaded
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from recommenders import frame, score_matrix
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks import new_items
from sklearn_recsys import HybridRecommender
from sklearn_recsys._models.hybrid.signals import content
from sklearn_recsys._models.hybrid.signals.newcomers import Newcomers
from sklearn_recsys._utils.threads import Threads
from sklearn_recsys.metrics import ranking_report

N_ITEMS, N_TOPICS = 400, 20
TOPICS = np.arange(N_ITEMS) % N_TOPICS
every_kind = pytest.mark.parametrize(
    "kind", [np.asarray, sparse.csr_array], ids=["dense", "sparse"]
)


def words():
    """Each item has one of its topic's 3 words, which a cosine cannot link, and two at random."""
    rng, found = np.random.default_rng(0), np.zeros((N_ITEMS, 100))
    found[np.arange(N_ITEMS), 3 * TOPICS + rng.integers(3, size=N_ITEMS)] = 1
    found[np.arange(N_ITEMS)[:, None], rng.integers(60, 100, (N_ITEMS, 2))] = 1
    return found


def log(new_share):
    """Twenty items are born each day from day 5 on, and take this share of that day's picks."""
    rng = np.random.default_rng(0)
    users, times = rng.integers(500, size=5000), np.sort(rng.uniform(4, 20, 5000))
    days = np.where(rng.random(5000) < new_share, times, rng.uniform(0, times.astype(int)))
    return frame(users, N_TOPICS * days.astype(int) + users % N_TOPICS).assign(time=times)


def fit(X, features, **params):
    ids = None if features is None else np.arange(features.shape[0])
    return HybridRecommender(
        k=32, item_features=features, item_ids=ids, random_state=0, **params
    ).fit(X)


@every_kind
def test_among_themselves_they_rank_better_than_by_the_cosine(kind):
    X = log(0)[["user", "item"]]
    is_new = X["item"].between(40, 119)
    task = new_items.Task(X[~is_new], X[is_new], pd.Series(range(N_ITEMS)), np.arange(40, 120))
    cosine = task.measure(new_items.cosine_lists(task, words(), 10))
    assert task.measure(fit(task.train, kind(words()))) > 1.3 * cosine


@every_kind
def test_they_get_places_as_far_as_the_log_shows_that_they_are_picked(kind):
    def share_of_places(X):
        return (fit(X[X["time"] < 19], kind(words())).recommend(n=3)["item"] >= 380).mean()

    assert share_of_places(log(0.7)) > 0.15
    assert share_of_places(log(0).query("item < 80")) < 0.01


@pytest.mark.parametrize("times", ["clock", "positions"])
def test_a_flood_of_them_in_an_update_lowers_the_level_of_each(times):
    X = log(0.7).query("time < 19")
    if times == "positions":
        X = X.assign(time=X.groupby("user").cumcount())
    model, stock = fit(X, words()[:380]), np.tile(words(), (4, 1))
    one, flooded = (
        copy.copy(model).partial_fit([], item_features=stock[:n], item_ids=380 + np.arange(n))
        for n in (1, len(stock))
    )
    assert flooded.predict([(0, 380)]) < one.predict([(0, 380)]) - 3


@every_kind
def test_features_may_come_before_or_after_the_first_row(kind):
    X = log(0.7).query("time < 19")
    model, row = fit(X, kind(words()[:380])), X[-1:].assign(item=380)
    features = {"item_features": kind(words()[[380]]), "item_ids": [380]}
    early = copy.copy(model).partial_fit([], **features).partial_fit(row)
    with pytest.warns(UserWarning, match="no row in item_features"):
        model.partial_fit(row)
    pairs = frame(np.arange(40), np.full(40, 380))
    late = model.partial_fit([], **features)
    assert_allclose(late.predict(pairs), early.predict(pairs), atol=0.05)


@every_kind
def test_noise_costs_known_items_next_to_nothing(kind):
    X = log(0)[["user", "item"]].drop_duplicates().sample(frac=1, random_state=0)
    noise = kind(np.random.default_rng(0).permutation(words())[:380])
    plain, noisy = (ranking_report(fit(X[600:], x), X[:600])["ndcg"] for x in (None, noise))
    assert noisy > 0.98 * plain


@every_kind
def test_an_added_item_is_listed_at_once_and_what_it_borrows_fades(kind, path):
    X, features = log(0.7).query("time < 19"), kind(words())
    model = fit(X, features[:380])
    model.partial_fit([], item_features=features[380:], item_ids=np.arange(380, 400))
    lists = model.recommend(items=range(380, 400), n=1)
    assert (TOPICS[lists["item"]] == lists["user"] % N_TOPICS).mean() > 0.8
    assert_allclose(
        model.recommend(exclude_seen=False)["score"],
        np.sort(score_matrix(model))[:, :-11:-1].ravel(),
    )
    parts = model.explain(0, 380).query("signal == 'content'").groupby("kind")["contribution"].sum()
    weights, at = model._mixture.weights, model._mixture.signals["content"].newcomers.outputs[0]
    assert parts["baseline"] == pytest.approx(
        weights["content.new"][0] + weights["content.new_users"][0] * at[-1], abs=1e-3
    )
    assert_frame_equal(reloaded(model, path).recommend(), model.recommend())

    picked = copy.copy(model).partial_fit(frame([20, 40, 60, 80], 380).assign(time=X["time"].max()))
    later = picked.explain(0, 380).query("signal == 'content' and kind == 'baseline'")
    assert later["contribution"].item() == pytest.approx(parts["baseline"] / 2, abs=0.02)
    # Forgetting a lender and a newcomer moves the positions of all the others.
    expected = model.predict([(1, 381), (2, 382)])
    assert_allclose(model.forget(items=[0, 380]).predict([(1, 381), (2, 382)]), expected, atol=0.1)


@every_kind
def test_the_loans_and_the_regression_are_those_of_dense_numpy(kind):
    rng = np.random.default_rng(0)
    features, vectors = normalize(rng.random((80, 6))).astype(np.float32), rng.normal(size=(80, 4))
    n_users = np.r_[rng.integers(1, 9, 70), np.zeros(10)]
    found = Newcomers.fit(kind(features), n_users, vectors, Threads(1))
    cosines = features[70:] @ features[:70].T
    loans = normalize(cosines**2 * (cosines >= np.sort(cosines)[:, [-30]]), "l1")
    assert_allclose(found.loans.toarray()[:, :70], loans, atol=1e-6)
    used = vectors[:70, found.lanes]
    targets = np.column_stack([normalize(used), used, np.log(n_users[:70])])
    centred = features - features[:70].mean(axis=0)
    coef = np.linalg.solve(centred[:70].T @ centred[:70] + 2 * np.eye(6), centred[:70].T @ targets)
    assert_allclose(found.outputs, centred[70:] @ coef + targets.mean(axis=0), atol=1e-4)


def test_in_a_large_catalogue_a_word_leads_to_few_items(monkeypatch):
    monkeypatch.setattr(content, "LARGE_CATALOGUE", 100)
    monkeypatch.setattr(content, "ITEMS_PER_FEATURE", 4)
    X = log(0)
    signal = fit(X, sparse.csr_array(words()))._mixture.signals["content"]
    assert np.diff(signal._by_feature.indptr).max() == 4
    n_users = X.groupby("item")["user"].nunique()
    assert n_users[signal._by_feature.indices].mean() > n_users.mean()


def test_a_sequel_is_on_the_page_of_the_first_film(data_dir):
    ratings, films = (
        pd.read_csv(data_dir / "ml-latest-small" / f"{n}.csv") for n in ("ratings", "movies")
    )
    sequel = films[:1].assign(movieId=0, title="Toy Story 4 (2019)")
    model = HybridRecommender(
        item_features=pd.concat([films, sequel]),
        item_ids="movieId",
        signals=["taste", "content"],
        random_state=0,
    )
    assert 0 in model.fit(ratings).similar_items(1)["neighbor"].tolist()
