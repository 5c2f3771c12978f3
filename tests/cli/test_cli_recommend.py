"""The recommend command."""

import io

import pandas as pd
import pytest
from command_line import DATA, LOG, records, saved

from sklearn_recsys import WALS, CollaborativeFilter, MostPopular
from sklearn_recsys._cli import recommend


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
