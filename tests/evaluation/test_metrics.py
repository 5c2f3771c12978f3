"""The ranking metrics against their definitions."""

import math

import numpy as np
import pandas as pd
import pytest
from recommenders import frame
from sklearn.model_selection import train_test_split

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.metrics import ranking_report, ranking_scorer


@pytest.mark.parametrize(("n", "min_rating"), [(10, None), (3, 4), (200, 2)])
def test_metrics_match_their_definitions(small, n, min_rating):
    X, test, _, y = train_test_split(small.X, np.asarray(small.y), test_size=0.3, random_state=0)
    X = X[(X["user"] % 10 != 0) & (X["item"] % 10 != 0)]
    model, rows, shown = WALS(k=4, random_state=0).fit(X), [], []
    for user, liked in test[y >= (min_rating or 1)].groupby("user")["item"]:
        listed = model.recommend(user, n)["item"].tolist()
        ranks = [rank for rank, item in enumerate(listed, 1) if item in set(liked)]
        possible = min(n, len(liked))
        best = sum(1 / math.log2(rank + 1) for rank in range(1, possible + 1))
        shown += listed
        rows.append(
            {
                "ndcg": sum(1 / math.log2(rank + 1) for rank in ranks) / best,
                "precision": len(ranks) / n,
                "recall": len(ranks) / len(liked),
                "map": sum(found / rank for found, rank in enumerate(ranks, 1)) / possible,
                "mrr": 1 / ranks[0] if ranks else 0,
                "hit_rate": float(bool(ranks)),
            }
        )
    expected = pd.DataFrame(rows).mean()
    expected["coverage"] = len(set(shown)) / X["item"].nunique()
    expected["novelty"] = -np.log2(X["item"].value_counts()[shown] / X["user"].nunique()).mean()
    pd.testing.assert_series_equal(
        ranking_report(model, test, y, n, min_rating=min_rating), expected
    )
    assert ranking_scorer("map", n, min_rating=min_rating)(model, test, y) == pytest.approx(
        expected["map"]
    )


def test_repeats_count_only_when_asked():
    model = MostPopular().fit(frame([1, 2, 2, 3], ["a", "a", "b", "c"]))
    test = frame([1, 2, 3], ["a", "a", "a"])
    with pytest.warns(UserWarning, match="exclude_seen=False"):
        assert ranking_report(model, test, n=1)["coverage"] == 1 / 3
    assert ranking_report(model, test, n=1, exclude_seen=False)["precision"] == 1


@pytest.mark.filterwarnings("ignore:100% of the relevant")
def test_nothing_relevant_has_no_score():
    model = MostPopular().fit(frame([1, 2], ["a", "b"]))
    with pytest.raises(ValueError, match="No test row is relevant"):
        model.score(frame([1], ["b"]), [0])
    with pytest.raises(ValueError, match="If the model was fitted on these rows"):
        model.score(frame([1], ["a"]))
    with pytest.raises(ValueError, match="min_rating=4 needs ratings"):
        ranking_report(model, frame([1], ["b"]), min_rating=4)


@pytest.mark.filterwarnings("ignore:67% of the test users")
def test_value_is_the_mean_worth_of_a_lists_hits():
    model = MostPopular().fit([("u0", "tea"), ("u0", "jam"), ("u3", "tea"), ("u3", "egg")])
    test = [("u1", "tea"), ("u1", "egg"), ("u1", "jam"), ("u2", "tea"), ("u3", "tea")]
    prices = pd.Series({"tea": 30, "egg": -2.0, "jam": 500})
    # The lists are tea and egg, and u3 has nothing relevant.
    report = ranking_report(model, test, n=2, item_values=prices)
    assert report["value"] == (28 + 30) / 2
    assert report.drop("value").equals(ranking_report(model, test, n=2))
    assert ranking_scorer("value", 2, item_values=prices.to_dict())(model, test[:1]) == 30
    with pytest.warns(UserWarning, match="1 of the 3 relevant test items"):
        assert ranking_report(model, test, n=2, item_values=prices[1:])["value"] == -1
    with pytest.raises(ValueError, match="Pass item_values"):
        ranking_scorer("value")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1.0], "Series or a dict"),
        ({"jam": "dear"}, "'dear', which is no finite number"),
        ({"jam": np.nan}, "no finite number"),
        ({"JAM": 1}, "none of the relevant test items"),
        ({7: 1}, "item ids are strings"),
        (pd.Series([1, 2], ["jam", "jam"]), "more than one"),
    ],
)
def test_bad_item_values(values, message):
    model = MostPopular().fit([("u1", "tea"), ("u2", "jam")])
    with pytest.raises((TypeError, ValueError), match=message):
        ranking_report(model, [("u1", "jam")], item_values=values)
