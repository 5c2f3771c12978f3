"""ItemKNN against its formula."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model_files import reloaded
from recommenders import frame, score_matrix, signed_log

from sklearn_recsys import ItemKNN, load, save
from sklearn_recsys._models import knn
from sklearn_recsys._solvers import cooccurrence


def likes_of(X, y):
    return (pd.crosstab(X["user"], X["item"], y, aggfunc="sum") > 0).to_numpy(float)


def formula(likes, popularity_power=0.5, activity_power=0.5):
    n, p = likes.sum(axis=1), likes.sum(axis=0) + 1
    C = likes.T * n**-activity_power @ likes
    np.fill_diagonal(C, 0)
    return C / np.outer(p ** (1 - popularity_power), p**popularity_power)


@pytest.mark.parametrize("powers", [(0.5, 0.5), (0, 1), (0.8, 0)])
@pytest.mark.parametrize("k", [3, 100])
def test_similarities_and_scores_follow_the_formula(k, powers):
    X, y, weights = signed_log(0)
    model = ItemKNN(n_neighbors=k, popularity_power=powers[0], activity_power=powers[1])
    likes, found = likes_of(X, y * weights), model.fit(X, y, weights).similarities_.toarray()
    C = formula(likes, *powers)
    np.testing.assert_allclose(found[found > 0], C[found > 0], rtol=1e-5)
    np.testing.assert_allclose(np.sort(found)[:, -k:], np.sort(C)[:, -k:], rtol=1e-5)
    assert (found > 0).sum(axis=1).max() == min(k, 17)
    np.testing.assert_allclose(score_matrix(model), likes @ found, rtol=1e-5)


def test_a_user_past_the_limit_counts_as_several(monkeypatch):
    monkeypatch.setattr(cooccurrence, "MAX_ITEMS", 3)
    found = ItemKNN().fit(frame([0] * 8, range(8))).similarities_.toarray()
    part = np.arange(8) // 3
    np.testing.assert_allclose(found, ((part[:, None] == part) - np.eye(8)) / 2 / 8**0.5, 1e-6)


def test_similar_items_are_the_stored_neighbours(small):
    model = ItemKNN(n_neighbors=5).fit(small.X)
    row = pd.Series(model.similarities_[[3]].toarray()[0], model.item_ids_)
    expected = row.sort_values(ascending=False, kind="stable")[:5]
    found = model.similar_items(model.item_ids_[3], n=8)
    assert found["neighbor"].tolist() == expected.index.tolist()
    assert found["score"].tolist() == expected.tolist()
    chosen = model.similar_items(
        found["item"][0], among=expected.index[1:], exclude=[expected.index[2]]
    )
    assert chosen["neighbor"].tolist() == expected.index[[1, 3, 4]].tolist()


def test_explain_names_the_users_items_and_sums_to_the_score(small):
    model = ItemKNN().fit(small.X)
    _, item, score, _ = model.recommend(5, n=1).iloc[0]
    parts = model.explain(5, item)
    assert parts["contribution"].sum() == pytest.approx(score, rel=1e-12)
    assert set(parts["source"].dropna()) <= set(small.X.query("user == 5")["item"])
    assert abs(parts.query("kind == 'baseline'")["contribution"].item()) < 1e-6
    assert model.explain(-1, item)["kind"].tolist() == ["baseline"]


def test_recommend_from_a_training_history_and_with_a_dislike(small):
    model, rows = ItemKNN().fit(small.X), small.X.query("user == 5")
    pd.testing.assert_frame_equal(model.recommend_from(rows), model.recommend(5))
    first = rows["item"].iloc[0]
    disliked = model.recommend_from(rows, np.r_[-1, np.ones(len(rows) - 1)])
    pd.testing.assert_frame_equal(disliked, model.recommend_from(rows[1:], exclude=[first]))


def test_a_user_with_only_dislikes_gets_the_fallback():
    X = [(1, "jam"), (1, "tea"), (2, "tea"), (3, "egg"), (3, "tea"), (4, "egg")]
    model = ItemKNN().fit(X, [1, 1, 1, 1, 1, -1])
    assert model.recommend(4)["item"].tolist() == ["tea", "jam"]
    assert model.recommend_from([(9, "egg")], [-1])["item"].tolist() == ["tea", "jam"]
    assert model.predict([(4, "tea")]) == model.predict([(9, "tea")]) == 3
    with pytest.raises(ValueError, match="0 or less for every pair"):
        ItemKNN().fit(X, np.zeros(6))


@pytest.mark.parametrize("rule", [{}, {"candidates": {0: ["b", "c", "d", "e"]}}])
def test_a_short_list_is_filled_by_popularity(rule):
    users_of = {"a": [0, 1], "b": [1], "c": [2], "d": range(3, 51), "e": [51, 52]}
    model = ItemKNN().fit([(user, item) for item in users_of for user in users_of[item]])
    listed = model.recommend(0, **rule)
    assert listed["item"].tolist() == ["b", "d", "e", "c"]
    assert listed["score"].tolist() == [model.predict([(0, "b")])[0], 0, 0, 0]


def updated(model, X, y, cuts):
    for start, stop in pairwise([0, *cuts, len(X)]):
        model.partial_fit(X[start:stop], y[start:stop])
    return model.similarities_.toarray()


def test_a_small_log_is_counted_afresh_in_an_update():
    X, y, _ = signed_log(0)
    found = updated(ItemKNN(n_neighbors=4), X, y, [20, 390])
    np.testing.assert_array_equal(found, ItemKNN(n_neighbors=4).fit(X, y).similarities_.toarray())


def test_adding_to_the_counts_is_exact_if_none_is_cut_or_weighted(monkeypatch):
    monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)
    monkeypatch.setattr(knn, "MAX_CHANGED_SHARE", np.inf)
    X, y = signed_log(0)[0], np.ones(400)
    found = updated(ItemKNN(popularity_power=0.3, activity_power=0), X, y, [9, 30, 30, 200, 399])
    np.testing.assert_allclose(found, formula(likes_of(X, y), 0.3, 0), rtol=1e-5)


@pytest.mark.parametrize("kind", ["added", "taken away"])
def test_the_log_is_counted_afresh_once_a_hundredth_has_changed(small, path, kind, monkeypatch):
    monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)
    X, y = small.X.sample(frac=1, random_state=0), np.ones(2400)
    if kind == "taken away":
        X, y = pd.concat([X[:2355], X[:45]]), np.repeat([1, -1], [2355, 45])
    model, is_exact = ItemKNN(n_neighbors=4).fit(X[:2355]), []
    for stop in (2370, 2385, 2400):
        model = reloaded(model, path).partial_fit(X[stop - 15 : stop], y[stop - 15 : stop])
        refit = ItemKNN(n_neighbors=4).fit(X[:stop], y[:stop])
        is_exact.append((model.similarities_ != refit.similarities_).nnz == 0)
    assert is_exact == [False, True, False]


@pytest.mark.parametrize("cuts", [[], [100, 390]], ids=["fit", "updates"])
@pytest.mark.parametrize("min_count", [2, 7, 300])
def test_min_count_comes_before_the_cut(min_count, cuts, monkeypatch):
    monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)
    X, y, _ = signed_log(0)
    found, likes = updated(ItemKNN(n_neighbors=3, min_count=min_count), X, y, cuts), likes_of(X, y)
    expected = formula(likes) * (likes.T @ likes >= min_count)
    np.testing.assert_allclose(np.sort(found)[:, -3:], np.sort(expected)[:, -3:], rtol=1e-5)
    assert not found[expected == 0].any()


@pytest.mark.parametrize("cuts", [[], [380, 390]], ids=["fit", "updates"])
def test_counts_and_lifts_are_those_of_the_log(cuts, tmp_path):
    X, y, _ = signed_log(1)
    model, likes = ItemKNN(min_count=2), likes_of(X, y)
    updated(model, X, y, cuts)
    save(model, tmp_path / "model")
    both, shares = likes.T @ likes, likes.mean(axis=0)
    for found in (
        model.similar_items(None, 4, counts=True),
        load(tmp_path / "model").similar_items([9, 2], counts=True),
    ):
        i, j = found["item"], found["neighbor"]
        assert found["count"].tolist() == both[i, j].tolist()
        np.testing.assert_allclose(found["lift"], both[i, j] / len(likes) / shares[i] / shares[j])
    assert model.similar_items([], counts=True).columns[-2:].tolist() == ["count", "lift"]
    one_by_one = pd.concat([model.similar_items(i) for i in model.item_ids_], ignore_index=True)
    pd.testing.assert_frame_equal(model.similar_items(None), one_by_one)


def test_a_released_file_has_counts():
    model = load(Path(__file__).parents[1] / "fixtures/format-2/ItemKNN.model")
    found = model.similar_items(None, counts=True)
    assert model.min_count == 1
    assert found["count"].min() >= 1
    assert found["lift"].min() > 0
