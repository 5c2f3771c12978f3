"""A frame's columns are found as a file's are."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from sklearn_recsys import WALS, HybridRecommender, MostPopular
from sklearn_recsys._base.access import training_log
from sklearn_recsys._data.table import IdColumns, Table
from sklearn_recsys._io import read_named
from sklearn_recsys._models.hybrid.columns import extra_columns
from sklearn_recsys.datasets import make_interactions, read_interactions
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit

USERS, ITEMS = ["b", "a", "b", "c"], ["x", "y", "z", "x"]
DAYS = pd.date_range("2024-03-13", periods=4)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "columns",
    [
        {"movieId": ITEMS, "userId": USERS},
        {"isbn": ITEMS, "reviewer_id": USERS},
        {"InvoiceNo": [1, 2, 3, 4], "StockCode": ITEMS, "Description": ITEMS, "CustomerID": USERS},
        {"who": USERS, "what": ITEMS},
        {"sku": ITEMS, "who": USERS},
        {"x0": USERS, "x1": ITEMS, "x2": [1, 2, 3, 4]},
        {"user_id": [1, 2, 3, 4], "item": ITEMS, "user": USERS},
        {"keep__title": ITEMS, "remainder__member": USERS, "remainder__n": [1, 2, 3, 4]},
    ],
    ids=",".join,
)
def test_ids_are_found_by_their_names(kind, columns):
    model = MostPopular().fit(kind(columns))
    assert (model.user_ids_.tolist(), model.item_ids_.tolist()) == (list("abc"), list("xyz"))


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["who", "what", "n"], r"holds the user. X has the columns \['who', 'what', 'n'\]"),
        (["user", "what", "n"], "holds the item"),
        (["user", "rating"], "holds the item"),
        (["hour", "sku"], "holds the user"),
        (["user_id", "artist_id", "track_id"], "'artist_id' or 'track_id'"),
    ],
)
def test_ids_that_cannot_be_found_are_asked_for(names, message):
    X = pd.DataFrame(dict.fromkeys(names, USERS))
    for use in (MostPopular().fit, lambda X: list(PerUserKFold(2).split(X))):
        with pytest.raises(ValueError, match=f"{message}.*set user_col and item_col"):
            use(X)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["NA"] * 24, "'NA' in every row"),
        (["none yet"] * 24, "one item in every row"),
        (["9.78031E+12", "034545104X"] * 12, "9.78031E.12, which have lost digits"),
        ([9.78031e12, 9.78034e12] * 12, "9.78034E.12, which have lost digits"),
        (np.arange(2**24, 2**24 + 24).astype(np.float32), "float32 ids.*as integers or strings"),
    ],
)
def test_ids_that_have_merged_are_refused(items, message):
    with pytest.raises(ValueError, match=message):
        MostPopular().fit(pd.DataFrame({"user": range(24), "item": items}))


def test_long_floats_and_whole_decimals_are_ids():
    isbns = [9780312345671.0, 9780312345688.0]
    model = MostPopular().fit(pa.table({"user": [Decimal(17), Decimal(18)], "item": isbns}))
    assert (model.user_ids_.tolist(), model.item_ids_.tolist()) == ([17, 18], isbns)
    assert model.user_ids_.dtype == np.int64


@pytest.fixture(scope="module")
def shop():
    X = make_interactions(150, 40, 2500, events=True, random_state=0).X
    return X.assign(time=X["time"].dt.floor("s"))


def lists(model, X, y=None):
    return (
        model.set_params(**{"random_state": 0} if hasattr(model, "k") else {}).fit(X, y).recommend()
    )


TIMES = {
    "timestamp": lambda times: {"timestamp": times},
    "text": lambda times: {"Order Date": times.astype(str), "release_date": times.min()},
    "two columns": lambda times: {"Time": times.dt.time.astype(str), "Date": times.dt.date},
}


@pytest.mark.parametrize("name", TIMES)
def test_times_are_found_by_models_and_splitters(shop, name):
    plain = shop[["user", "item", "time"]]
    X = plain[["user", "item"]].assign(**TIMES[name](shop["time"]))
    for model in (HybridRecommender(), WALS(k=3, half_life="9D"), MostPopular(half_life="9D")):
        assert_frame_equal(lists(model, plain), lists(model, X))
        if hasattr(model, "recommend_from"):
            assert_frame_equal(model.recommend_from(plain[:9]), model.recommend_from(X[:9]))
    for splitter in (TimeSplit(1), LeaveLastOut()):
        assert np.array_equal(next(splitter.split(X))[1], next(splitter.split(plain))[1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"wann": DAYS}, "'wann' may be the time"),
        ({"date_registration": [-159, -53, -92, -52]}, "'date_registration' may be the time"),
        ({"order_date": DAYS, "review_date": DAYS}, "could be 'order_date' or 'review_date'"),
    ],
)
def test_doubtful_times_are_refused_only_by_what_would_use_them(columns, message):
    X = pd.DataFrame({"user": USERS, "item": ITEMS} | columns)
    for model in (HybridRecommender(), WALS(half_life=9)):
        with pytest.raises(ValueError, match=f"{message}.*time_col"):
            model.fit(X)
    for model in (HybridRecommender(time_col=None), MostPopular()):
        assert training_log(model.fit(X)).clock is None


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("cell", [[0.5, 0.25], {"a": 1, "b": 2}, b"\xff", "1.2.10", None], ids=str)
def test_other_columns_of_any_type_are_passed_over(kind, cell):
    table = Table(kind({"user": USERS, "item": ITEMS, "appVersion": [cell] * 4}))
    assert (table.time_key("auto"), table.event_key("auto")) == (None, None)


def test_prefixed_names_from_a_column_transformer(shop):
    keep = make_column_transformer(("passthrough", ["event", "time", "item", "user"]))
    pipeline = make_pipeline(keep.set_output(transform="pandas"), HybridRecommender(random_state=0))
    assert_frame_equal(pipeline.fit(shop)[-1].recommend(), lists(HybridRecommender(), shop))


@pytest.mark.parametrize("name", ["event", "behavior_type", "what"])
def test_event_types_are_found_and_purchases_are_the_target(shop, name):
    told, found = HybridRecommender(event_col="event", target="purchase"), HybridRecommender()
    X = shop.rename(columns={"event": name})
    assert_frame_equal(lists(found, X[:2000]), lists(told, shop[:2000]))
    assert found.score(X[2000:]) == told.score(shop[2000:]) > 0
    assert not hasattr(HybridRecommender(event_col=None).fit(X), "event_weights_")


def test_without_one_type_for_a_purchase_the_target_is_asked_for(shop):
    X = shop.assign(event=shop["event"].replace("purchase", "like"))
    with pytest.raises(ValueError, match=r"types 'cart', 'like', 'view'. Set target"):
        HybridRecommender().fit(X)
    for model, rows in [
        (HybridRecommender(target="like"), X),
        (HybridRecommender(), X[X["event"] == "like"]),
    ]:
        types = training_log(model.fit(rows)).types
        assert types.names[types.is_target].tolist() == ["like"]


def test_a_quantity_of_0_for_views_counts_as_one_view(shop):
    quantities = np.where(shop["event"] == "purchase", 2, 0)
    zeros, ones = (
        HybridRecommender(random_state=0)
        .fit(shop[:2400], y[:2400])
        .partial_fit(shop[2400:], y[2400:])
        for y in (quantities, quantities.clip(1))
    )
    assert_frame_equal(zeros.recommend(), ones.recommend())


def test_a_querys_rows_without_a_type_are_of_the_commonest(shop):
    model, visit = HybridRecommender(random_state=0).fit(shop), shop[:30]
    assert shop["event"].mode()[0] == "view"
    expected = model.recommend_from(visit.assign(event="view"))
    assert not expected.equals(model.recommend_from(visit.assign(event="purchase")))
    for X in (visit.drop(columns="event"), visit.assign(event=["view", None] * 15)):
        assert_frame_equal(model.recommend_from(X), expected)
    with pytest.raises(ValueError, match="event types in column 'event', which X lacks"):
        model.partial_fit(visit.drop(columns="event"))


NAMES = {
    "user": "user user_id username customer_no client account_id email session_id household_id",
    "item": "item item_id item_no item_name artist artistName track_id trackName title sku barcode",
    "other": """page page_number stock description rating score qty timestamp timestamp_ms date
        time Time t_dat order_date event action year month day hour order_number date_joined""",
}
CELLS = [
    ["1", "2", "1"],
    ["a", "b", "c"],
    ["2024-03-13", "2024-03-14", "2024-03-15"],
    ["10:30", "11:00", "09:15"],
    ["view", "buy", "view"],
    ["1710288000", "1710288060", "1710288120"],
]


def chosen_for_fit(frame):
    table = Table(frame)
    ids = IdColumns.of(table, None, None)
    time, event = extra_columns(table, ids, "auto", "auto", None)
    if time is not None:
        table.times(time)
    return [table.name(ids.user), table.name(ids.item), time, event]


def chosen_by_the_reader(path):
    choices = dict.fromkeys(["user", "item", "time", "event"]) | {"rating": False}
    options = dict.fromkeys(["id_type", "time_format", "sep", "encoding", "layout", "missing"])
    names = read_named(path, choices, values=None, **options)[2]
    time = " + ".join(name for role, name in names.items() if role.startswith("time"))
    return [names["user"], names["item"], time or None, names.get("event")]


def test_fit_and_the_reader_choose_the_same_columns_or_both_refuse(tmp_path):
    warnings.filterwarnings("ignore", "There are no times")
    rng, path, outcomes = np.random.default_rng(0), tmp_path / "log.csv", []
    everything = " ".join(NAMES.values()).split()
    for _ in range(120):
        header = [
            rng.choice(NAMES[role].split()) for role in ("user", "item") if rng.random() < 0.9
        ]
        header += [*rng.choice(everything, rng.integers(2 - len(header), 4))]
        kinds = rng.choice(len(CELLS), len(header), p=[0.35, 0.25, 0.15, 0.1, 0.1, 0.05])
        columns = {str(header[at]): CELLS[kinds[at]] for at in rng.permutation(len(header))}
        pd.DataFrame(columns).to_csv(path, index=False)
        both = []
        for choose, source in [(chosen_for_fit, pd.read_csv(path)), (chosen_by_the_reader, path)]:
            try:
                both.append(choose(source))
            except ValueError:
                both.append(None)
        assert both[0] == both[1], columns
        outcomes.append(both[0])
    read = [outcome for outcome in outcomes if outcome]
    assert 25 < len(read) < 95
    assert min(sum(outcome[at] is not None for outcome in read) for at in (2, 3)) > 2


@pytest.mark.parametrize(
    ("times", "other", "found"),
    [
        ([0, 1, 0, 0], "date", "time"),
        ([1, 1, 2, 1], "timestamp", "time"),
        ([370, 371, 372, 399], "date", "time"),
        ([95, 30, 270, 12], "timestamp", "timestamp"),
        ([930, 1415, 1100, 2359], "date", None),
        ([0.4, 0.25, 0.9, 0.5], "date", None),
    ],
)
def test_a_time_of_numbers_wins_unless_it_may_be_a_time_of_day(times, other, found, tmp_path):
    X = pd.DataFrame({"user": USERS, "item": ITEMS, "time": times, other: DAYS})
    X.to_csv(path := tmp_path / "log.csv", index=False)
    if found is None:
        for find in (lambda: Table(X).time_key("auto"), lambda: read_interactions(path)):
            with pytest.raises(ValueError, match="could be 'time' or 'date'"):
                find()
    else:
        assert Table(X).time_key("auto") == found
        assert read_interactions(path)[0]["time"].tolist() == X[found].tolist()
