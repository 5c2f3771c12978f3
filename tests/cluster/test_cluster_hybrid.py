"""HybridRecommender and ItemKNN on a cluster give one machine's models, lists and errors."""

import numpy as np
import pandas as pd
import pytest
from dask_logs import assert_same_signals, fit_here, hybrid, of_parts, split
from sklearn.base import clone

from sklearn_recsys import ItemKNN, Rules, distributed, load, save
from sklearn_recsys._backend.dask import counts, reading, tasks
from sklearn_recsys._base.access import training_log
from sklearn_recsys._models.hybrid.fit import survey
from sklearn_recsys.model_selection import PerUserKFold, TimeSplit

BUYING = {"event_col": "event", "target": "purchase"}


@pytest.fixture(scope="module")
def shop(client, events):
    """A hybrid from the cluster, and the same from one machine."""
    there = distributed.fit(hybrid(**BUYING), split(events, 0, 1, 1700), y="quantity")
    return there, fit_here(hybrid(**BUYING), events, "quantity")


def fit_both(model, rows, y=None):
    return distributed.fit(clone(model), split(rows), y=y), fit_here(clone(model), rows, y)


def assert_same_lists(lists, expected):
    types = {"user": object, "item": object}
    lists, expected = (frame.astype(types).reset_index(drop=True) for frame in (lists, expected))
    pd.testing.assert_frame_equal(lists, expected)


# Fits.


@pytest.mark.parametrize(
    "params", [{}, {"n_neighbors": 5, "min_count": 3, "popularity_power": 0.2}], ids=str
)
def test_item_knn_has_one_machines_similarities(client, events, params, monkeypatch):
    monkeypatch.setattr(tasks, "BLOCK_ROWS", 800)
    monkeypatch.setattr(counts, "RANGE_ENTRIES", 900)
    there, here = fit_both(ItemKNN(**params), events, "quantity")
    assert here.similarities_.nnz > 100
    assert vars(there).keys() == vars(here).keys()
    np.testing.assert_array_equal(there.similarities_.indices, here.similarities_.indices)
    np.testing.assert_allclose(there.similarities_.data, here.similarities_.data, rtol=1e-5)


def test_the_hybrid_is_that_of_one_machine(shop, events):
    there, here = shop
    assert len(here.weights_) == 6
    assert_same_signals(there, here)
    pd.testing.assert_series_equal(there.event_weights_, here.event_weights_)
    X, y = events.drop(columns="quantity"), events["quantity"]
    lists = there.recommend_from(X, y, n=3)
    assert lists["score"].to_numpy() == pytest.approx(
        here.predict(lists[["user", "item"]]), abs=0.02
    )


@pytest.mark.parametrize(
    "params",
    [
        {"time_col": None, "event_col": None},
        {"holdout": TimeSplit(2), "event_col": None},
        {"holdout": TimeSplit(1, test_size="500D"), **BUYING},
    ],
    ids=["random rows", "by rows", "by length"],
)
def test_the_holdout_is_that_of_one_machine(client, events, params):
    # These two would score far higher if they had seen the held-out rows.
    there, here = fit_both(hybrid(signals=["together", "repeats"], **params), events, "quantity")
    assert len(here.holdout_scores_) == 3
    assert_same_signals(there, here)


def test_a_block_without_likes_and_a_log_too_small_to_learn_from(client, events):
    rows = events[events["user"] < 25].drop(columns="event")
    rows = rows.assign(quantity=np.where(rows["user"] < 14, -1, 1))
    there, here = fit_both(hybrid(), rows, "quantity")
    assert there.holdout_scores_.empty
    assert_same_signals(there, here)


@pytest.mark.parametrize("holdout", ["auto", TimeSplit(1, test_size="500D")], ids=str)
def test_a_large_log_is_sampled_for_the_few_who_buy(client, events, holdout, monkeypatch):
    visitors = pd.concat([events.assign(user=events["user"] + 1000 * n) for n in range(1, 31)])
    rows = pd.concat([events, visitors[::7].assign(event="view")], ignore_index=True)
    model = hybrid(signals=["popularity", "together"], holdout=holdout, **BUYING)
    monkeypatch.setattr(survey, "MAX_EVENTS", 1000)
    monkeypatch.setattr(reading, "_N_TIMES", 10_000)
    monkeypatch.setattr(survey.sample_users, "__defaults__", (100,))
    there, here = fit_both(model, rows, "quantity")
    assert len(here.holdout_scores_) == 3
    assert_same_signals(there, here)


# Lists.


def test_lists_are_scored_from_the_frame_under_rules(shop, events, tmp_path):
    save(shop[0], tmp_path / "model")
    model, rows = load(tmp_path / "model"), events[::2]
    X, y = rows.drop(columns="quantity"), rows["quantity"]
    rules = Rules(exclude=[3], caps=[({item: item % 4 for item in model.item_ids_}, 1)])
    # A column of y that comes first must not be taken for the users.
    frame = split(rows[rows.columns[::-1]], 0, 700)
    lists = distributed.recommend(model, frame, n=4, rules=rules).compute()
    expected = shop[0].recommend_from(X, y, n=4, rules=rules)
    assert_same_lists(lists[lists["user"].isin(X["user"])], expected)
    viewed = lists.merge(rows, on=["user", "item"])["event"]
    assert "view" in set(viewed)
    assert "purchase" not in set(viewed)


def test_a_hybrid_that_holds_its_history_still_lists_what_was_only_viewed(shop, events):
    model = shop[1]
    assert_same_lists(distributed.recommend(model, split(events)).compute(), model.recommend())
    pairs = events[["user", "item"]]
    assert not model.recommend().merge(pairs).empty
    assert distributed.recommend(model, split(pairs)).compute().merge(pairs).empty


