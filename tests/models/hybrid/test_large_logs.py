"""The branches that only large logs take, on a small log with their thresholds lowered."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys import HybridRecommender, load, save
from sklearn_recsys._models.hybrid.fit import holdout, survey
from sklearn_recsys._models.hybrid.score import plan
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
    # A fitted model has made its plan under the usual thresholds.
    model = pickle.loads(pickle.dumps(model))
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


@pytest.mark.parametrize("signals", [["taste"], ["together", "content"]], ids="+".join)
def test_lists_stay_exact_where_paths_do_not_lead_to_the_best_items(X, signals, monkeypatch):
    monkeypatch.setattr(plan, "MAX_EXACT_ITEMS", 10)
    items = X["item"].unique()
    features = np.random.default_rng(0).normal(size=(len(items), 64))
    model = HybridRecommender(k=32, signals=signals, item_features=features, item_ids=items)
    users = model.fit(X).user_ids_[:300]
    model._mixture = replace(
        model._mixture, weights=model._mixture.weights | {"content.cosine": (100, 100)}
    )
    best = copy.copy(model).set_params(exact=True).recommend(users, n=1)
    pd.testing.assert_frame_equal(model.recommend(users, n=1), best)
    # A shortlist would have missed some.
    model._mixture.plan.allows_shortlist = True
    assert not model.recommend(users, n=1).equals(best)


def test_samples_stand_in_for_a_large_log(X, model, path, monkeypatch):
    monkeypatch.setattr(survey, "MAX_EVENTS", 1000)
    monkeypatch.setattr(holdout, "MAX_LISTS", 200)
    monkeypatch.setattr(together, "MAX_USERS", 600)
    monkeypatch.setattr(together, "USERS_PER_ITEM", 10)
    sampled = HybridRecommender(k=8, random_state=0).fit(X)
    assert len(sampled._mixture.signals["together"].sample) == 600
    lists = sampled.recommend()
    assert len(lists) > len(lists.merge(model.recommend(), on=["user", "item"])) > len(lists) / 2
    save(sampled, path)
    pd.testing.assert_frame_equal(load(path).recommend(), lists)
