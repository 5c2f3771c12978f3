"""Intervals and paired tests: against SciPy, and in a simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recommenders import frame
from scipy import stats
from sklearn.model_selection import train_test_split

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys._evaluation.comparison import compare
from sklearn_recsys.metrics import ranking_by_user, ranking_comparison

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_comparison_is_scipys_paired_test(small):
    train, test = train_test_split(small.X, random_state=0)
    sources = {"WALS": WALS(k=4, random_state=0).fit(train), "popular": MostPopular().fit(train)}
    ours, base = (ranking_by_user(s, test, n=5)["recall"] for s in sources.values())
    sources["lists"] = sources["WALS"].recommend(n=80, exclude_seen=False)
    table = ranking_comparison(sources, test, n=5, metric="recall", baseline="popular")
    paired = stats.ttest_rel(ours, base)
    expected = {
        "mean": ours.mean(),
        **dict(zip(["low", "high"], stats.ttest_1samp(ours, 0).confidence_interval(), strict=True)),
        "difference": ours.mean() - base.mean(),
        "difference_low": paired.confidence_interval().low,
        "difference_high": paired.confidence_interval().high,
        "p_value": paired.pvalue,
    }
    assert list(table.index) == list(sources)
    assert list(table.columns) == list(expected)
    assert_allclose(table.loc[["WALS", "lists"]], [list(expected.values())] * 2)
    assert table.loc["popular"].tolist()[3:] == [0, 0, 0, 1]


def test_intervals_cover_and_equal_sources_rarely_differ():
    # Users differ in how easy they are. A hit is at any of ten ranks, so NDCG is mostly 0.
    rng, gains = np.random.default_rng(0), 1 / np.log2(np.arange(2, 12))
    truth, covered, differed = 0.25 * gains.mean(), [], []
    for _ in range(1000):
        hits = rng.random((2, 300)) < rng.beta(1, 3, 300)
        row = compare(dict(enumerate(hits * rng.choice(gains, (2, 300)))), 0).loc[1]
        covered.append(row["low"] <= truth <= row["high"])
        differed.append(row["p_value"] < 0.05)
    assert 0.93 <= np.mean(covered) <= 0.97
    assert 0.035 <= np.mean(differed) <= 0.065


def test_what_any_model_has_seen_counts_for_none():
    users = np.arange(40)
    others = [(-1, "a"), (-2, "a"), (-1, "b"), (-2, "c")]
    early = MostPopular().fit([*others, *((user, "x") for user in users)])
    late = MostPopular().fit([*others, *((user, item) for user in users for item in "ay")])
    test = frame(np.repeat(users, 2), ["a", "b"] * 40)
    table = ranking_comparison({"early": early, "late": late}, test, n=1, metric="recall")
    assert table["mean"].tolist() == [1, 1]


def test_a_few_users_prove_nothing():
    sources = {"wrong": frame([1, 2], "b"), "right": frame([1, 2], "a")}
    with pytest.warns(UserWarning, match="Only 2 users"):
        assert ranking_comparison(sources, frame([1, 2], "a"))["p_value"].tolist() == [1, 0.5]
    with pytest.warns(UserWarning, match="too few"):
        assert ranking_comparison(sources, frame([1], "a"))["low"].isna().all()
    with pytest.raises(ValueError, match="No user"):
        ranking_comparison(sources, frame([1], "a"), [0])


def test_bad_comparisons():
    X = frame([1, 2], [3, 4]).rename(columns={"user": "a", "item": "b"})
    model, swapped = MostPopular().fit(X), MostPopular(user_col="b", item_col="a").fit(X)
    for sources, options, message in [
        ([model], {}, "must be a dict"),
        ({}, {}, "got an empty one"),
        ({"a": model}, {"baseline": "b"}, r"one of the names \['a'\]"),
        ({"a": model}, {"metric": "coverage"}, "metric must be one of"),
        ({"a": model, "b": swapped}, {}, "different columns"),
        ({"a": model, "b": frame([1, 1], 3)}, {"exclude_seen": False}, "in the source 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            ranking_comparison(sources, X, **options)
