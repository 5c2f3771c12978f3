"""The baselines, outside lists and intervals of the evaluate command."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import DATA, scores

from sklearn_recsys import MostPopular
from sklearn_recsys._evaluation.comparison import pool_folds
from sklearn_recsys.metrics import ranking_comparison
from sklearn_recsys.model_selection import TimeSplit

QUICK = "evaluate log.csv --model mostpopular --rating-col none --format jsonl"


def test_a_period_with_lists_equals_the_library(cli):
    days = f"{np.ptp(DATA.X['time']).days // 3}D"
    train, test = (DATA.X.iloc[rows] for rows in next(TimeSplit(1, test_size=days).split(DATA.X)))
    # These know half of the answers.
    lists = pd.concat([test[::2], test.assign(item=-1)])[["user", "item"]].drop_duplicates()
    lists.assign(Rank=range(len(lists)))[::-1].to_csv("live.csv", sep=";", index=False)
    out, err = cli(f"{QUICK} --test-size {days} --lists live.csv")
    half_life = re.search(r"'trending' is MostPopular\(half_life='(\w+)'\)", err)[1]
    sources = {
        "lists live.csv": lists,
        "MostPopular": MostPopular().fit(train),
        "trending": MostPopular(half_life=half_life).fit(train),
    }
    expected, table = ranking_comparison(sources, test), scores(out).loc[list(sources)]
    found = table[["ndcg@10", "ndcg_low", "ndcg_high"]]
    np.testing.assert_allclose(found, expected[["mean", "low", "high"]])
    np.testing.assert_allclose(table["p_value"], [np.nan, *expected["p_value"][1:]], rtol=1e-6)
    assert "Use “lists live.csv”. “lists live.csv” is" in err
    assert list(table)[:6] == [
        "ndcg@10", "precision@10", "recall@10", "hit_rate@10", "coverage@10", "seconds",
    ]  # fmt: skip


def test_trending_finds_a_short_half_life(cli):
    # Each item is in fashion for five days.
    days = np.repeat(np.arange(500), 4)
    log = pd.DataFrame({"user": np.arange(2000) % 101, "item": days // 5, "time": days})
    log.to_csv("log.csv", index=False)
    table = scores(cli(f"{QUICK} --test-size 2 -n 1")[0])
    assert table.loc["trending", "ndcg@1"] == 1
    assert table.loc["MostPopular", "ndcg@1"] == 0


def test_equal_sources_cannot_be_told_apart(cli):
    log = pd.DataFrame({"user": np.arange(300) // 5, "item": np.arange(300) % 7})
    log.to_csv("log.csv", index=False)
    for name in "ab":
        log.to_csv(f"{name}.csv", index=False)
    _, err = cli(f"{QUICK} -n 1 --lists a.csv --lists b.csv")
    assert (
        "No clear winner. “lists a.csv” is 0% more accurate than the next best, "
        "“lists b.csv”," in err
    )
    assert "without the test rows" in err


def test_single_rows_get_no_advice_to_split_again(cli):
    rows = [(user, user % 5) for user in range(12)] + [(0, 3)]
    pd.DataFrame(rows, columns=["user", "item"]).to_csv("log.csv", index=False)
    _, err = cli(QUICK)
    assert "Most users have only one item" in err
    assert "too few to name a winner" in err
    assert "--split" not in err


def test_a_user_in_several_folds_is_one_sample():
    values = pd.Series([0.0, 0.5, 1, 0.25] * 15)
    np.testing.assert_allclose(pool_folds([values] * 5), values, atol=1e-12)
    assert pool_folds([values, values[:30] + 1]).mean() == pytest.approx(
        (values.mean() + values[:30].mean() + 1) / 2
    )


def test_list_ids_are_spelt_as_in_the_log(cli):
    Path("log.csv").write_text("who,what,day\n1,007,1\n1,7,2\n2,x,1\n")
    Path("live.csv").write_text("Today's lists\n\nwhat,who,position\n07,1,1\n\n7,1.0,2\n")
    out, _ = cli(f"{QUICK} --user-col who --item-col what --time-col day --lists live.csv")
    assert scores(out).loc["lists live.csv", "ndcg@10"] == pytest.approx(1 / np.log2(3))


def test_list_ids_match_in_another_unicode_form(cli):
    Path("log.csv").write_text("user,item,time\n1,jam,1\n1,th\u00e9,2\n2,x,1\n", "utf-8")
    Path("live.csv").write_text("user,item\n1,the\u0301\n", "utf-8")
    assert scores(cli(f"{QUICK} --lists live.csv")[0]).loc["lists live.csv", "ndcg@10"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\n1,tea\n", "row 2: 'tea' is not a plain integer"),
        ("user,item\n1,2\n1,\n", "row 3: the cell is empty"),
        ("user,item,rank\n1,2,first\n", "row 2: 'first' is not a finite number. Correct it.\n"),
        ("user,item,rank,position\n1,2,1,1\n", "could be 'rank' or 'position'"),
        ("a,b\n1,2\n", "Lists need a header"),
        ("user,item\n1,2\n1,2\n", "more than once"),
    ],
)
def test_bad_lists(cli, text, message):
    Path("live.csv").write_text(text)
    assert message in cli(f"{QUICK} --time-col none --lists live.csv", code=1)[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--test-size 14", "--test-size 14 has no unit"),
        ("--test-size soon", "--test-size must be"),
        ("--test-size 9999D", "no row to train on"),
        ("--test-size 7D --split last", "Leave out --split last"),
        ("--test-size 7D --split random", "Leave out --split random"),
        ("--test-size 7D --time-col none", "--test-size needs times"),
        ("--lists live.csv -o live.csv", "would overwrite the input"),
    ],
)
def test_bad_flags(cli, flags, message):
    Path("live.csv").write_text("user,item\n1,2\n")
    assert message in cli(f"{QUICK} {flags}", code=1)[1]
