"""`Events` and `Store` against pandas, on seeded random logs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_recsys._data.events import Events, Rows
from sklearn_recsys._data.ids import IndexUpdate
from sklearn_recsys._data.pairs import collect
from sklearn_recsys._data.store import Store
from sklearn_recsys._utils.state import State
from sklearn_recsys._utils.threads import Threads

PAIR, EVENT = ["user", "item"], ["user", "time", "item", "type"]


def random_log(rng, n_rows, n_users=12, n_items=9):
    highs = {"user": n_users, "item": n_items, "time": 4, "type": 3}
    log = pd.DataFrame({name: rng.integers(0, high, n_rows) for name, high in highs.items()})
    return log.assign(weight=rng.uniform(0.5, 2, n_rows), y=rng.normal(size=n_rows))


def block_of(log, user_ids, item_ids, keys=EVENT):
    users, items = np.int32(
        [user_ids.searchsorted(log["user"]), item_ids.searchsorted(log["item"])]
    )
    values, weights = log["y"].to_numpy(), log["weight"].to_numpy()
    shape = len(user_ids), len(item_ids)
    if keys == PAIR:
        return collect(users, items, values, weights, shape, Threads(1))
    times, types = log["time"].to_numpy(float), log["type"].to_numpy(np.int8)
    return Events.of(Rows(users, items, values, weights, times, types), shape)


def events_of(log):
    return block_of(log, np.arange(14), np.arange(9))


def assert_sums(block, log, keys, user_ids=np.arange(14), item_ids=np.arange(9)):  # noqa: B008
    log = log.assign(total=log["weight"] * log["y"])
    expected = log.groupby(keys, as_index=False)[["weight", "total"]].sum()
    found = {"user": user_ids[block.pattern.rows()], "item": item_ids[block.pattern.indices]}
    found |= {"weight": block.weights, "total": block.totals}
    if isinstance(block, Events):
        found |= {"time": block.times, "type": block.types}
    assert (block.pattern.n_rows, block.pattern.n_columns) == (len(user_ids), len(item_ids))
    assert_allclose(pd.DataFrame(found)[expected.columns], expected, atol=1e-12)


@pytest.mark.parametrize("n_rows", [0, 1, 40, 3000])
def test_events_equal_a_groupby_however_they_arrive(n_rows):
    log = random_log(np.random.default_rng(n_rows), n_rows)
    whole = events_of(log)
    for events in (whole, events_of(log[::2]).plus(events_of(log[1::2]))):
        assert_sums(events, log, EVENT)
        assert_sums(events.pairs(), log, PAIR)
        last = log.groupby("user")["time"].max().astype(float)
        assert_array_equal(events.last_times(), last.reindex(range(14), fill_value=-np.inf))
    assert_array_equal(events_of(log[::-1]).totals, whole.totals)
    pairs, places = whole.index_pairs()
    assert_array_equal(pairs.rows()[places], whole.pattern.rows())
    assert_array_equal(pairs.indices[places], whole.pattern.indices)


@pytest.mark.parametrize("constant", [{}, {"y": 1.0}, {"weight": 1.0, "time": 0, "type": 0}])
def test_events_come_back_from_their_state(constant):
    log = random_log(np.random.default_rng(0), 3000, 100, 100).assign(**constant)
    log, ids = log.drop_duplicates(EVENT), np.arange(100)
    state = block_of(log, ids, ids).state()
    assert isinstance(state["weights"], float) == ("weight" in constant)
    assert (state["totals"] is None) == ("y" in constant)
    assert_sums(Events.from_state(State(state), 100, 100, 3), log, EVENT, ids, ids)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("times", np.negative, "times is not in order"),
        ("types", lambda types: types + np.int8(1), "unknown type"),
        ("items", lambda items: items + np.int32(1), "outside its shape"),
        ("weights", lambda weights: weights[1:], "shape"),
    ],
)
def test_a_damaged_state_is_refused(name, change, message):
    state = events_of(random_log(np.random.default_rng(0), 200)).state()
    with pytest.raises(ValueError, match=message):
        Events.from_state(State(state | {name: change(state[name])}), 14, 9, 3)


@pytest.mark.parametrize("keys", [PAIR, EVENT], ids=["pairs", "events"])
@pytest.mark.parametrize("seed", range(2))
def test_a_store_holds_the_log_after_every_update(keys, seed):
    rng = np.random.default_rng(seed)
    # New ids fall between the first ones, and so move them.
    log = random_log(rng, 300, 60, 20)
    log[PAIR] *= 2
    user_ids, item_ids = np.unique(log["user"]), np.unique(log["item"])
    store, n_segments = Store.of(block_of(log, user_ids, item_ids, keys)), []
    first, first_log = (store, user_ids, item_ids), log
    for n_rows in rng.choice([0, 1, 2, 5, 20], 25):
        rows = random_log(rng, n_rows, 130, 45)
        share = rng.choice([1, 0.5]) if keys == PAIR else 1
        log = pd.concat([log.assign(weight=share * log["weight"]), rows])
        users = IndexUpdate.of(user_ids, np.unique(rows["user"]), "user")
        items = IndexUpdate.of(item_ids, np.unique(rows["item"]), "item")
        user_ids, item_ids, touched = users.ids, items.ids, users.ids[users.touched]
        block = block_of(log[log["user"].isin(touched)], touched, item_ids, keys)
        store = store.updated(users, items, block, share)
        n_segments.append(len(store.segments))

        whole = store.whole()
        assert_sums(whole, log, keys, user_ids, item_ids)
        assert_array_equal(store.row_counts(), whole.pattern.row_counts())
        for asked in (np.append(rng.integers(0, len(user_ids), 6), -1), np.empty(0, int)):
            found, expected = store.take(asked), whole.take(asked)
            assert_array_equal(found.pattern.indptr, expected.pattern.indptr)
            assert_array_equal(found.pattern.indices, expected.pattern.indices)
            assert_array_equal(found.arrays(), expected.arrays())
        if keys == PAIR:
            by_item = log[log["item"].isin(rows["item"])]
            by_item = by_item.rename(columns={"user": "item", "item": "user"})
            columns = store.columns(items.touched, Threads(1))
            assert_sums(columns, by_item, PAIR, item_ids[items.touched], user_ids)
    # Segments did pile up, but never many, and were all merged again.
    assert 3 <= max(n_segments) <= 7
    assert 1 in n_segments
    assert_sums(first[0].whole(), first_log, keys, *first[1:])


def test_threads_read_the_columns_of_a_long_log_in_parts():
    log, ids = random_log(np.random.default_rng(0), 100_000, 1000, 1000), np.arange(1000)
    store, items = Store.of(block_of(log, ids, ids, PAIR)), ids[::50]
    by_item = log[log["item"].isin(items)].rename(columns={"user": "item", "item": "user"})
    with Threads(2) as threads:
        assert_sums(store.columns(items, threads), by_item, PAIR, items, ids)
