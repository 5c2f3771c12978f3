"""The loop of `partial_fit` from an unfitted hybrid, whose first batches say little of the log."""

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys import HybridRecommender, load, save
from sklearn_recsys.datasets import make_interactions

pytestmark = pytest.mark.filterwarnings("ignore:Learning the weights takes")


def hybrid(**params):
    return HybridRecommender(k=4, random_state=0, n_jobs=1, **params)


@pytest.fixture(scope="module")
def X():
    return make_interactions(60, 40, 900, events=True).X


@pytest.mark.parametrize(
    ("order", "target", "has_y"),
    [
        (["view", "cart", "purchase"], None, False),
        (["view", "cart", "purchase"], "purchase", True),
        (["purchase", "view", "cart"], ["cart", "purchase"], False),
    ],
)
def test_types_may_come_in_later_batches(X, order, target, has_y, tmp_path):
    def y_of(rows):
        return 2.0 * (rows["event"] == "purchase") if has_y else None

    # With one time for all, the batches hold what a fit does in whatever order they come.
    X, model = X.assign(time=pd.Timestamp("2025-01-01")), hybrid(target=target)
    for name in order:
        batch = X[X["event"] == name]
        save(model.partial_fit(batch, y_of(batch)), tmp_path / "model")
        model = load(tmp_path / "model")
    whole = hybrid(target=target).fit(X, y_of(X))
    pd.testing.assert_series_equal(model.event_weights_, whole.event_weights_)
    pd.testing.assert_frame_equal(model.recommend(n=5), whole.recommend(n=5))


@pytest.mark.parametrize("name", ["View", "buy", 3])
def test_a_known_type_in_another_spelling_is_not_new(X, name):
    model = hybrid(target="purchase").partial_fit(X[:100])
    with pytest.raises(ValueError, match="never met"):
        model.partial_fit(X[100:110].assign(event=name))


def test_a_target_cannot_stay_away_for_long(X):
    others = X[X["event"] != "purchase"]
    model = hybrid().partial_fit(others[:100])
    with pytest.raises(ValueError, match="Set target"):
        model.partial_fit(others.sample(10_000, replace=True, random_state=0))
    with pytest.raises(ValueError, match="no row has the type 'purchse'"):
        hybrid(target="purchse").partial_fit(X)


@pytest.mark.parametrize(
    "times",
    [
        np.array([0, 1, 3, 100, 110, 130]),
        np.array(["2002-06", "2002-07", "2002-08", "2006-01", "2006-02", "2006-03"], "M8[s]"),
    ],
)
def test_the_first_few_rows_do_not_fix_the_unit_of_time(times):
    X = pd.DataFrame({"user": [1, 2, 3] * 2, "item": range(6), "time": times})
    later = pd.concat([X[3:]] * 10)
    model = hybrid().partial_fit(X[:3]).partial_fit(later)
    assert model.item_ids_.tolist() == [0, 1, 2, 3, 4, 5]
