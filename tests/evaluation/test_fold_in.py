"""Folds that hold out whole users."""

import numpy as np
import pandas as pd
import pytest
from recommenders import ALL, frame
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate

from sklearn_recsys import WALS, CollaborativeFilter, HybridRecommender, MostPopular
from sklearn_recsys.metrics import ranking_report, ranking_scorer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def tastes(n_users=60):
    """Sorted by user. Each has all 6 items of one of 5 tastes, which any 3 of them give away."""
    users, places = np.divmod(np.arange(6 * n_users), 6)
    return frame(users, users % 5 * 6 + places)


def opinions():
    """Sorted by user. Half of the users like the even items, and the others the odd ones."""
    users, items = np.divmod(np.arange(60 * 20), 20)
    return frame(users, items), 1 + 4.0 * ((users + items) % 2)


@pytest.mark.parametrize("name", ["WALS", "WeightedMF", "ItemKNN", "Hybrid"])
def test_half_of_a_users_rows_find_the_rest(name):
    X = tastes()
    model, test = ALL[name](X).fit(X[:240]), X[240:]
    assert model.score(test) == 1
    assert ranking_scorer("precision", n=6)(model, test) == 0.5
    with pytest.warns(UserWarning, match="100% of the test users"):
        assert ranking_report(model, test)["ndcg"] < 0.4


@pytest.mark.parametrize("scoring", [None, ranking_scorer()], ids=repr)
def test_a_search_with_the_default_folds_finds_the_rank(scoring):
    search = GridSearchCV(WALS(random_state=0), {"k": [1, 5]}, scoring=scoring).fit(tastes(61))
    assert search.best_params_ == {"k": 5}
    assert search.best_score_ == 1


def test_rating_models_fold_in_too():
    X, y = opinions()
    model = CollaborativeFilter(k=1, reg_lambda=0.1, random_state=0)
    scores = cross_validate(model, X, y, cv=7, return_train_score=True)
    assert min(*scores["test_score"], *scores["train_score"]) > 0.95
    with pytest.warns(UserWarning, match=r"of these \d+ users.*cv=PerUserKFold\(\)"):
        cross_val_score(
            model, X.drop(index=X.index[::7]), np.delete(y, np.s_[::7]), cv=3, scoring="r2"
        )


@pytest.mark.parametrize("name", ALL)
def test_the_order_of_rows_does_not_matter(name, small):
    is_test = (small.X["user"] % 4 == 0).to_numpy()
    X, y = small.X[["user", "item"]], small.y
    model = ALL[name](X).fit(X[~is_test], y[~is_test])
    X, y = pd.concat([X[is_test], X[is_test][:50]]), np.append(y[is_test], np.full(50, 2))
    assert model.score(X, y) == pytest.approx(model.score(X[::-1], y[::-1]))


def test_a_later_period_is_left_as_it_is():
    X, y = opinions()
    X = X.assign(time=np.arange(len(X)))
    ranker, rater = WALS(k=2).fit(X[:800]), CollaborativeFilter(k=1).fit(X[:800], y[:800])
    test = X[800:][y[800:] > 1]
    with pytest.warns(UserWarning, match="100% of the test users"):
        assert ranker.score(test) == ranking_report(ranker, test)["ndcg"]
    assert rater.score(X[800:], y[800:]) == r2_score(y[800:], rater.predict(X[800:]))


def test_buying_again_is_judged_on_repeats():
    users = np.arange(200) // 4
    X = frame(users, users % 25)
    assert MostPopular(per_user=True).fit(X[:100]).score(X[100:]) == 1


def test_a_model_of_the_next_item_gets_the_earlier_half():
    users, time = np.divmod(np.arange(203 * 6), 6)
    X = frame(users, (users + time) % 40).assign(time=time)
    model = HybridRecommender(k=4, random_state=0).fit(X[:1000])
    assert ranking_scorer("precision", n=1)(model, X[1000:]) == 1
