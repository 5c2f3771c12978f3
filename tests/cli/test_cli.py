"""The commands on logs, and what all commands share."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_validate

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, MostPopular, load, save
from sklearn_recsys._cli import _log, _tuning, main, recommend
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_scorer
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold

DATA = make_interactions(80, 60, 1600, n_tastes=3)
LOG = DATA.X.assign(rating=DATA.y)
ODD = [
    "=1+1",
    "-5",
    "-2+3",
    "@a",
    " =b",
    "a;=c",
    "\x1b[2J",
    "\x9b0m",
    "x\ry",
    "\u202eab",
    "7",
    "007",
]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds log.csv. Returns its output and its messages."""
    monkeypatch.chdir(tmp_path)
    LOG.to_csv("log.csv", index=False)

    def run(command, *more, code=0):
        result = main([*command.split(), *more])
        out, err = capsys.readouterr()
        assert result == code, err
        assert all(line.isprintable() for line in (out + err).split("\n"))
        return out, err

    return run


def records(out):
    return [json.loads(line) for line in out.splitlines()]


def scores(out):
    return pd.DataFrame(records(out)).set_index("model")


def saved(model, X=DATA.X, y=DATA.y):
    save(model.fit(X, y), "m")
    return model


def test_demo_beats_popularity_and_lists_ten_titles(cli):
    out, err = cli("demo")
    lines = out.splitlines()
    wals, popular = (
        float(line.split()[-1]) for line in lines if line.startswith(("WALS", "MostPopular"))
    )
    assert lines[0].startswith("Generated data")
    assert wals > 2 * popular > 0
    assert [line.split()[0] for line in lines[-10:]] == [str(rank) for rank in range(1, 11)]
    titles = make_interactions().items["title"]
    assert all(any(title in line for title in titles) for line in lines[-10:])
    assert err == ""


def test_demo_reads_a_movielens_folder(cli, tmp_path):
    rows = zip(LOG["user"], LOG["item"], LOG["rating"], strict=True)
    (tmp_path / "ratings.dat").write_text("".join(f"{u}::{i}::{r:g}::9e8\n" for u, i, r in rows))
    films = "".join(f"{item}::Film\x1b[2J {item} (1999)::Drama\n" for item in range(1, 61))
    (tmp_path / "movies.dat").write_text(films)
    out, _ = cli("demo .")
    assert "1,600 ratings by 80 users" in out
    assert r"Film\x1b[2J" in out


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
    assert list(table.index) == ["WALS", "MostPopular"]
    assert table.loc["MostPopular", "ndcg@10"] == pytest.approx(expected)
    assert "rmse" not in table
    assert "no ratings or counts" in err


def test_values_flag_overrides_the_guess(cli):
    out, err = cli("evaluate log.csv --format jsonl --values counts")
    assert set(scores(out).index) == {"WALS", "MostPopular"}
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
    assert _log._guess_kind(np.array(values, float)) == kind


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
    assert "use --include-seen" in cli("evaluate log.csv")[1]
    out, _ = cli("evaluate log.csv --include-seen -n 1 --format jsonl")
    assert scores(out).loc["WALS", "hit_rate@1"] == 1


def test_a_failing_model_does_not_hide_the_others(cli, monkeypatch):
    def fail(*args):
        warnings.warn("first\nsecond", stacklevel=1)
        raise RuntimeError("no luck")

    monkeypatch.setattr(CollaborativeFilter, "_fit", fail)
    out, err = cli("evaluate log.csv --format jsonl", code=1)
    assert set(scores(out).dropna(subset="ndcg@10").index) == {"WALS", "BayesianMF", "MostPopular"}
    assert err.splitlines()[-2:] == [
        r"warning: CollaborativeFilter: first\nsecond",
        "error: CollaborativeFilter failed: RuntimeError: no luck",
    ]


def test_fit_saves_what_the_library_fits(cli):
    cli("fit log.csv -o m --set k=4 --set w0=0.1 --set half_life=300D --set confidence=None")
    model = WALS(k=4, w0=0.1, half_life="300D", confidence=None, random_state=0)
    pd.testing.assert_frame_equal(load("m").recommend(), model.fit(DATA.X, DATA.y).recommend())


@pytest.mark.parametrize(
    ("name", "scoring"), [("WALS", None), ("CollaborativeFilter", "neg_root_mean_squared_error")]
)
def test_tune_picks_the_best_and_refits_on_all_rows(cli, monkeypatch, name, scoring):
    monkeypatch.setitem(_tuning.GRIDS, name, {"k": [9], "reg_lambda": [1e-3, 0.5, 100]})
    cli(f"fit log.csv -o m --model {name} --tune --set k=4 --split random")
    tuned = load("m")
    model = type(tuned)(k=4, random_state=0)
    auto = model.fit(DATA.X, DATA.y).reg_lambda_

    def score(penalty):
        model.set_params(reg_lambda=penalty)
        with warnings.catch_warnings(action="ignore"):
            result = cross_validate(model, DATA.X, DATA.y, cv=PerUserKFold(5), scoring=scoring)
        return result["test_score"].mean()

    assert tuned.reg_lambda == pytest.approx(
        max(auto * np.array([1e-3, 0.5, 100]), key=score), 0.05
    )
    model.set_params(reg_lambda=tuned.reg_lambda).fit(DATA.X, DATA.y)
    np.testing.assert_array_equal(tuned.item_factors_, model.item_factors_)


