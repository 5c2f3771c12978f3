"""An updated hybrid's signals, against the same signals fitted on all the rows."""

import copy

import numpy as np
import pandas as pd
import pytest
from hybrid_logs import training_of
from model_files import reloaded
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sklearn_recsys import HybridRecommender
from sklearn_recsys._models.hybrid import update
from sklearn_recsys._models.hybrid.history import History
from sklearn_recsys._solvers import cooccurrence
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.model_selection import TimeSplit


@pytest.fixture(autouse=True)
def _as_on_a_large_log(monkeypatch):
    monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)


def log_and_model(seed, events):
    """The log is in order of time. No neighbour is cut, since there are under 200 items."""
    X = make_interactions(
        100, 60, 2000, n_tastes=3, order=0.5, repeats=0.2, events=events, random_state=seed
    ).X
    types = {"event_col": "event", "target": "purchase"} if events else {}
    return X.sort_values("time", ignore_index=True), HybridRecommender(k=4, random_state=0, **types)


def signals_and_refitted(model):
    events, mixture = model._training.store.whole(), model._mixture
    log = training_of(History.to_learn_from(events, mixture.facts))
    return {
        name: (signal, type(signal).fit(log, signal.params))
        for name, signal in mixture.signals.items()
    }


@pytest.mark.parametrize("seed", range(4))
def test_sums_stay_exact(seed, path):
    X, model = log_and_model(seed, events=seed % 2 == 1)
    rng, n_rows = np.random.default_rng(seed), len(X)
    # Some rows are returns, some come late, and the last tenth brings new users and items.
    y = rng.choice([1.0, 2.0, -1.0], n_rows, p=[0.6, 0.3, 0.1])
    X.loc[rng.integers(0.9 * n_rows, n_rows, 20), ["user", "item"]] *= -1
    order = np.argsort(np.arange(n_rows) + rng.exponential(100, n_rows))
    first, *batches = np.split(order, np.sort(rng.integers(0.8 * n_rows, n_rows, 6)))
    model.fit(X.loc[first], y[first])
    start, weights = model._mixture.facts.now, model.weights_
    for rows in batches:
        model = reloaded(model, path).partial_fit(X.loc[rows], y[rows])
    # A new item ends any backlog.
    model.partial_fit(X[-1:].assign(item=999))

    signals = signals_and_refitted(model)
    assert {"trend", "repeats", "order"} <= set(signals)
    assert model._mixture.facts.now > start
    assert model.weights_.equals(weights)
    for signal, refitted in signals.values():
        for name, values in refitted.sums.items():
            assert_allclose(signal.sums[name], values, atol=1e-9, err_msg=name)
    assert_array_equal(*(signal.likes.indices for signal in signals["together"]))


@pytest.mark.parametrize("events", [False, True])
def test_counts_are_exact_for_new_users(events):
    X, model = log_and_model(0, events)
    is_old = X["user"] % 10 > 0
    model.fit(X[is_old])
    for _, rows in X[~is_old].groupby(X["user"] % 30):
        model.partial_fit(rows)
    for signal, refitted in signals_and_refitted(model).values():
        for name, matrix in refitted.matrices.items():
            assert_allclose(signal.matrices[name].toarray(), matrix.toarray(), rtol=1e-4)


def test_order_joins_new_steps_to_earlier_ones():
    X, model = log_and_model(0, events=False)
    X = X.drop_duplicates(["user", "item"])
    model.fit(X[:-200]).partial_fit(X[-200:-100]).partial_fit(X[-100:])
    signal, refitted = signals_and_refitted(model)["order"]
    assert len(refitted.matrices) == 2
    for name, matrix in refitted.matrices.items():
        assert_allclose(signal.matrices[name].toarray(), matrix.toarray(), rtol=1e-4)


