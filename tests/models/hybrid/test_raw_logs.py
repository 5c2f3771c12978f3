"""Logs as shops have them: doubled rows, a checkout page, crawlers, pack sizes and cycles."""

import numpy as np
import pandas as pd
import pytest
from recommenders import frame
from sklearn.base import clone

from benchmarks import logs, raw_logs
from sklearn_recsys import WALS, HybridRecommender, ItemKNN, MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report


def fit(X, y=None):
    return HybridRecommender(k=8, random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def X():
    return make_interactions(400, 300, 6000, n_tastes=6, order=0.7).X


@pytest.mark.parametrize("flaw", [raw_logs.doubled, raw_logs.with_checkout])
def test_a_flaw_in_every_history_costs_little(X, flaw):
    task = logs.last_step(X.assign(time=X.groupby("user").cumcount()))
    clean, flawed = (
        ranking_report(fit(log), task.test, items=task.train["item"].unique())["ndcg"]
        for log in (task.train, flaw(task.train))
    )
    assert flawed > 0.92 * clean


def test_one_users_clicks_set_no_trend(X):
    rare, end = X["item"].value_counts().index[-1], X["time"].max()
    clicks = frame(0, [rare] * 30).assign(time=end + pd.to_timedelta(range(30), "s"))
    many, one = (fit(pd.concat([X, rows])).recommend(-1, n=300) for rows in (clicks, clicks[-1:]))
    ranks = [lists.set_index("item")["rank"][rare] for lists in (many, one)]
    assert ranks[0] > 10
    assert ranks[0] == pytest.approx(ranks[1], rel=0.2)


def test_a_crawler_changes_no_other_list(X):
    users = X["user"].unique()
    crawled, clean = (fit(log).recommend(users) for log in (raw_logs.with_crawler(X), X))
    assert len(crawled.merge(clean, on=["user", "item"])) > 0.9 * len(clean)


def test_strict_cycles_are_solved():
    assert raw_logs.cycles(n_users=200)[0] > 0.95


def test_the_unit_of_time_and_a_stray_date_do_not_matter(X):
    X = pd.concat([X, X[::3].assign(time=X["time"][::3] + pd.Timedelta("9D"))], ignore_index=True)
    seconds = X["time"].astype("datetime64[s]").astype("int64")
    stray = X.assign(time=X["time"].where(X.index != 5, pd.Timestamp("2199-01-01")))
    expected, *others = (
        fit(log).recommend(exclude_seen=False)[["user", "item"]]
        for log in (X, X.assign(time=seconds / 3600), stray)
    )
    for found, share in zip(others, [0.99, 0.85], strict=True):
        assert len(found.merge(expected)) > share * len(expected)


def test_unknown_times_written_as_zero_do_not_stretch_the_span():
    seconds = 1.7e9 + np.linspace(0, 86_400, 2000)
    log = frame(np.arange(2000) % 97, np.arange(2000) % 41).assign(time=seconds)
    log.loc[:99, "time"] = 0
    assert 80_000 < fit(log)._mixture.facts.span < 4 * 86_400


def test_a_partial_return_reduces_the_purchase(X):
    model, bought = fit(X, np.resize([1, 2, 5], len(X))), X[X["user"] == 7]
    y = np.r_[6, np.ones(len(bought) - 1)]
    returned = pd.concat([bought, bought[:1].assign(time=X["time"].max())])
    found = model.recommend_from(returned, np.r_[y, -4])
    pd.testing.assert_frame_equal(found, model.recommend_from(bought, np.r_[2, y[1:]]))


@pytest.mark.usefixtures("data_dir")
@pytest.mark.parametrize(
    ("make", "rival", "least_ratio"),
    [
        (logs.TASKS["Last.fm, last item"], ItemKNN(), 1.2),
        (
            raw_logs.TASKS["Online Retail, eighth 0"],
            MostPopular(half_life="60D", per_user=True),
            1.04,
        ),
        (logs.TASKS["ML-100k, random"], WALS(random_state=0), 0.995),
    ],
    ids=["order", "repeats", "neither"],
)
def test_small_real_logs_beside_the_strongest_rival(make, rival, least_ratio):
    task = make()
    ours, theirs = (
        ranking_report(model.fit(task.train, task.y), task.test, exclude_seen=not task.repeats)
        for model in (HybridRecommender(random_state=0, **task.params), clone(rival))
    )
    assert ours["ndcg"] > least_ratio * theirs["ndcg"]
