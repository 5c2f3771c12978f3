"""--event-col and --target."""

import numpy as np
import pandas as pd
import pytest
from command_line import records, scores

from sklearn_recsys import WALS, MostPopular, load
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import PerUserKFold, TimeSplit

X = make_interactions(300, 60, 9000, n_tastes=3, events=True).X
BOUGHT = X[X["event"] == "purchase"]
FLAGS = "--event-col action --target Purchase"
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
    _, err = cli(f"fit events.csv {FLAGS} {values} -o m")
    assert "WALS cannot tell event types apart" in err
    assert "taken as counts" in err
    expected = WALS(random_state=0).fit(BOUGHT, np.full(len(BOUGHT), 5))
    pd.testing.assert_frame_equal(load("m").recommend(), expected.recommend())

    out, _ = cli(f"recommend m --history events.csv {FLAGS} --format jsonl")
    lists = pd.DataFrame(records(out))
    assert set(lists["user"]) == set(X["user"])
    theirs = lists[lists["user"].isin(BOUGHT["user"])]
    assert theirs["item"].tolist() == expected.recommend_from(BOUGHT)["item"].tolist()
    assert "so every row counts" in cli("recommend m --history events.csv --event-col action")[1]


@pytest.mark.parametrize("target", ["--target 2,3", "--target 3 --target 2.0"])
def test_several_codes(cli, target):
    codes = X["event"].map({"view": 1, "cart": 2, "purchase": 3})
    X.assign(event=codes).to_csv("codes.csv", index=False)
    _, err = cli(f"fit codes.csv --event-col event {target} --model mostpopular -o m")
    assert f": {(codes > 1).sum():,} rows." in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target purchase", "Name it with --event-col"),
        ("--event-col action --target buy", "types are 'cart', 'purchase', 'view'"),
        ("--event-col item --target 1", "column"),
    ],
)
def test_bad_targets(cli, flags, message):
    assert message in cli(f"evaluate events.csv {flags}", code=1)[1]


def test_types_that_were_not_named_get_a_warning(cli):
    assert "pass it as --event-col" in cli("fit events.csv --model mostpopular -o m")[1]
