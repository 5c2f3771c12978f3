"""What all commands share: safe output, errors, interrupts and help."""

import csv
import io
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from command_line import DATA, records, saved

from sklearn_recsys import WALS, CollaborativeFilter, MostPopular, load
from sklearn_recsys._cli import main, recommend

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
        ("evaluate two.csv", 1, "position as --user-col."),
        ("evaluate h.csv", 1, "at least 5 different pairs"),
        ("evaluate log.csv --min-rating 6", 1, "the top is 5"),
        ("evaluate log.csv --split last --time-col none", 1, "needs times"),
        ("evaluate log.csv -o log.csv", 1, "overwrite the input"),
        ("evaluate log.csv -o out.xlsx", 1, "--format"),
        ("fit log.csv -o link.csv", 1, "overwrite the input"),
        ("fit log.csv -o no/m", 1, "does not exist"),
        ("fit log.csv -o .", 1, "is a folder"),
        ("fit log.csv -o x --set k", 2, "like k=32"),
        ("fit log.csv -o x --set kk=1", 1, "HybridRecommender takes"),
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


@pytest.mark.parametrize("form", ["csv", "table"])
def test_redirected_output_is_utf8_under_a_windows_code_page(cli, monkeypatch, form):
    saved(MostPopular(), [("u1", "東京"), ("u2", "café")], None)
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stream)
    assert main(["recommend", "m", "--format", form]) == 0
    text = stream.buffer.getvalue().decode("utf-8")
    assert "東京" in text
    assert "café" in text
