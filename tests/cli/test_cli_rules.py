"""The rule files of recommend, and Parquet output."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import DATA, LOG, records, saved

from sklearn_recsys import WALS, ItemKNN, MostPopular, Rules
from sklearn_recsys._cli import _output, recommend

# MostPopular lists the first item, and then the others by their ids.
RANKED = [("ada", item) for item in range(1, 7)] + [("bo", 1)]


def items_of(cli, flags, text, user="ada"):
    Path("rule").write_text(text, "utf-8")
    out, err = cli(f"recommend m --include-seen --format jsonl --user {user} {flags} rule")
    return [row["item"] for row in records(out)], err


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("who", ["", "--user 9 900 3 901", "--history h.csv"])
def test_rules_give_the_lists_of_the_library(cli, monkeypatch, who, kind):
    monkeypatch.setattr(recommend, "_BATCH_ROWS", 10)
    model = saved(WALS(k=4, random_state=0), DATA.X[["user", "item"]].astype(kind))
    history = LOG[["user", "item"]].assign(user=LOG["user"] + 40)
    history.to_csv("h.csv", index=False)

    def lists(**rules):
        if "history" in who:
            return model.recommend_from(history.astype(kind), n=4, **rules)
        return model.recommend(list(map(kind, who.split()[1:])) or None, 4, **rules)

    stock = pd.Series(range(1, 50), name="SKU").astype(kind)
    groups = pd.Series(np.arange(60) % 5, pd.Index(range(1, 61), name="item").astype(kind))
    rules = {"items": stock, "groups": groups, "max_per_group": 1}
    banned = lists(**rules)[["user", "item"]].sample(frac=0.6, random_state=0)
    stock.to_csv("stock.csv", index=False)
    groups.rename("aisle").to_csv("groups.csv")
    banned[["item", "user"]].to_parquet("banned.parquet")
    flags = "--items stock.csv --groups groups.csv --max-per-group 1 --exclude-pairs banned.parquet"
    cli(f"recommend m -n 4 {who} {flags} -o out.parquet")
    found, expected = pd.read_parquet("out.parquet"), lists(exclude_pairs=banned, **rules)
    order = ["user", "rank"]
    found, expected = (f.sort_values(order, ignore_index=True) for f in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=kind is not float, atol=1e-5)
    assert found.astype({"user": kind}).merge(banned).empty


@pytest.mark.filterwarnings("ignore:A quota could not")
@pytest.mark.parametrize("kind", [int, str])
@pytest.mark.parametrize("who", ["", "--user 9 900 3", "--history h.csv"])
def test_caps_quotas_boosts_and_reasons_are_those_of_the_library(cli, monkeypatch, who, kind):
    monkeypatch.setattr(recommend, "_BATCH_ROWS", 50)
    model = saved(WALS(k=4, random_state=0), DATA.X[["user", "item"]].astype(kind))
    history = LOG[["user", "item"]].assign(user=LOG["user"] + 40)
    history.to_csv("h.csv", index=False)
    items = pd.Index(range(1, 61), name="item").astype(kind)
    tables = {name: pd.Series(np.arange(60) % k + 1, items) for name, k in [("a", 5), ("b", 3)]}
    for name, table in (tables | {"new": tables["a"][:2], "own": tables["a"][::4]}).items():
        table.rename("x").to_csv(f"{name}:.csv")
    flags = "--cap a:.csv:2 --cap b:.csv:2 --quota new:.csv:1 --quota own:.csv:2 --boost a:.csv"
    _, err = cli(f"recommend m -n 5 {who} {flags} --reasons -o out.parquet")

    quotas = [(items[:2], 1), (items[::4], 2)]
    rules = Rules(caps=[(tables["a"], 2), (tables["b"], 2)], quotas=quotas, boost=tables["a"])
    if "history" in who:
        history = history.astype(kind)
        expected = model.explain_lists(model.recommend_from(history, n=5, rules=rules), history)
    else:
        users = list(map(kind, who.split()[1:])) or None
        expected = model.explain_lists(model.recommend(users, 5, rules=rules))
    found = pd.read_parquet("out.parquet", dtype_backend="numpy_nullable")
    order = ["user", "rank"]
    found, expected = (f.sort_values(order).convert_dtypes() for f in (found, expected))
    pd.testing.assert_frame_equal(*(f.reset_index(drop=True) for f in (found, expected)), atol=1e-5)
    assert found["because"].notna().mean() > 0.5
    assert "not this model's" not in err


def test_one_warning_counts_the_unmet_quotas_of_all_batches(cli, monkeypatch):
    monkeypatch.setattr(recommend, "_BATCH_ROWS", 1)
    saved(MostPopular(), [*RANKED, ("cy", 2), ("di", 2)], None)
    Path("new").write_text("2\n")
    assert re.findall(r"met in (\d+) of the (\d+)", cli("recommend m --quota new:1")[1]) == [
        ("3", "4")
    ]


@pytest.mark.parametrize(
    ("ids", "shown"), [([2**60 + 1, 5, 6], str(2**60 + 1)), ([0.123456, 5, 6], "0.123456")]
)
def test_a_reason_is_written_as_the_id_that_it_is(cli, ids, shown):
    a, b, c = ids
    saved(ItemKNN(), [(1, a), (1, b), (2, a), (3, c)], None)
    for style, missing in [("table", " -"), ("csv", ","), ("jsonl", " null}")]:
        *_, first, second = cli(f"recommend m --user 2 --reasons --format {style}")[0].splitlines()
        assert first.rstrip("}").endswith(shown)
        assert second.endswith(missing)


@pytest.mark.parametrize(
    "text",
    [
        "4,2.5\n1,0.4\n",
        "4;2,5\n1;0,4\n",
        "Margins\n\nSKU;Faktor\n4;2,5\n1;0,4\n4;2,50\nTotal;2,9\n",
        "item,price,Boost\n1,9,.4\n4,1,2.5\n99,1,3\n",
        '{"item": 4, "factor": 2.5}\n{"item": 1, "factor": 0.4}\n',
    ],
)
def test_boosts_as_users_write_them(cli, text):
    saved(MostPopular(), RANKED, None)
    assert items_of(cli, "--boost", text)[0] == [4, 2, 1, 3, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        "item,is_new,price\n5,no,0\n6,yes,3\n",
        "item,new\n5,\n6,x\n",
        "item,organic,quota\n5,1,0\n6,0,1\n",
        '{"item": 5, "new": false}\n{"item": 6, "new": true}\n',
    ],
)
def test_a_quota_counts_only_the_rows_that_say_yes(cli, text):
    saved(MostPopular(), RANKED, None)
    Path("new").write_text(text)
    assert items_of(cli, "-n 2 --quota new:1 --items", "1\n2\n5\n6\n")[0] == [1, 6]


def test_a_day_without_boosts_or_new_items_is_no_error(cli):
    saved(MostPopular(), RANKED, None)
    found, err = items_of(cli, "--quota rule:1 --boost", "item,boost\n")
    assert found == [1, 2, 3, 4, 5, 6]
    assert "quota is left out" in err
    assert "no item is boosted" in err


@pytest.mark.parametrize("value", ["rule", "rule:0", "rule:-1", "rule:1.5", ":2", "C:\\rule"])
def test_a_cap_needs_a_number(cli, value):
    assert "as in rule.csv:2" in cli(f"recommend m --cap {value}", code=2)[1]


@pytest.mark.parametrize(
    "text",
    [
        "2\n4\n",
        "2.0\r\n\r\n 04 \r\n",
        "item\n2\nitem\n4\n",
        "Artikel\n2\n4\n",
        "In stock today\n\nsku\n2\n4\n",
        "id;stock\n2;1\n4;3\n",
        "id,title,product_id\n1,Tea,2\n3,Jam,4\n",
        ",item,price\n0,2,1\n1,4,3\n",
        '{"item": 2}\n{"item": "4"}\n',
    ],
)
def test_items_as_users_write_them(cli, text):
    saved(MostPopular(), RANKED, None)
    assert items_of(cli, "--items", text)[0] == [2, 4]


def test_text_ids_keep_their_spelling(cli):
    names = ["book", "green tea", "007", "7", "@café", "NA"]
    saved(MostPopular(), [(user, names[item - 1]) for user, item in RANKED], None)
    assert items_of(cli, "--items", "book\n007\nNA\n")[0] == ["book", "007", "NA"]
    assert items_of(cli, "--items", "@cafe\u0301\n7\n")[0] == ["7", "@café"]
    found, err = items_of(cli, "--items", "green tea\nblack tea\n")
    assert found == ["green tea"]
    assert "1 unknown item: 'black tea'" in err
    cli("recommend m --include-seen -n 5 -o yesterday.csv")
    assert items_of(cli, "--exclude-pairs", Path("yesterday.csv").read_text("utf-8"))[0] == [
        "green tea"
    ]


def test_bans_reach_users_whose_ids_are_not_of_the_models_type(cli):
    big = 2**53
    saved(WALS(k=2), [(big + len(user), item) for user, item in RANKED], None)
    bans = f"{big + 3},1\n{big + 3}.0,2\n{big + 4},3\neve,4\n"
    assert set(items_of(cli, "--exclude-pairs", bans, big + 3)[0]) == {3, 4, 5, 6}
    found = items_of(cli, "--exclude-pairs", bans, "eve zoe")[0]
    assert (set(found[:5]), len(found)) == ({1, 2, 3, 5, 6}, 11)
    Path("h.csv").write_text(f"user,item\neve,1\n{big + 4}.0,1\n")
    out, _ = cli("recommend m --history h.csv --exclude-pairs rule --format jsonl")
    lists = pd.DataFrame(records(out)).groupby("user")["item"].agg(set)
    assert lists.to_dict() == {"eve": {2, 3, 5, 6}, f"{big + 4}.0": {2, 4, 5, 6}}


@pytest.mark.parametrize(
    "text",
    [
        "1,a\n2,a\n3,\n4,\n5,b\n6,b\n",
        "Category;Name;SKU\nDairy;x;1\ndairy ;y;2\nFruit;z;5\nFruit;w;6\n",
        "item,category,group\n1,a,7\n2,b,7.0\n5,c,8\n6,d,8\n6,d,8\n",
    ],
)
def test_groups_as_users_write_them(cli, text):
    saved(MostPopular(), RANKED, None)
    assert items_of(cli, "--max-per-group 1 --groups", text)[0] == [1, 3, 4, 5]


@pytest.mark.parametrize(
    ("flags", "text", "words"),
    [
        ("--items", "item\nA1\nA2\n", "None of its items ('A1', 'A2'"),
        ("--items", "item\n", "has no items"),
        ("--items", "item,stock\n1,0\n", "every item as sold out"),
        ("--items", "item,stock\n1,3\n2,\n", "row 3: the column 'stock' is empty"),
        ("--items", "item,stock\n1,3\n2,soon\n", "'soon' is not a finite number"),
        ("--items", "item,stock_north\n1,3\n2,0\n", "name it 'stock'"),
        ("--items", "item,status\n1,active\n2,Discontinued\n", "'status' says 'discontinued'"),
        ("--items", "item,lieferbar\n1,ja\n2,nein\n", "name it 'stock'"),
        ("--quota rule:1 --items", "item,new,own\n1,no,yes\n2,yes,no\n", "that one 'quota'"),
        ("--items rule --items", "1\n", "--items takes one file"),
        ("--max-per-group 1 --groups rule --groups", "1,a\n", "--groups takes one file"),
        ("--items", "1,2,3\n", "is no header"),
        ("--items", "Filiale,Artikel\n1,2\n", "could be in ['Filiale', 'Artikel']"),
        ("--exclude-pairs", "user,item\nADA,1\n", "None of its users"),
        ("--exclude-pairs", "1,ada\n2,ada\n", "None of its users"),
        ("--exclude-pairs", "item\n1\n", "no column of users"),
        ("--exclude-pairs", "ada 1 2 3\n", "is no header"),
        ("--groups", "1,a\n", "work together"),
        ("--max-per-group 1 --groups", "item,group\n1,\n99,a\n", "nothing is capped"),
        ("--max-per-group 1 --groups", "item,brand,aisle\n1,a,b\n", "Name it 'group'"),
        ("--boost", "item,boost\n1,2\n3,0\n", "row 3: the item 3 has the factor 0"),
        ("--boost", "item,boost\n1,-2\n", "the item 1 has the factor -2"),
        ("--boost", "item,boost\n1,2\n3,\n", "the item 3 has no factor"),
        ("--boost", "item,boost\n1,inf\n", "rule: Column 'boost', row 2: 'inf'"),
        ("--boost", "item,boost\n1,20%\n", "'20%' is not a finite number"),
        ("--boost", 'item,boost\n1,"1,500"\n', "is ambiguous"),
        ("--boost", "item,boost\n1,2\n1,3\n", "the item 1 has a second factor"),
        ("--boost", "item\n1\n", "Name it 'boost'"),
        ("--boost rule --boost", "1,2\n", "--boost takes one file"),
        ("--quota rule:11 --items", "1\n", "cannot be met in lists of 10"),
        ("--reasons --items", "1\n", "MostPopular has no reasons"),
        ("--format csv -o rule --items", "1\n", "overwrite the input"),
        ("--format parquet --items", "1\n", "Name one with -o"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(cli, flags, text, words):
    saved(MostPopular(), RANKED, None)
    Path("rule").write_text(text)
    out, err = cli(f"recommend m {flags} rule", code=1)
    assert words in err
    assert not out


def test_every_file_of_bans_counts(cli):
    saved(MostPopular(), RANKED, None)
    Path("more").write_text("ada,1\nada,2\n")
    assert items_of(cli, "--exclude-pairs more --exclude-pairs", "ada,3\n")[0] == [4, 5, 6]


@pytest.mark.parametrize(
    "text",
    [
        "sku,Stock\n2,0\n3,-1\n4,10\n",
        "sku;Qty on hand\n2;0,0\n4;1.200\n",
        "sku,in_stock\n2,FALSE\n4,True\n",
        "sku,sold out\n2,yes\n4,\n",
        "sku,availability\n2,Out of stock\n4,in stock\n",
        "sku,stock,min_stock,active\n2,5,1,no\n3,0,1,yes\n4,5,0,yes\n",
        "sku,warehouse,stock\n2,a,0\n4,a,0\n4,b,2\n",
    ],
)
def test_what_is_sold_out_is_not_listed(cli, text):
    saved(MostPopular(), RANKED, None)
    assert items_of(cli, "--items", text)[0] == [4]


def test_an_item_counts_in_each_of_its_groups_and_own_items_are_limited(cli):
    saved(MostPopular(), RANKED, None)
    text = "item,genre\n1,Comedy|War\n2,war\n3,Drama\n3,Crime\n4,Crime\n5,Drama | Comedy\n"
    assert items_of(cli, "--max-per-group 1 --groups", text)[0] == [1, 3, 6]
    out, _ = cli("recommend m --format jsonl --user ada --max-seen 2")
    assert [row["item"] for row in records(out)] == [1, 2]


def test_a_day_without_bans_is_no_error(cli):
    saved(MostPopular(), RANKED, None)
    found, err = items_of(cli, "--exclude-pairs", "user,item\n")
    assert len(found) == 6
    assert "no pair is excluded" in err


def test_parquet_keeps_its_types_after_an_empty_batch(cli, monkeypatch):
    monkeypatch.setattr(recommend, "_BATCH_ROWS", 1)
    model = saved(MostPopular(), [(2**63, "=a"), (2**63, "b"), (2**63 + 1, "b")], None)
    cli("recommend m -o out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), model.recommend())
    cli("recommend m -n 1 --user 5 ada -o out --format parquet")
    assert pd.read_parquet("out")["user"].tolist() == ["5", "ada"]


def test_parquet_keeps_typed_ids_that_are_fractions(cli):
    saved(MostPopular(), [(1.5, 1), (2.5, 2)], None)
    cli("recommend m --user 1.5 -o out.parquet")
    assert pd.read_parquet("out.parquet")["user"].tolist() == [1.5]


def test_parquet_without_pyarrow_is_refused_before_the_work(cli, monkeypatch):
    monkeypatch.setattr(_output, "find_spec", lambda name: None)
    assert "parquet extra" in cli("recommend absent -o out.parquet", code=1)[1]