@pytest.mark.parametrize("end", ["a new item", "many rows"])
@pytest.mark.parametrize("events", [False, True])
def test_small_batches_wait_and_are_then_counted_as_one(events, end, path, monkeypatch):
    monkeypatch.setattr(update, "MAX_BACKLOG", 0.3)
    X, model = log_and_model(0, events)
    # Some users are in several batches, and the new ones move all the others' positions.
    new = X[-100:-85].assign(user=[3, 4, -1, 5, 3, -2, 4, -1, 6, 7, 3, -3, 8, -2, 9])
    last = X[-85:-84].assign(item=-1) if end == "a new item" else X[:-100:20].assign(item=1)
    at_once = copy.copy(model.fit(X[:-100])).partial_fit(pd.concat([new, last]))
    counted = model._mixture.signals["together"]
    for start in range(0, 15, 3):
        assert model.partial_fit(new[start : start + 3])._mixture.signals["together"] is counted
    twin = reloaded(model, path)
    assert_frame_equal(twin.recommend(), model.recommend())
    assert model._mixture.facts.now > counted.facts.now

    for each in (model, twin):
        found, expected = each.partial_fit(last)._mixture.signals, at_once._mixture.signals
        assert each._mixture.backlog is None
        for name in ("together", "order"):
            for key, matrix in expected[name].matrices.items():
                assert_allclose(found[name].matrices[key].toarray(), matrix.toarray(), rtol=1e-5)
            for key, values in expected[name].sums.items():
                assert_allclose(found[name].sums[key], values, atol=1e-9)
        assert_array_equal(found["together"].sample, expected["together"].sample)
        assert_array_equal(found["together"].likes.indices, expected["together"].likes.indices)


def test_a_new_items_taste_is_that_of_its_users():
    X, model = log_and_model(0, events=False)
    new = X["item"].value_counts().index[5]
    model.fit(X[X["item"] != new]).partial_fit(X[X["item"] == new])
    at, everyone = model.item_ids_.searchsorted(new), np.arange(len(model.item_ids_))
    found, expected = (
        taste.vectors[everyone != at] @ taste.vectors[at]
        for taste in signals_and_refitted(model)["taste"]
    )
    assert np.corrcoef(found, expected)[0, 1] > 0.9
    assert 0.5 < found.sum() / expected.sum() < 2


def test_a_crawler_in_an_update_changes_no_other_list():
    X, model = log_and_model(0, events=False)
    users, expected = model.fit(X).user_ids_, model.recommend()
    times = X["time"].max() + pd.to_timedelta(np.arange(1500), "s")
    crawl = pd.DataFrame({"user": -1, "item": np.resize(model.item_ids_[:7], 1500), "time": times})
    found = model.partial_fit(crawl).recommend(users)
    assert (found["item"] == expected["item"]).mean() > 0.9


def test_a_view_keeps_an_item_in_the_list_and_a_purchase_takes_it_out():
    X, model = log_and_model(0, events=True)
    row = model.fit(X).recommend(n=1)[["user", "item"]][:1].assign(time=X["time"].max())

    def is_listed(event):
        model.partial_fit(row.assign(event=event)[X.columns])
        return row["item"][0] in model.recommend(row["user"], 99)["item"].tolist()

    assert [is_listed("view"), is_listed("purchase"), is_listed("view")] == [True, False, False]
    expected = model.recommend()
    with pytest.raises(ValueError, match="'refund'"):
        is_listed("refund")
    with pytest.raises(ValueError, match="event types in column 'event', which X lacks"):
        model.partial_fit(row)
    assert_frame_equal(model.recommend(), expected)


@pytest.mark.parametrize("holdout", ["auto", TimeSplit(1, test_size="200D")])
def test_a_model_learns_afresh_whenever_its_log_has_doubled(holdout, path):
    X, model = log_and_model(0, events=False)
    X = X.drop_duplicates(ignore_index=True)
    # The first batch has one row for each user, and so no order.
    model.partial_fit(first := X[:500].drop_duplicates("user"))
    assert "order" not in model.weights_
    model.set_params(holdout=holdout).partial_fit(X[:900].drop(first.index))
    weights = model.weights_
    assert "order" in weights
    model = reloaded(model, path).partial_fit(X[900:1799])
    assert model.weights_.equals(weights)
    found = model.partial_fit(X[1799:1800]).recommend()
    assert_frame_equal(found, copy.copy(model).fit(X[:1800]).recommend(), rtol=1e-3)


def test_positions_that_start_again_are_each_users_latest():
    X, model = log_and_model(0, events=False)
    X["time"] = X.groupby("user").cumcount()
    is_late = X.groupby("user").cumcount(ascending=False) < 2
    late, model = X[is_late], model.fit(X[~is_late])
    again = late.assign(time=late.groupby("user").cumcount())
    assert_frame_equal(*(model.recommend_from(rows, with_history=True) for rows in (again, late)))
    assert_frame_equal(*(copy.copy(model).partial_fit(rows).recommend() for rows in (again, late)))
