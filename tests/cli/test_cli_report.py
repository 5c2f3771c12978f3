"""The periods and the report of the evaluate command."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from command_line import DATA, scores

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.metrics import backtest
from sklearn_recsys.model_selection import TimeSplit

QUICK = "evaluate log.csv --model wals --rating-col none --format jsonl"


def section(name):
    page = BeautifulSoup(Path("report.html").read_text("utf-8"), "html.parser")
    return " ".join(page.select_one(name).get_text().split())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("length", "step"), [("200D", None), (None, None), ("200D", "50D")])
def test_periods_equal_the_librarys_backtest(cli, length, step):
    flags = f" --test-size {length}" * bool(length) + f" --update-every {step}" * bool(step)
    out, err = cli(f"{QUICK} --periods 2{flags}")
    models = {"MostPopular": MostPopular(), "WALS": WALS(random_state=0)}
    expected = backtest(
        models, DATA.X, cv=TimeSplit(2, test_size=length), update_every=step
    ).summary
    found = scores(out).loc[[*models, "trending"], ["ndcg@10", "ndcg_low", "ndcg_high"]]
    np.testing.assert_allclose(found, expected[["mean", "low", "high"]])
    assert "Testing on 2 periods" in err


def test_a_log_without_times_and_lists_from_elsewhere(cli):
    pd.DataFrame({"user": range(1, 81), "item": 1}).to_csv("live.csv", index=False)
    command = f"{QUICK} --time-col none --lists live.csv"
    out, err = cli(f"{command} --report report.html")
    without = scores(cli(command)[0])
    assert scores(out).drop(columns="seconds").equals(without.drop(columns="seconds"))
    assert err.endswith("Wrote the report to report.html.\n")
    assert re.match(r"Use WALS .* next best, MostPopular, .* of 5 splits\.", section(".verdict"))
    assert section(".verdict p") in err
    assert section("h1").endswith("on log.csv")
    assert section("option").startswith("User 1 (")
    cli(f"{command} --report report.html --show-ids")
    assert not section("option").startswith("User")
    assert section("#time").startswith("By split")
    assert "lists live.csv" in section(".user")


def test_a_shops_last_four_fortnights(cli, data_dir):
    orders = pd.read_parquet(data_dir / "logs/online-retail.parquet")
    orders[orders["user"] % 8 == 0].to_csv("orders.csv", index=False)
    flags = "--periods 4 --test-size 14D --include-seen --report report.html"
    out, _ = cli(f"evaluate orders.csv {flags} --model mostpopular --format jsonl")
    assert scores(out).index[0] == "buy again"
    verdict = section(".verdict")
    assert re.match(r"Use “buy again” .* next best, trending, .* in 4 of 4 periods", verdict)
    assert re.search(
        r"does better than all the others .* on items that the user had picked", verdict
    )
    assert "to 9 Dec 2011" in section("#time")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--report log.csv", "--report log.csv would overwrite the input"),
        ("--report nowhere/report.html", "does not exist"),
        ("--report a.txt -o ./a.txt", "different names"),
        ("--report -", "writes a file"),
        ("--report report.html", "A report needs Jinja2"),
        ("--show-ids", "Add --report"),
        ("--update-every 5 --test-size 200D", "--update-every=5 has no unit"),
        ("--update-every 1D", "Give its length with --test-size"),
        ("--update-every 300D --test-size 200D", "--update-every '300D' is longer than the test"),
        ("--periods 2 --split last", "Leave out --split last"),
        ("--periods 2 --time-col none", "--periods needs times"),
        ("--periods 400 --test-size 14D", "Lower --test-size or --periods"),
        ("--periods 2000", "--periods 2000 needs 2001 different times"),
    ],
)
def test_bad_flags_are_refused_before_any_fit(cli, monkeypatch, flags, message):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    out, err = cli(f"{QUICK} {flags}", code=1)
    assert message in err
    assert not out