def test_a_user_who_is_not_in_the_frame_gets_the_fallback(shop, events):
    lists = distributed.recommend(shop[0], of_parts(events[:0]), n=2).compute()
    fallback = shop[0].recommend_from(events[:0].drop(columns="quantity"), n=2)
    assert lists["item"].tolist() == fallback["item"].tolist() * len(shop[0].user_ids_)


def test_item_knn_lists_read_y(client, events):
    model = distributed.fit(ItemKNN(), split(events), y="quantity")
    lists = distributed.recommend(model, split(events), n=3).compute()
    assert_same_lists(lists, model.recommend_from(events[["user", "item"]], events["quantity"], 3))
    assert not lists["score"].equals(model.recommend_from(events[["user", "item"]], n=3)["score"])


@pytest.mark.parametrize("column", ["quantity", "time", "event"])
def test_lists_need_the_columns_of_the_fit(shop, events, column):
    with pytest.raises(ValueError, match=f"in column '{column}', which frame lacks"):
        distributed.recommend(shop[0], split(events.drop(columns=column)))


def test_lists_refuse_times_and_types_unlike_those_of_the_fit(shop, events):
    for change, message in [({"time": 1}, "but were datetime"), ({"event": "x"}, "never met")]:
        with pytest.raises(ValueError, match=message):
            distributed.recommend(shop[0], of_parts(events.assign(**change))).compute()


def test_what_needs_no_history_works_and_the_rest_says_so(shop, events):
    model, X = shop[0], events[:20].drop(columns="quantity")
    assert len(model.similar_items(1, 3)) == len(model.similar_items(1, 3, relation="next")) == 3
    assert model.explain_lists(model.recommend_from(X), X)["because"].notna().any()
    for call in [model.predict, model.transform, model.partial_fit, lambda X: model.recommend(1)]:
        with pytest.raises(ValueError, match=r"recommend_from.*distributed\.recommend"):
            call(X)
    for call in [model.complete_basket, lambda X: model.recommend_users(1, exclude_seen=False)]:
        with pytest.raises(ValueError, match="fitted on a cluster does not hold"):
            call(X)


# Errors and warnings.


@pytest.mark.parametrize(
    ("change", "params"),
    [
        ({"time": pd.NaT}, BUYING),
        ({"event": None}, BUYING),
        ({"event": " "}, BUYING),
        ({"quantity": np.nan}, BUYING),
        ({}, {"event_col": "event", "target": "sale"}),
        ({}, {"event_col": None, "target": "purchase"}),
        ({}, {"event_col": "item"}),
        ({}, {"time_col": "date", **BUYING}),
        ({}, {"holdout": TimeSplit(1, test_size="99999D"), **BUYING}),
        ({}, {"signals": ["content"], **BUYING}),
    ],
    ids=str,
)
def test_bad_input_gives_the_one_machine_error(client, events, change, params):
    rows = events.astype({"event": object, "quantity": float})
    for column, value in change.items():
        rows.loc[1900, column] = value
    with pytest.raises(ValueError, match=r"1900|target|_col|holdout|signals") as here:
        fit_here(hybrid(**params), rows, "quantity")
    with pytest.raises(ValueError) as there:  # noqa: PT011
        distributed.fit(hybrid(**params), split(rows), y="quantity")
    assert str(there.value) == str(here.value)


def test_too_many_types_between_the_partitions(client, events):
    rows = events.assign(event=np.arange(len(events)) * 40 // len(events))
    with pytest.raises(ValueError, match="'event' has 40 event types"):
        distributed.fit(hybrid(event_col="event"), split(rows))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"item_features": np.eye(3)}, "item_features is not supported.*one machine"),
        ({"holdout": PerUserKFold()}, "PerUserKFold.* is not supported.*Use a TimeSplit"),
        ({"holdout": TimeSplit(), "time_col": None}, "needs the model's time_col"),
        ({"time_col": "event"}, "time_col='event' holds"),
    ],
    ids=lambda value: "".join(value) if isinstance(value, dict) else "",
)
def test_what_a_cluster_cannot_do_is_refused_before_the_log_is_read(
    client, events, params, message
):
    frame = of_parts(events, events.assign(user=None))
    with pytest.raises(ValueError, match=message):
        distributed.fit(hybrid(**BUYING, **params), frame)


@pytest.mark.parametrize("cuts", [(900,), (0, 0, 900)], ids=["filled", "empty at first"])
def test_times_and_types_are_found_as_on_one_machine(client, events, cuts):
    rows = events.rename(columns={"time": "date", "event": "action"})
    rows = rows.assign(quantity=rows["quantity"].where(rows["action"] == "purchase", 0))
    there = distributed.fit(hybrid(), split(rows, *cuts), y="quantity")
    told = hybrid(time_col="date", event_col="action", target="purchase")
    assert_same_signals(there, fit_here(told, rows, "quantity"))
    assert training_log(there).types.is_unvalued.tolist() == [True, False, True]


def test_times_that_a_cluster_cannot_use_are_refused(client, events):
    with pytest.raises(ValueError, match="give both the same time_col"):
        distributed.fit(hybrid(holdout=TimeSplit(time_col="quantity")), split(events))
    rows = events.assign(date=events["time"].dt.floor("D"), time="10:30")
    with pytest.raises(ValueError, match=r"columns \['date', 'time'\].* in one"):
        distributed.fit(hybrid(), split(rows))
