"""--event-col and --target."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import records, scores

from sklearn_recsys import WALS, HybridRecommender, MostPopular, load
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import PerUserKFold, TimeSplit

X = make_interactions(300, 60, 9000, n_tastes=3, events=True).X
BOUGHT = X[X["event"] == "purchase"]
FLAGS = "--event-col action --target Purchase"
PARAMS = {"event_col": "event", "target": "purchase", "random_state": 0}
EVALUATE = f"evaluate events.csv {FLAGS} --format jsonl"


@pytest.fixture(autouse=True)
def events(cli):
    X.rename(columns={"event": "action"}).to_csv("events.csv", index=False)


def test_evaluate_fits_and_judges_baselines_on_the_target(cli):
    out, err = cli(f"{EVALUATE} --model mostpopular --test-size 200D --include-seen")
    train, test = (X.iloc[rows] for rows in next(TimeSplit(1, test_size="200D").split(X)))
    model = MostPopular().fit(train[train["event"] == "purchase"])
    expected = ranking_report(model, test[test["event"] == "purchase"], exclude_seen=False)
    assert scores(out).loc["MostPopular", "ndcg@10"] == pytest.approx(expected["ndcg"])
    assert "fitted on the 'purchase' rows alone: MostPopular, trending" in err


def test_evaluate_gives_the_hybrid_every_row_and_judges_it_by_the_target(cli):
    out, _ = cli(f"{EVALUATE} --model hybrid --test-size 200D")
    cv = TimeSplit(1, test_size="200D")
    train, test = (X.iloc[rows] for rows in next(cv.split(X)))
    model = HybridRecommender(holdout=cv, **PARAMS).fit(train)
    assert scores(out).loc["HybridRecommender", "ndcg@10"] == pytest.approx(model.score(test))


def test_too_few_targets_for_a_holdout_like_the_test_leave_it_to_the_hybrid(cli):
    _, err = cli(f"{EVALUATE} --model hybrid --test-size 30D")
    assert "fixed weights" not in err


def test_a_hybrid_is_fitted_updated_and_asked_as_in_python(cli):
    def write(rows, **columns):
        day, clock = (rows["time"].dt.strftime(form) for form in ("%d.%m.%y", "%Hh%M:%S"))
        rows = rows.drop(columns="time").assign(day=day, clock=clock, **columns)
        rows.rename(columns={"event": "action"}).to_csv("events.csv", index=False)

    def assert_lists(out, expected):
        pd.testing.assert_frame_equal(pd.DataFrame(records(out)), expected, check_dtype=False)

    flags = ["--event-col", "action", "--time-cols", "day,clock"]
    flags += ["--time-format", "%d.%m.%y %Hh%M:%S"]
    old, new = X[:8500], X[8500:]
    write(old)
    cli("fit events.csv --target purchase --model hybrid -o m", *flags)
    model = HybridRecommender(**PARAMS).fit(old)

    write(new, event=new["event"].str.upper())
    visits = "recommend m --history events.csv --format jsonl"
    by_user = new.sort_values("user", kind="stable")
    assert_lists(cli(visits, *flags)[0], model.recommend_from(by_user))
    out, err = cli(f"{visits} --event-col action --time-col none")
    assert "has no times" in err
    assert_lists(out, model.recommend_from(by_user.drop(columns="time")))

    cli("update m events.csv -o m", *flags)
    assert_lists(cli("recommend m --format jsonl")[0], model.partial_fit(new).recommend())

    write(new, event=new["event"].replace("cart", "share"))
    for command in (visits, "update m events.csv -o other"):
        assert "has the event type 'share'," in cli(command, *flags, code=1)[1]
        assert "for the target 'purchase'" in cli(f"{command} --target cart", *flags, code=1)[1]
    assert "with --event-col" in cli(f"{command} --event-col none", code=1)[1]
    assert not Path("other").exists()


def test_ratings_are_predicted_for_the_target_rows(cli):
    log = X.assign(stars=X["item"] % 5 + 1.0)
    log.rename(columns={"event": "action"}).to_csv("events.csv", index=False)
    out, _ = cli(f"{EVALUATE} --model mostpopular --test-size 200D")
    sides = (log.iloc[rows] for rows in next(TimeSplit(1, test_size="200D").split(log)))
    train, test = (side["stars"][side["event"] == "purchase"] for side in sides)
    expected = np.sqrt(np.mean((test - train.mean()) ** 2))
    assert scores(out).loc["global mean", "rmse"] == pytest.approx(expected)


def test_the_report_says_what_was_hidden_and_counts_the_whole_log(cli):
    late = X.tail(1).assign(item=999, event="view", time=X["time"].max() + pd.Timedelta("1D"))
    pd.concat([X, late]).rename(columns={"event": "action"}).to_csv("events.csv", index=False)
    cli(f"{EVALUATE} --model mostpopular --report report.html")
    page = " ".join(Path("report.html").read_text("utf-8").split())
    assert "last pick, so the lists were made just before it" in page
    assert "9,001 rows, with 300 users and 61 items" in page


def test_the_last_target_event_is_tested(cli):
    rows = [(1, "a", 1, "view"), (1, "a", 2, "purchase"), (1, "b", 3, "view")]
    rows += [(2, "a", 1, "purchase"), (2, "b", 2, "view"), (3, "b", 1, "view")]
    pd.DataFrame(rows, columns=["user", "item", "time", "action"]).to_csv("events.csv", index=False)
    out, err = cli(f"{EVALUATE} --model mostpopular")
    assert "the last target event of 1 user," in err
    assert scores(out).loc["MostPopular", "ndcg@10"] == 1


def test_without_times_only_target_rows_are_hidden(cli):
    out, _ = cli(f"{EVALUATE} --model mostpopular --time-col none")
    folds = [(BOUGHT.iloc[a], BOUGHT.iloc[b]) for a, b in PerUserKFold().split(BOUGHT)]
    expected = np.mean([MostPopular().fit(train).score(test) for train, test in folds])
    assert scores(out).loc["MostPopular", "ndcg@10"] == pytest.approx(expected)


def test_another_model_is_fitted_and_asked_with_the_target_rows(cli):
    values = "--event-values view=1,cart=3,purchase=5"
    _, err = cli(f"fit events.csv {FLAGS} {values} --model wals -o m")
    assert "WALS cannot tell event types apart" in err
    assert "taken as counts" in err
    expected = WALS(random_state=0).fit(BOUGHT, np.full(len(BOUGHT), 5))
    pd.testing.assert_frame_equal(load("m").recommend(), expected.recommend())

    out, _ = cli(f"recommend m --history events.csv {FLAGS} --format jsonl")
    lists = pd.DataFrame(records(out))
    assert set(lists["user"]) == set(X["user"])
    theirs = lists[lists["user"].isin(BOUGHT["user"])]
    own = expected.recommend_from(BOUGHT, np.full(len(BOUGHT), 5))
    assert theirs["item"].tolist() == own["item"].tolist()
    assert cli("recommend m --history events.csv --format jsonl")[0] == out


@pytest.mark.parametrize("target", ["--target 2,3", "--target 3 --target 2.0"])
def test_several_codes(cli, target):
    codes = X["event"].map({"view": 1, "cart": 2, "purchase": 3})
    X.assign(event=codes).to_csv("codes.csv", index=False)
    _, err = cli(f"fit codes.csv --event-col event {target} --model mostpopular -o m")
    assert f": {(codes > 1).sum():,} rows." in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--event-col none --target purchase", "Name it with --event-col"),
        ("--event-col action --target buy", "types are 'cart', 'purchase', 'view'"),
        ("--event-col item --target 1", "column"),
        ("--event-col time --time-col none", "and the most is 32: "),
    ],
)
def test_bad_targets(cli, flags, message):
    assert message in cli(f"evaluate events.csv {flags}", code=1)[1]


def test_types_that_were_not_named_are_found(cli):
    assert "The target is 'purchase'" in cli("fit events.csv --model mostpopular -o m")[1]
