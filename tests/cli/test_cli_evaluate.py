"""The evaluate command, and how it reads a log."""

import warnings

import numpy as np
import pandas as pd
import pytest
from command_line import DATA, LOG, scores
from sklearn.model_selection import cross_validate

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, MostPopular
from sklearn_recsys._data.feedback import are_ratings
from sklearn_recsys.metrics import ranking_scorer
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold


def test_evaluate_by_time_equals_the_library(cli):
    out, err = cli("evaluate log.csv --format jsonl -n 5 --min-rating 4")
    table, n = scores(out), int(LOG["user"].value_counts().median() // 5)
    assert f"last {n} rows" in err
    assert "taken as ratings" in err
    assert table["ndcg@5"].dropna().is_monotonic_decreasing
    scoring = {"ndcg": ranking_scorer(n=5, min_rating=4), "rmse": "neg_root_mean_squared_error"}
    for model in [WALS(random_state=0), CollaborativeFilter(random_state=0), BayesianMF()]:
        expected = cross_validate(model, DATA.X, DATA.y, cv=LeaveLastOut(n), scoring=scoring)
        row = table.loc[type(model).__name__]
        assert row["ndcg@5"] == pytest.approx(expected["test_ndcg"][0])
        rmse = np.nan if isinstance(model, WALS) else -expected["test_rmse"][0]
        assert row["rmse"] == pytest.approx(rmse, nan_ok=True)

    train, test = (LOG.iloc[rows] for rows in next(LeaveLastOut(n).split(LOG)))
    for name, side in [("item mean", "item"), ("user mean", "user"), ("global mean", None)]:
        errors = []
        for _, row in test.iterrows():
            alike = train[train[side] == row[side]] if side else train
            errors.append((alike if len(alike) else train)["rating"].mean() - row["rating"])
        assert table.loc[name, "rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_evaluate_without_values_or_times(cli):
    out, err = cli("evaluate log.csv --format jsonl --rating-col none --time-col none")
    table = scores(out)
    expected = cross_validate(MostPopular(), DATA.X, cv=PerUserKFold(5))["test_score"].mean()
    assert sorted(table.index[:2]) == ["HybridRecommender", "WALS"]
    assert list(table.index[2:]) == ["MostPopular"]
    assert table.loc["MostPopular", "ndcg@10"] == pytest.approx(expected)
    assert "rmse" not in table
    assert "no ratings or counts" in err


def test_values_flag_overrides_the_guess(cli):
    out, err = cli("evaluate log.csv --format jsonl --values counts")
    assert set(scores(out).index) == {"HybridRecommender", "WALS", "MostPopular", "trending"}
    assert "taken as counts." in err


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, 2, 3, 3, 4, 4, 4, 5], "ratings"),
        ([0.5, 3, 3.5, 4, 4, 5], "ratings"),
        ([-9.9, -2, 3, 3, 10], "ratings"),
        ([10, 60, 70, 70, 100], "ratings"),
        ([1, 1, 1, 1, 2, 2, 3], "counts"),
        ([2, 2, 3, 4, 6, 48], "counts"),
        ([-1, 2, 2, 6], "counts"),
        ([200, 300, 300, 400], "counts"),
        ([0, 1, 1], "counts"),
        ([1, 1], "counts"),
    ],
)
def test_ratings_are_told_from_counts(values, kind):
    assert are_ratings(np.array(values, float)) == (kind == "ratings")


def test_one_time_for_each_user(cli):
    LOG.assign(time=LOG["user"]).to_csv("log.csv", index=False)
    _, err = cli("evaluate log.csv --model mostpopular")
    assert "Too few users" in err
    assert "random fifth" in err
    _, err = cli("evaluate log.csv --model wals --split time")
    assert "100% of their users are new" in err
    assert err.count("warning:") == 1
    assert "--split random" in err
    assert "--split random" in cli("evaluate log.csv --split last", code=1)[1]


def test_repeat_purchases(cli):
    rows = [(user, user % 7 if day else 99 + user, day) for user in range(30) for day in range(4)]
    pd.DataFrame(rows, columns=["user", "item", "time"]).to_csv("log.csv", index=False)
    assert "To count repeats, pass --include-seen." in cli("evaluate log.csv", code=1)[1]
    out, _ = cli("evaluate log.csv --include-seen -n 1 --format jsonl")
    assert scores(out).loc[["WALS", "buy again"], "hit_rate@1"].tolist() == [1, 1]
    _, err = cli("evaluate log.csv --include-seen --split random --model mostpopular")
    assert "A random split keeps repeats together" in err


def test_a_failing_model_does_not_hide_the_others(cli, monkeypatch):
    def fail(*args):
        warnings.warn("first\nsecond", stacklevel=1)
        raise RuntimeError("no luck")

    monkeypatch.setattr(CollaborativeFilter, "_fit", fail)
    out, err = cli("evaluate log.csv --format jsonl", code=1)
    shown = set(scores(out).dropna(subset="ndcg@10").index)
    assert shown == {"HybridRecommender", "WALS", "BayesianMF", "MostPopular", "trending"}
    assert [line for line in err.splitlines() if line.startswith(("warning", "error"))] == [
        r"warning: CollaborativeFilter: first\nsecond",
        "error: CollaborativeFilter failed: RuntimeError: no luck",
    ]


def test_the_columns_are_named_and_stars_may_pile_up(cli):
    stars = np.where(np.arange(len(LOG)) % 2, 1, DATA.y)
    DATA.X.assign(Stars=stars).rename(columns={"item": "SKU"}).to_csv("stars.csv", index=False)
    _, err = cli("fit stars.csv -o stars.model --model WALS")
    assert "Columns: user 'user', item 'SKU', rating 'Stars'." in err
    assert "taken as ratings" in err
