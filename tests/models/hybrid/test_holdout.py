"""The rows that the weights are learned on are kept from the signals."""

import numpy as np
import pandas as pd
import pytest
from hybrid_logs import history_of
from recommenders import frame
from sklearn.model_selection import KFold, PredefinedSplit, ShuffleSplit

from benchmarks import logs
from sklearn_recsys import HybridRecommender, load, save
from sklearn_recsys._models.hybrid.fit import holdout as holdouts
from sklearn_recsys._models.hybrid.fit import learning, steps
from sklearn_recsys._models.hybrid.fit.holdout import at_random, last_steps
from sklearn_recsys._solvers import blend
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit


def noise(n_users=400, n_items=400, each=8):
    rng = np.random.default_rng(0)
    items = rng.random((n_users, n_items)).argsort()[:, :each].ravel()
    return frame(np.arange(n_users).repeat(each), items).assign(time=rng.random(len(items)))


@pytest.mark.parametrize("holdout", ["auto", LeaveLastOut(2), PerUserKFold(4), TimeSplit(3)])
@pytest.mark.parametrize("time_col", ["time", None])
def test_nothing_is_predictable_in_noise(time_col, holdout):
    model = HybridRecommender(k=16, holdout=holdout, time_col=time_col, random_state=0)
    assert model.fit(noise()).holdout_scores_.max() < 0.05


def test_signals_that_saw_the_held_out_rows_would_fail_that_test(monkeypatch):
    whole = HybridRecommender(k=16, random_state=0).fit(noise())._mixture.signals
    learn = steps._learn
    monkeypatch.setattr(steps, "_learn", lambda _, *rest: learn(whole, *rest))
    scores = HybridRecommender(k=16, random_state=0).fit(noise()).holdout_scores_
    assert scores[["taste", "together", "order"]].min() > 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_signals_score_is_that_of_a_model_fitted_on_the_rest(small, seed):
    X = small.X[["user", "item"]]
    *_, (train, test) = PerUserKFold(4).split(X)
    model = HybridRecommender(k=4, holdout=PerUserKFold(4), random_state=seed).fit(X)
    alone = HybridRecommender(signals=["popularity"]).fit(X.iloc[train])
    expected = ranking_report(alone, X.iloc[test])["ndcg"]
    # Many items tie, so this also holds the two to the same order among them.
    assert model.holdout_scores_["popularity"] == pytest.approx(expected)
    assert model.holdout_scores_["all"] > 1.3 * expected


def test_a_splitter_counts_the_rows_of_weight_zero(small):
    X, weights = small.X, np.resize([1, 0, 1], len(small.X))
    folds, kept = np.where(np.arange(len(X)) % 5, -1, 0), weights > 0
    models = [
        HybridRecommender(k=4, holdout=PredefinedSplit(folds[rows]), random_state=0).fit(
            X[rows], sample_weight=weights[rows]
        )
        for rows in (slice(None), kept)
    ]
    pd.testing.assert_series_equal(models[0].weights_, models[1].weights_)


def test_too_few_users_get_fixed_weights():
    X = noise(n_users=20)
    assert HybridRecommender(k=4).fit(X).holdout_scores_.empty
    with pytest.warns(UserWarning, match="leaves 20 user.* fixed weights"):
        HybridRecommender(k=4, holdout=LeaveLastOut()).fit(X)


def test_a_log_in_which_few_users_come_back_is_held_out_at_random():
    X = noise(n_users=100)
    X["time"] = X["time"].where(X["user"] < 5, X["user"])
    assert not HybridRecommender(k=4, random_state=0).fit(X).holdout_scores_.empty


def test_users_who_left_long_ago_do_not_hide_the_trend_of_a_small_log():
    rng = np.random.default_rng(0)
    users = np.arange(1200).repeat(3)
    times = users + rng.uniform(0, 50, len(users))
    fashions = (times // 400 * 20 + rng.integers(20, size=len(users))).astype(int)
    X = frame(users, fashions).assign(time=times)[times < 1200]
    model = HybridRecommender(signals=["popularity", "trend"], random_state=0).fit(X)
    assert model.holdout_scores_["trend"] > 0.18


@pytest.mark.parametrize(
    "holdout",
    [
        LeaveLastOut(2),
        PerUserKFold(4, random_state=1),
        TimeSplit(1, test_size=0.3),
        KFold(3, shuffle=True, random_state=1),
        PredefinedSplit(np.arange(400) % 4),
        ShuffleSplit(1, test_size=0.3, random_state=1),
    ],
)
def test_a_splitter_is_saved_with_the_model(holdout, path):
    X = noise(n_users=50)
    model = HybridRecommender(signals=["popularity"], holdout=holdout).fit(X)
    save(model, path)
    assert repr(load(path).holdout) == repr(holdout)


def test_without_times_repeats_are_not_outnumbered_by_new_items():
    X = noise()[["user", "item"]]
    X = pd.concat([X, X[::4]])
    # A quarter of the pairs occur twice, and 1 − 0.6² of those give a row to the hold-out. Of the
    # other three quarters, a tenth do.
    held = at_random(history_of(X.assign(y=1, time=0), (400, 400)), np.random.default_rng(0))
    repeats = held.histories.pattern.find(held.test.rows(), held.test.indices) >= 0
    assert repeats.mean() == pytest.approx(0.16 / (0.16 + 0.075), abs=0.05)


def test_users_whose_last_step_is_all_repeats_still_teach_new_items(monkeypatch):
    # Each has three items, and then the first again.
    items = noise(each=3)["item"].to_numpy().reshape(-1, 3)[:, [0, 1, 2, 0]].ravel()
    X = frame(np.arange(400).repeat(4), items).assign(time=np.tile(range(4), 400), y=1)

    def share_of_new():
        held = last_steps(history_of(X, (400, 400)), np.random.default_rng(0))
        return np.mean(held.histories.distinct().find(held.test.rows(), held.test.indices) < 0)

    assert share_of_new() == pytest.approx(0.7, abs=0.07)
    monkeypatch.setattr(holdouts, "EARLIER_SHARE", 0)
    assert share_of_new() == 0


@pytest.mark.usefixtures("data_dir")
def test_baskets_without_times_do_not_make_new_items_look_easy(monkeypatch):
    task = logs.last_rows(logs.read("online-retail").query("user % 8 == 0"))

    def ndcg():
        model = HybridRecommender(k=16, time_col=None, random_state=0).fit(task.train)
        return ranking_report(model, task.test, exclude_seen=False)["ndcg"]

    corrected, learn = ndcg(), learning.learn
    monkeypatch.setattr(steps, "learn", lambda *given: learn(*given[:-1], False))
    assert corrected > 1.02 * ndcg()


def test_two_hops_are_dropped_where_they_earn_nothing(monkeypatch):
    def n_two_hops():
        model = HybridRecommender(k=8, random_state=0).fit(X)
        return sum("two_hops" in name for name in model._mixture.weights)

    X = make_interactions(300, 100, 6000).X
    pruned = n_two_hops()
    prune = blend._pruned
    monkeypatch.setattr(blend, "_pruned", lambda lists, weights, _: prune(lists, weights, []))
    assert pruned < n_two_hops() == 6
