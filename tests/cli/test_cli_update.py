"""The update command."""

import os
from pathlib import Path

import pandas as pd
import pytest
from command_line import DATA, LOG, records, saved
from fixtures.saved_models import FIXTURES
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline

from sklearn_recsys import WALS, HybridRecommender, ItemKNN, MostPopular, load, save
from sklearn_recsys.datasets import make_interactions

COLUMNS = ["user", "item", "time"]
NEW = pd.DataFrame({"user": [1, 2, 900], "item": [3, 700, 3], "rating": [5.0, 4.0, 2.0]})
NEW["time"] = LOG["time"].max() + pd.Timedelta("1D")


@pytest.fixture(autouse=True)
def _new_rows(cli):
    NEW.to_csv("new.csv", index=False)


def assert_same(path, model):
    assert_frame_equal(load(path).recommend(), model.recommend(), check_exact=True)


@pytest.mark.parametrize(
    "options",
    [
        "WALS --set k=4 --set half_life=300D",
        "CollaborativeFilter --set k=4",
        "ItemKNN",
        "HybridRecommender --set k=4",
        "MostPopular --set half_life=300D",
    ],
)
def test_update_saves_what_the_library_updates(cli, options):
    cli(f"fit log.csv -o m --model {options}")
    before = Path("m").read_bytes()
    out, err = cli("update m new.csv -o out")
    assert out == ""
    assert "Added 3 rows, with 1 new user and 1 new item." in err
    assert "warning" not in err
    assert Path("m").read_bytes() == before
    assert_same("out", load("m").partial_fit(NEW[COLUMNS], NEW["rating"]))


