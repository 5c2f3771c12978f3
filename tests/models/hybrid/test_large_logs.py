"""The branches that only large logs take, on a small log with their thresholds lowered."""

import copy

import numpy as np
import pandas as pd
import pytest
from recommenders import score_matrix

from sklearn_recsys import HybridRecommender, load, save
from sklearn_recsys._models.hybrid import holdout, plan, survey
from sklearn_recsys._models.hybrid.signals import together
from sklearn_recsys.datasets import make_interactions


@pytest.fixture(scope="module")
def X():
    return make_interactions(1200, 5000, 25_000, n_tastes=10, order=0.5).X


@pytest.fixture(scope="module")
def model(X):
    return HybridRecommender(k=8, random_state=0).fit(X)


@pytest.mark.parametrize("few_items", [0, 10**6])
@pytest.mark.parametrize("step", [None, 3, 400])
def test_a_shortlist_keeps_the_best_items_and_their_scores(model, X, step, few_items, monkeypatch):
    monkeypatch.setattr(plan, "MAX_EXACT_ITEMS", 10)
    monkeypatch.setattr(plan, "FEW_ITEMS", few_items)
    users, items = model.user_ids_[:200], step and model.item_ids_[::step]
    exact = copy.copy(model).set_params(exact=True)
    one_row = X.drop_duplicates("user")[:200]
    for ask in (
        lambda source: source.recommend_from(one_row, items=items),
        lambda source: source.recommend(users, items=items),
    ):
        found, best = ask(model), ask(exact)
        assert len(found) == len(best)
        assert len(found.merge(best, on=["user", "item", "score"])) >= 0.99 * len(best)
    np.testing.assert_allclose(found["score"], model.predict(found[["user", "item"]]), 1e-12)


@pytest.mark.parametrize("n_left_out", [200, 1500])
def test_lists_without_the_popular_items_stay_exact(X, n_left_out, monkeypatch):
    monkeypatch.setattr(plan, "MAX_EXACT_ITEMS", 200)
    monkeypatch.setattr(plan, "FEW_ITEMS", 0)
    model = HybridRecommender(k=32, random_state=0).fit(X)
    items = X["item"].value_counts().index[n_left_out:]
    visits = pd.DataFrame({"user": range(500), "item": model.item_ids_[:500]})
    found = model.recommend_from(visits, items=items)
    best = model.set_params(exact=True).recommend_from(visits, items=items)
    pd.testing.assert_frame_equal(found, best)


def test_lists_by_taste_alone_stay_exact(X, monkeypatch):
    model = HybridRecommender(k=8, signals=["taste"], random_state=0).fit(X[-6000:])
    best = np.sort(score_matrix(model))[:, :-11:-1]
    monkeypatch.setattr(plan, "MAX_EXACT_ITEMS", 10)
    np.testing.assert_allclose(model.recommend(exclude_seen=False)["score"], best.ravel())


def test_samples_stand_in_for_a_large_log(X, model, path, monkeypatch):
    monkeypatch.setattr(survey, "MAX_EVENTS", 1000)
    monkeypatch.setattr(holdout, "MAX_USERS", 200)
    monkeypatch.setattr(together, "MAX_USERS", 600)
    monkeypatch.setattr(together, "USERS_PER_ITEM", 10)
    sampled = HybridRecommender(k=8, random_state=0).fit(X)
    assert len(sampled._mixture.signals["together"].sample) == 600
    lists = sampled.recommend()
    assert len(lists) > len(lists.merge(model.recommend(), on=["user", "item"])) > len(lists) / 2
    save(sampled, path)
    pd.testing.assert_frame_equal(load(path).recommend(), lists)
