"""The simple rules that a backtest adds."""

import numpy as np
import pandas as pd
import pytest
from backtest_models import CV, DATA, Outside, parsed, words
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import backtest, ranking_report
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold, TimeSplit

X = DATA.X
EVENTS = make_interactions(300, 60, 6000, n_tastes=3, repeats=0.3, events=True).X
BOUGHT = {"event_col": "event", "target": "purchase"}
VIEWED = "recently viewed or carted"
MODELS = {"WALS": WALS(k=2, random_state=0)}
POSITIONS = X.assign(time=X.groupby("user").cumcount())

pytestmark = pytest.mark.filterwarnings("ignore:Models that cannot tell event types apart")


@pytest.mark.parametrize(
    ("log", "options", "rules"),
    [
        (X[["user", "item"]], {"cv": PerUserKFold(2)}, []),
        (POSITIONS, {"exclude_seen": False}, ["buy again"]),
        (X.drop_duplicates(["user", "item"]), {"exclude_seen": False}, ["trending"]),
        (EVENTS, BOUGHT, ["trending", VIEWED]),
    ],
)
def test_the_rules_suit_the_log(log, options, rules):
    result = backtest(MODELS, log, **{"cv": LeaveLastOut()} | options)
    assert result.summary.index.tolist() == ["WALS", "best sellers", *rules]
    assert result.summary["mean"].notna().all()


def test_each_rule_is_the_most_popular_that_it_reports():
    cv, options = TimeSplit(1, test_size="200D"), BOUGHT | {"exclude_seen": False}
    result = backtest(MODELS, EVENTS, cv=cv, baseline="trending", **options)
    assert result.summary["difference"]["trending"] == 0
    train, test = (EVENTS.iloc[rows] for rows in next(cv.split(EVENTS)))
    table = result.by_split.set_index("model")
    for name in ["best sellers", "buy again", VIEWED]:
        half_life = None if pd.isna(text := table["chosen"][name]) else text.split("'")[1]
        model = MostPopular(half_life=half_life, per_user=name != "best sellers")
        model.fit(train if name == VIEWED else train[train["event"] == "purchase"])
        assert table["ndcg"][name] == ranking_report(model, test, train=train, **options)["ndcg"]


@pytest.mark.filterwarnings("ignore:.* were seen in training")
def test_the_half_life_is_chosen_without_the_test_rows():
    # Each item is in fashion for five days, but in the second test the oldest comes back.
    days = np.repeat(np.arange(500), 20)
    log = pd.DataFrame({"user": np.arange(len(days)) % 997, "item": days // 5, "time": days})
    log = pd.concat([log[:100].assign(user=np.arange(100) + 1000), log])
    other = log.assign(item=log["item"].where(log["time"] < 498, 0))
    found = [
        backtest({"top": MostPopular()}, rows, cv=TimeSplit(1, test_size=2), n=1).by_split
        for rows in (log, other)
    ]
    assert [table["ndcg"].tolist() for table in found] == [[0, 1], [1, 0]]
    assert found[0]["chosen"][1] == found[1]["chosen"][1]


def test_recently_viewed_can_go_by_each_users_last_row_long_ago():
    # A visit a day: the first item is viewed thrice, and the last one is bought.
    rng, rows = np.random.default_rng(0), []
    for user in range(100):
        items, start = rng.permutation(50), user * 86_400
        for visit, at in [(items[:2], start), (items[2:4], start + 600)]:
            rows += [(user, visit[step // 3], at + 60 * step, "view") for step in range(4)]
            rows += [(user, visit[1], at + 240, "purchase")]
    log = pd.DataFrame(rows, columns=["user", "item", "time", "event"])
    result = backtest(MODELS, log, cv=LeaveLastOut(), n=1, **BOUGHT)
    assert result.summary["mean"][VIEWED] == 1


def test_names_that_are_taken_and_rules_that_were_given():
    result = backtest({"top": MostPopular(), "trending": Outside()}, X, cv=CV)
    assert result.summary.index.tolist() == ["top", "trending", "trending (baseline)"]


def test_the_rules_read_the_columns_that_a_pipeline_picks():
    expected = backtest(MODELS, X, cv=CV).summary
    wide = X.set_axis(["a", "b", "time"], axis=1).assign(c=0)[["c", "b", "time", "a"]]
    picks = ColumnTransformer([("ids", "passthrough", ["a", "b"])])
    found = backtest({"WALS": make_pipeline(picks, MODELS["WALS"])}, wide, cv=CV).summary
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(("name", "length"), [("tmall-brands", "30D"), ("taobao-timed", "1D")])
def test_on_a_shops_events_the_rule_to_beat_is_recently_viewed(data_dir, name, length):
    log = pd.read_parquet(data_dir / f"logs/{name}.parquet")
    log = log[log["user"] % (8 if name == "taobao-timed" else 2) == 0]
    result = backtest(
        MODELS, log, cv=TimeSplit(1, test_size=length), event_col="event", target="buy"
    )
    assert result.summary["mean"].idxmax() == VIEWED
    page = parsed(result)
    assert "mostly to listing items that the user had already viewed" in words(
        page.select_one(".verdict")
    )
    assert "earlier buy events, but not those of their cart" in words(page.select_one("#verdict"))