def test_a_model_is_replaced_only_by_a_complete_one(cli, monkeypatch):
    model, before = saved(ItemKNN()), Path("m").read_bytes()

    def interrupt(descriptor):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", interrupt)
        cli("update m new.csv -o m", code=130)
    assert Path("m").read_bytes() == before
    assert sorted(os.listdir()) == ["log.csv", "m", "new.csv"]
    cli("update m new.csv -o m")
    assert_same("m", model.partial_fit(NEW[COLUMNS], NEW["rating"]))


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (NEW.assign(user=["ann", 1, 2]), "", "has the user 'ann', but the model's users are"),
        (NEW.assign(item=[1, 2.5, 3]), "", "has the item 2.5, but the model's items are"),
        (NEW.assign(time=[1, 2, 3]), "", "times are int64, but were datetime64"),
        (NEW.drop(columns="time"), "", "was fitted with times"),
        (NEW[:0], "", "a header, and no rows"),
        (NEW, "--user-col none", "whose rows"),
        (NEW, "-o new.csv", "would overwrite the input"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(cli, rows, flags, message):
    saved(MostPopular(half_life="30D"))
    before = Path("m").read_bytes()
    rows.to_csv("new.csv", index=False)
    assert message in cli(f"update m new.csv -o m {flags}", code=1)[1]
    assert Path("m").read_bytes() == before


def test_a_hybrid_that_was_fitted_with_times_asks_for_their_flag(cli):
    cli("fit log.csv -o m --model hybrid --set k=4")
    NEW.drop(columns="time").to_csv("new.csv", index=False)
    assert "Name their column with --time-col" in cli("update m new.csv -o m", code=1)[1]


def test_ids_take_the_models_types(cli):
    saved(MostPopular(), [("007", 1), ("7", 2)], None)
    Path("new.csv").write_text("item;user\n002;007\n3.0;08\n")
    cli("update m new.csv -o m")
    assert load("m").user_ids_.tolist() == ["007", "08", "7"]
    assert load("m").item_ids_.dtype.kind == "i"
    assert load("m").recommend("007")["item"].tolist() == [3]


@pytest.mark.parametrize("time_col", ["when", 0])
@pytest.mark.parametrize("model", [MostPopular(half_life="30D"), HybridRecommender(k=4)], ids=repr)
def test_a_model_keeps_the_columns_that_it_had_in_python(cli, model, time_col):
    def renamed(log):
        return log[["time", "item", "user"]].set_axis(["when", "sku", "client"], axis=1)

    model.set_params(user_col="client", item_col="sku", time_col=time_col)
    saved(model, renamed(LOG))
    cli("update m new.csv -o m")
    assert load("m").time_col == time_col
    assert_same("m", model.partial_fit(renamed(NEW), NEW["rating"]))


def test_values_on_one_side_only_need_a_flag(cli):
    plain = saved(ItemKNN(), y=None)
    assert "pass --rating-col none" in cli("update m new.csv -o out", code=1)[1]
    cli("update m new.csv -o out --rating-col none")
    assert_same("out", plain.partial_fit(NEW[COLUMNS]))
    saved(ItemKNN())
    NEW[COLUMNS].to_csv("new.csv", index=False)
    assert "count each row as 1" in cli("update m new.csv -o out", code=1)[1]
    cli("update m new.csv -o out --rating-col none")
    cli("fit log.csv -o m --model CollaborativeFilter --set k=4")
    assert "needs ratings" in cli("update m new.csv -o out", code=1)[1]


def test_ids_that_a_spreadsheet_has_respelt_are_refused(cli):
    saved(MostPopular(), [("a", "007"), ("b", "008"), ("b", "x")], None)
    Path("new.csv").write_text("user,item\na,8\nc,7\n")
    assert "leading zeros" in cli("update m new.csv -o out", code=1)[1]
    Path("new.csv").write_text("user,item\na,5\nc,6\n")
    assert "2 new items" in cli("update m new.csv -o out")[1]


def test_rows_that_the_model_has_had_are_refused(cli):
    saved(MostPopular(), LOG[:1500], None)
    LOG[1500:].to_csv("new.csv", index=False)
    assert "has 1,500 of the 1,600 pairs" in cli("update m log.csv -o m", code=1)[1]
    cli("update m new.csv -o m")
    assert "added to this model before" in cli("update m new.csv -o m", code=1)[1]
    LOG[:100].to_csv("new.csv", index=False)
    assert "has 100 of the 100 pairs" in cli("update m new.csv -o m", code=1)[1]
    assert_same("m", MostPopular().fit(LOG))


def test_a_day_of_nothing_but_repeats_is_added(cli):
    later = LOG[:100].assign(time=NEW["time"][0])
    later.to_csv("new.csv", index=False)
    model = saved(MostPopular(half_life="300D"))
    cli("update m new.csv -o m")
    assert_same("m", model.partial_fit(later))
    model = saved(MostPopular(), pd.concat([LOG, LOG[:200]]), None)
    cli("update m new.csv -o m")
    assert_same("m", model.partial_fit(later))


def test_the_flags_of_fit_hold_for_later_files_even_after_python(cli):
    def write(rows, name):
        rows = rows.assign(time=rows["time"].dt.strftime("%d.%m.%y"))
        rows[["item", "user", "time", "rating"]].set_axis([*"abc", "stars"], axis=1).to_csv(name)

    write(LOG, "old.csv")
    write(NEW, "new.csv")
    flags = "--user-col b --item-col a --time-col c --time-format %d.%m.%y --rating-col none"
    cli(f"fit old.csv -o m --set k=4 --set half_life=300D {flags}")
    save(load("m").partial_fit(NEW[COLUMNS].assign(item=5)), "m")
    cli("update m new.csv -o out")
    days = NEW[COLUMNS].assign(time=NEW["time"].dt.floor("D"))
    assert_same("out", load("m").partial_fit(days))
    lists = cli("recommend m --history new.csv")[0]
    # A file that lacks those columns is read by the usual names.
    days.to_csv("plain.csv", sep=";", index=False)
    assert cli("recommend m --history plain.csv")[0] == lists
    Path("odd.csv").write_text("p,q,r\nx,y,z\n")
    assert "taken from fit: --user-col" in cli("update m odd.csv -o out", code=1)[1]


def test_positions_in_a_new_file_are_the_latest(cli):
    lines = [f"u{user} " + " ".join(f"i{n}" for n in range(user, 40)) for user in range(3)]
    Path("old.txt").write_text("\n".join(lines))
    Path("new.txt").write_text("u0 fresh\nu1 i0 fresh\n")
    cli("fit old.txt -o m --model MostPopular --set half_life=1 --layout lists --time-col position")
    cli("update m new.txt -o m")
    assert load("m").recommend("visitor", n=1)["item"].tolist() == ["fresh"]


def test_a_pipeline_stays_one(cli):
    columns = make_column_transformer(("passthrough", ["user", "item"]))
    saved(make_pipeline(columns, WALS(k=4)), DATA.X)
    cli("update m new.csv -o m")
    assert isinstance(load("m"), Pipeline)
    assert 700 in load("m")[-1].item_ids_


def test_a_model_from_a_cluster_is_refused(cli):
    file = FIXTURES / "format-2/WALS-cluster.model"
    assert "holds no histories" in cli("update -o out", str(file), "new.csv", code=1)[1]


def test_event_types_are_read_as_in_fit(cli):
    log = make_interactions(80, 60, 1600, n_tastes=3, events=True).X.sort_values("time")
    old, new = log[:1500], log[1500:]
    for name, rows in {"old.csv": old, "new.csv": new}.items():
        rows.rename(columns={"event": "action"}).to_csv(name, index=False)
    flags = "--event-col action --target purchase"

    cli(f"fit old.csv -o m --model MostPopular {flags}")
    cli("update m new.csv -o out")
    assert_same("out", MostPopular().fit(log[log["event"] == "purchase"]))

    cli(f"fit old.csv -o m --model HybridRecommender --set k=4 {flags}")
    cli("update m new.csv -o out")
    assert_same("out", load("m").partial_fit(new))

    # A model from Python, or from an earlier version, does not say what its rows were.
    saved(MostPopular(), old[old["event"] == "purchase"], None)
    assert "with --target" in cli("update m new.csv -o m", code=1)[1]
    cli(f"update m new.csv -o m {flags}")
    assert_same("m", MostPopular().fit(log[log["event"] == "purchase"]))


def test_a_day_without_purchases_adds_nothing(cli):
    Path("old.csv").write_text("user,item,action\na,tea,buy\nb,jam,view\nb,egg,buy\n")
    Path("new.csv").write_text("user,item,action\nc,tea,View\n")
    cli("fit old.csv -o m --model ItemKNN")
    assert "Added 0 rows" in cli("update m new.csv -o m")[1]
    Path("new.csv").write_text("user,item,action\nc,tea,purchase\n")
    assert "type 'purchase', which" in cli("update m new.csv -o m", code=1)[1]
    Path("new.csv").write_text("user,item\nc,tea\n")
    assert "Name their column with --event-col" in cli("update m new.csv -o m", code=1)[1]
    assert "egg" in cli("recommend m --history new.csv")[0]


def test_an_accent_in_another_unicode_form_makes_no_new_id(cli):
    Path("a.csv").write_text("user,item\nZo\u00eb,th\u00e9\nAnn,th\u00e9\nAnn,jam\n", "utf-8")
    Path("b.csv").write_text("user,item\nZoe\u0308,egg\nAnn,the\u0301\nJose\u0301,egg\n", "utf-8")
    cli("fit a.csv -o m --model ItemKNN")
    assert "unknown" not in cli("recommend m --user Zoe\u0308")[1]
    assert "unknown items: 'egg'\n" in cli("recommend m --history b.csv")[1]
    cli("update m b.csv -o m")
    assert load("m").user_ids_.tolist() == ["Ann", "Jos\u00e9", "Zo\u00eb"]
    assert load("m").item_ids_.tolist() == ["egg", "jam", "th\u00e9"]


def test_a_file_finds_ids_that_the_model_spells_unusually(cli):
    items = ["goat\xa0cheese", "the\u0301"]
    save(ItemKNN().fit([("Ann", item) for item in items]), "m")
    Path("b.csv").write_text("user,item\n" + "".join(f"Bo,{item}\n" for item in items), "utf-8")
    cli("update m b.csv -o m")
    assert load("m").item_ids_.tolist() == items


def test_a_hybrid_takes_new_positions_as_each_users_latest(cli):
    log = make_interactions(200, 40, 3000, order=0.9).X.sort_values("time", kind="stable")
    lines = log.groupby("user")["item"].agg(lambda items: " ".join(map(str, items)))
    Path("old.txt").write_text("".join(f"{user} {line}\n" for user, line in lines.items()))
    Path("new.txt").write_text("1 7 9\n")
    cli("fit old.txt -o m --set signals=order --layout lists --time-col position")
    cli("update m new.txt -o out")
    end = (log["user"] == 1).sum()
    rows = pd.DataFrame({"user": 1, "item": [7, 9], "time": [end, end + 1]})
    assert_frame_equal(load("out").recommend(1), load("m").partial_fit(rows).recommend(1))
    listed = [
        row["item"] for row in records(cli("recommend m --history new.txt --format jsonl")[0])
    ]
    assert listed == load("m").recommend_from(rows)["item"].tolist()
