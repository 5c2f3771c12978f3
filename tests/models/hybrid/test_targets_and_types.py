"""Views, carts and purchases."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

from benchmarks import raw_logs
from sklearn_recsys import HybridRecommender
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import TimeSplit


def hybrid(**params):
    defaults = {"k": 8, "event_col": "event", "target": "purchase", "random_state": 0}
    return HybridRecommender(**defaults | params)


@pytest.fixture(scope="module")
def X():
    return make_interactions(400, 150, 12_000, n_tastes=4, events=True).X


@pytest.fixture(scope="module")
def model(X):
    return hybrid().fit(X)


def test_only_a_purchase_counts_as_seen(model, X):
    pairs = X.groupby(["user", "item"])["event"].agg(lambda types: "purchase" in set(types))
    listed = model.recommend(n=150).set_index(["user", "item"]).index
    assert pairs.index.isin(listed).tolist() == (~pairs).tolist()


def test_items_that_are_viewed_and_never_bought_are_seldom_listed(model, X):
    assert raw_logs.never_bought(X, model) < 0.02
    untyped = hybrid(event_col=None, target=None).fit(X.drop(columns="event"))
    assert raw_logs.never_bought(X, untyped) > 0.04


def test_a_cart_counts_for_more_than_a_view(model, X):
    weights = model.event_weights_
    assert weights["view"] < weights["cart"] < weights["purchase"] == 1
    item = X.query("event == 'purchase'")["item"].mode()[0]
    visit = pd.DataFrame({"user": [1, 2], "item": item, "event": ["view", "cart"]})
    viewed, carted = model.recommend_from(visit, items=[item])["score"]
    assert carted > viewed


def test_transform_and_explain_sum_to_predict(model, X):
    rows = X.drop_duplicates("event")
    scores = model.predict(rows)
    np.testing.assert_allclose(model.transform(rows).sum(axis=1), scores)
    pairs = zip(rows["user"], rows["item"], strict=True)
    np.testing.assert_allclose([model.explain(*p)["contribution"].sum() for p in pairs], scores)


def test_a_search_judges_by_the_target(X):
    cv = TimeSplit(1, test_size="365D")
    search = GridSearchCV(hybrid(), {"n_neighbors": [50]}, cv=cv, refit=False).fit(X)
    train, test = (X.iloc[rows] for rows in next(cv.split(X)))
    bought = [rows.query("event == 'purchase'")[["user", "item"]] for rows in (train, test)]
    lists = hybrid(n_neighbors=50).fit(train).recommend(bought[1]["user"].unique())
    expected = ranking_report(lists, bought[1], train=bought[0])["ndcg"]
    assert search.best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(
    ("params", "change", "message"),
    [
        ({"target": "buy"}, {}, "'buy'.*'cart', 'purchase', 'view'"),
        ({"event_col": None}, {}, "needs event types.*'event'.*Set event_col"),
        ({}, {"event": lambda X: X["event"].shift()}, "row 0.*'cart', 'purchase', 'view'"),
        ({"target": 1}, {"event": lambda X: X.index % 33}, "33.*32"),
        ({"event_col": "item"}, {}, "column of the users or the items"),
    ],
)
def test_bad_types_are_named(X, params, change, message):
    with pytest.raises(ValueError, match=message):
        hybrid(**params).fit(X.assign(**change))


def test_a_visit_needs_known_types(model, X):
    with pytest.raises(ValueError, match=r"'wish'.*'cart', 'purchase', 'view'"):
        model.recommend_from(X[:3].assign(event="wish"))


def test_a_model_without_types_takes_no_views_unless_told_to_ignore_types(X):
    X = X[X["user"] <= 20]
    bare = X.drop(columns="event")
    with pytest.raises(ValueError, match="fitted without types"):
        hybrid(event_col="auto", target=None).fit(bare).partial_fit(X)
    hybrid(event_col=None, target=None).fit(bare).partial_fit(X)
    with pytest.warns(UserWarning, match="takes 30 users .* The signals get fixed weights"):
        assert hybrid().fit(X).holdout_scores_.empty