def test_unused_dates_need_not_be_readable(cli):
    LOG.assign(time="01/02/2024").to_csv("log.csv", index=False)
    cli("fit log.csv -o m --model MostPopular")
    assert "--time-col none" in cli("evaluate log.csv", code=1)[1]


def test_all_users_come_in_batches_under_one_header(cli, monkeypatch):
    monkeypatch.setattr(recommend, "_BATCH_ROWS", 100)
    expected = saved(WALS(k=4)).recommend(n=3)
    cli("recommend m -n 3 -o out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected)
    table = pd.read_csv(io.StringIO(cli("recommend m -n 3")[0]), sep=r"\s+")
    pd.testing.assert_frame_equal(table, expected, atol=1e-4)


def test_typed_ids_on_a_model_of_integers(cli):
    big = 2**53
    model = saved(WALS(k=4), DATA.X.assign(user=DATA.X["user"] + big))
    out, err = cli(f"recommend m -n 2 --format jsonl --user {big + 2} ada {big + 1}.0 --user 5")
    expected = model.recommend([big + 2, 0, big + 1, 5], n=2).to_dict("records")
    expected[2]["user"] = expected[3]["user"] = "ada"
    assert records(out) == expected
    assert "2 unknown users: 'ada', 5" in err


def test_typed_ids_on_a_model_of_strings(cli):
    saved(MostPopular(), [("007", "a"), ("7", "b"), ("x", "c"), ("y", "c")], None)
    out, err = cli("recommend m --format jsonl --user 007 7 07")
    lists = pd.DataFrame(records(out)).groupby("user")["item"].sum()
    assert lists.to_dict() == {"007": "cb", "7": "ca", "07": "cab"}
    assert "1 unknown user: '07'" in err
    assert len(records(cli("recommend m --format jsonl --user 7 --include-seen")[0])) == 3


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("model", [WALS(k=4), CollaborativeFilter(k=4)], ids=repr)
def test_history_takes_the_types_of_the_model(cli, tmp_path, monkeypatch, model, kind):
    monkeypatch.setattr(recommend, "_BATCH_ROWS", 10)
    saved(model, DATA.X[["user", "item"]].astype(kind))
    (tmp_path / "h.csv").write_text("user,item,rating\n9,3,5\n8,4,1\n9,7,2\n8,gift,2\n6,999,4\n")
    out, err = cli("recommend m --history h.csv --format jsonl")
    pairs = [(kind(user), kind(item)) for user, item in [(9, 3), (8, 4), (9, 7), (6, 999)]]
    assert records(out) == model.recommend_from(pairs, [5, 1, 2, 4]).to_dict("records")
    assert "Ignored 2 rows" in err
    assert "1 user with no known item" in err


def test_history_keeps_007_and_7_apart(cli, tmp_path):
    saved(WALS(k=1), [(1, "007"), (1, "7"), (2, "7")], None)
    (tmp_path / "h.csv").write_text("user,item\n007,007\n7,7\n")
    out, _ = cli("recommend m --history h.csv --format jsonl")
    assert [(row["user"], row["item"]) for row in records(out)] == [("007", "7"), ("7", "007")]


def test_history_with_times(cli):
    model = saved(
        WALS(k=4, half_life="90D", time_col="day"), DATA.X.rename(columns={"time": "day"})
    )
    history = LOG[LOG["user"] == 3]
    history.to_csv("h.csv", index=False)
    expected = model.recommend_from(history.rename(columns={"time": "day"}), history["rating"])
    assert records(cli("recommend m --history h.csv --format jsonl")[0]) == expected.to_dict(
        "records"
    )


def test_text_stays_text(cli):
    saved(MostPopular(), [("u", item) for item in ODD], None)
    command = "recommend m --include-seen -n 99"
    assert [row["item"] for row in records(cli(f"{command} --format jsonl")[0])] == sorted(ODD)
    assert r"\x1b[2J" in cli(command)[0]
    assert r"\x9b0m" in cli(f"{command} --format csv")[0]
    cli(f"{command} -o out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        items = [row["item"] for row in csv.DictReader(file)]
        file.seek(0)
        assert '"a;=c"' in file.read()
    formulas = ["=1+1", "-2+3", "@a", " =b"]
    assert items == ["'" * (item in formulas) + item for item in sorted(ODD)]


def test_negative_numbers_stay_numbers(cli):
    expected = saved(CollaborativeFilter(k=2), -DATA.X[["user", "item"]], -DATA.y).recommend()
    cli("recommend m -o out.csv")
    assert (expected["score"] < 0).all()
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), expected)


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("", 2, "COMMAND"),
        ("evaluate log.csv -n 0", 2, "1 or more"),
        ("evaluate log.csv --\x1b[2J", 2, r"--\x1b[2J"),
        ("evaluate no\x1b[2J.csv", 1, r"no\x1b[2J.csv: No such file"),
        ("evaluate log.csv --user-col who", 1, "--user-col must be"),
        ("evaluate log.csv --encoding nope", 1, "--encoding 'nope'"),
        ("evaluate two.csv", 1, "Pass one as --user-col."),
        ("evaluate h.csv", 1, "at least 5 different pairs"),
        ("evaluate log.csv --min-rating 6", 1, "the top is 5"),
        ("evaluate log.csv --split last --time-col none", 1, "needs times"),
        ("evaluate log.csv -o log.csv", 1, "overwrite the input"),
        ("evaluate log.csv -o out.xlsx", 1, "--format"),
        ("fit log.csv -o link.csv", 1, "overwrite the input"),
        ("fit log.csv -o no/m", 1, "does not exist"),
        ("fit log.csv -o .", 1, "is a folder"),
        ("fit log.csv -o x --set k", 2, "like k=32"),
        ("fit log.csv -o x --set kk=1", 1, "WALS takes"),
        ("fit absent.csv -o x --set k=1000000", 1, "<= 2000"),
        ("fit log.csv -o x --split time", 1, "--tune"),
        ("fit log.csv -o x --model MostPopular --tune", 1, "no parameter"),
        ("fit h.csv -o x --model BayesianMF", 1, "predicts ratings"),
        ("fit h.csv -o x --set half_life=9D", 1, "needs times"),
        ("recommend log.csv", 1, "not a model"),
        ("recommend m -o m --format csv", 1, "overwrite the input"),
        ("recommend m --history h.csv -o h.csv", 1, "overwrite the input"),
        ("recommend m --history h.csv", 1, "knows none of its items"),
        ("recommend m --history h.csv --user 1", 2, "not allowed"),
        ("recommend m --sep ;", 1, "--history"),
        ("demo absent", 1, "absent"),
    ],
)
def test_errors_are_one_line_and_change_no_file(cli, tmp_path, command, code, words):
    saved(WALS(k=1, max_iter=1))
    (tmp_path / "h.csv").write_text("user,item\nada,tea\n")
    (tmp_path / "two.csv").write_text("user_id,customer_id,item\n1,2,3\n")
    os.link("log.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    out, err = cli(command, code=code)
    assert out == ""
    assert err.splitlines()[-1].startswith("error: ")
    assert words in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_leaves_the_earlier_output_whole(cli, tmp_path, monkeypatch):
    saved(MostPopular())
    (tmp_path / "out.csv").write_text("earlier")
    original = MostPopular.recommend

    def interrupted(self, users, **options):
        if users[0] > 40:
            signal.raise_signal(signal.SIGINT)
        return original(self, users, **options)

    monkeypatch.setattr(recommend, "_BATCH_ROWS", 100)
    monkeypatch.setattr(MostPopular, "recommend", interrupted)
    # A process started in the background inherits a SIGINT that is ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert cli("recommend m -o out.csv", code=130) == ("", "")
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(os.listdir()) == ["log.csv", "m", "out.csv"]


def test_a_closed_pipe_is_quiet(cli):
    saved(MostPopular())
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "sklearn_recsys", "recommend", "m", "--user", "1"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_bars_show_on_a_terminal_only(cli, capsys, monkeypatch):
    assert "%|" not in cli("fit log.csv -o m --set k=2")[1]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    for command in ["fit log.csv -o m", "evaluate log.csv --model wals", "recommend m -o out.csv"]:
        assert main(command.split()) == 0
        assert "%|" in capsys.readouterr().err
    assert not load("m").verbose


@pytest.mark.parametrize("command", ["demo", "evaluate", "fit", "recommend", "topics"])
def test_help(cli, command):
    assert cli(f"{command} --help")[0].startswith(f"usage: sklearn-recsys {command}")


def test_the_columns_are_named_and_stars_may_pile_up(cli):
    stars = np.where(np.arange(len(LOG)) % 2, 1, DATA.y)
    DATA.X.assign(Stars=stars).rename(columns={"item": "SKU"}).to_csv("stars.csv", index=False)
    _, err = cli("fit stars.csv -o stars.model")
    assert "Columns: user 'user', item 'SKU', rating 'Stars'." in err
    assert "taken as ratings" in err
