"""--item-features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import DATA, saved, scores

from sklearn_recsys import WALS, load
from sklearn_recsys._cli._features import read_features
from sklearn_recsys._data.features import dense

CATALOGUE = """\
id;price;aisle_id;tags;About;added;url;shop;organic
1;1,5;10;Hot drink|Bio;Green tea from the hills;2024-01-03;a.html;x;TRUE
2;2,5;10;hot drink;Black tea in a tin;2024-01-01;b.html;x;FALSE
3;n/a;20;['Spread', 'bio'];Plum jam in a tin;;c.html;x;FALSE
04;1.200,5;20;;Apricot jam, unsweetened;2024-01-02;d.html;x;TRUE
"""


def features(text, logged=(1, 2, 3)):
    Path("items.csv").write_text(text, "utf-8")
    params = read_features("items.csv", pd.Series(logged))
    table, transformer = params["item_features"], params["item_transformer"]
    matrix = dense(transformer.fit_transform(table))
    names = [name.rpartition("__")[2] for name in transformer.get_feature_names_out()]
    return pd.DataFrame(matrix, table.index, names)


def test_each_column_is_taken_for_what_it_is(cli, capsys):
    found = features(CATALOGUE)
    assert found.index.tolist() == [1, 2, 3, 4]
    words = found[["jam", "tea", "tin"]]
    assert (words > 0).to_numpy().tolist() == [[0, 1, 0], [0, 1, 1], [1, 0, 1], [1, 0, 0]]
    assert found.drop(columns=words.columns).round(6).to_dict("list") == {
        "price": [0, 0.5, 0.5, 1],
        "10": [1, 1, 0, 0],
        "20": [0, 0, 1, 1],
        "bio": [1, 0, 1, 0],
        "hot drink": [1, 1, 0, 0],
        "added": [1, 0, 0.5, 0.5],
        "organic": [1, 0, 0, 1],
    }
    assert "text: 'About'; dates: 'added'; not used: 'url', 'shop'" in capsys.readouterr().err
    assert features(CATALOGUE, ["1", "x"]).index.tolist() == ["1", "2", "3", "04"]


def test_what_only_looks_like_a_number_is_a_category(cli):
    found = features("item,version,size\n1,1.2.3,38\n2,1.2.3,XL\n3,1.2.4,38\n")
    assert found.to_dict("list") == {"1.2.3": [1, 1, 0], "38": [1, 0, 1]}


def test_evaluate_finds_new_items_by_their_features(cli):
    # Users keep to one kind, and each ends on an item of it that is new in the test.
    rows = [(user, user % 4 + 4 * ((user + t) % 5), t) for user in range(40) for t in range(5)]
    rows += [(user, 20 + user % 4, 9) for user in range(40)]
    pd.DataFrame(rows, columns=["user", "item", "time"]).to_csv("log.csv", index=False)
    Path("items.csv").write_text("id,kind\n" + "".join(f"{i},k{i % 4}\n" for i in range(24)))
    command = "evaluate log.csv --model WALS -n 4 --format jsonl"
    assert scores(cli(command)[0]).loc["WALS", "recall@4"] == 0
    out, err = cli(f"{command} --item-features items.csv")
    assert scores(out).loc["WALS", "recall@4"] > 0.9
    assert "The features go to WALS." in err


def test_units_and_footers_of_a_report(cli):
    rows = [
        "a;$1.000;1\xa0200 g",
        "b;$2,5;900 g",
        "c;$30;5 g",
        "Total;$1.032,5;2 105 g",
        "By Ann;;",
    ]
    found = features("\n".join(["sku;price;weight", *rows]), ["a", "b"])
    assert found.T.to_dict("list") == {"a": [1, 1], "b": [0, 0.5], "c": [0.5, 0]}
    with pytest.raises(ValueError, match=r"row 2: '1\.000' is ambiguous"):
        features("sku;price\na;1.000\nb;20\n", ["a"])


@pytest.mark.parametrize("name", ["WALS", "BayesianMF"])
def test_a_new_item_is_scored_by_its_features_from_the_saved_model(cli, name):
    items = DATA["items"][["title", "genres", "year"]]
    twins = items.iloc[:2].set_axis([901, 902]).assign(genres=["Comedy", "Horror"])
    pd.concat([items, twins]).rename_axis("movieId").to_parquet("items.parquet")
    cli(f"fit log.csv -o m --model {name} --set k=4 --item-features items.parquet")
    Path("new").write_text("901\n902\n")
    cli("recommend m --items new -o out.csv")
    scores = pd.read_csv("out.csv").pivot(index="user", columns="item", values="score")
    assert scores.shape == (80, 2)
    assert not np.allclose(scores[901], scores[902])
    assert load("m").item_features.index.dtype == np.int64


@pytest.mark.parametrize(
    ("flags", "text", "words"),
    [
        ("", "item,price\nA1,1\nA2,2\n", "None of its items"),
        ("", "1,tea\n2,tea\n", "is no header"),
        ("", "item,url\n1,a\n2,b\n", "no column of numbers"),
        ("", "item,price\n1,5\n1,5\n2,6\n2.0,7\n", "row 5: the item 2 has a second"),
        ("", "item,price\n" + "".join(f"{i},{i}\n" for i in range(20)) + "20,free\n", "'free'"),
        ("", "item,price,kind\n1,5,a\n2,#DIV/0!,a\n3,7,b\n", "row 3: '#DIV/0!'"),
        ("--model MostPopular", "", "one of the models WALS"),
        ("-o items.csv", "", "overwrite the input"),
    ],
)
def test_features_that_cannot_work_are_refused(cli, flags, text, words):
    Path("items.csv").write_text(text)
    assert words in cli(f"fit log.csv -o m --item-features items.csv {flags}", code=1)[1]


@pytest.mark.parametrize(
    ("texts", "word"),
    [
        (["हरी चाय की पत्तियाँ", "काली चाय का डिब्बा", "आम से बना अचार"], "चाय"),
        (["来自高山的新鲜绿茶", "适合送礼的罐装绿茶", "不加糖的自制李子果酱"], "绿茶"),
    ],
)
def test_descriptions_in_other_scripts(cli, texts, word):
    found = features("item,about\n" + "".join(f"{i},{text}\n" for i, text in enumerate(texts, 1)))
    assert (found[word] > 0).tolist() == [True, True, False]


def test_update_gives_new_items_their_features(cli):
    items = DATA["items"][["title", "genres", "year"]].rename_axis("sku")
    new = items.iloc[:2].set_axis(pd.Index([901, 902], name="sku"))
    items.to_csv("items.csv")
    new.iloc[:, ::-1].to_csv("more.csv", sep=";")
    Path("new.csv").write_text("user,item,rating\n1,901,4\n")
    cli("fit log.csv -o m --model WALS --set k=4 --item-features items.csv")
    assert "2 new items" in cli("update m new.csv -o out --item-features more.csv")[1]
    expected = load("m").partial_fit(
        [(1, 901)], [4], item_features=new[list(load("m").item_features)]
    )
    pd.testing.assert_frame_equal(load("out").recommend(), expected.recommend())

    new.drop(columns="genres").to_csv("more.csv")
    command = "update m new.csv -o m --item-features more.csv"
    assert "lacks the columns ['genres']" in cli(command, code=1)[1]
    saved(WALS(k=4, item_features=items[["year"]] / 2000))
    cli(command)
    assert 902 in load("m").item_ids_
    saved(WALS(k=4))
    assert "not fitted with a table of item features" in cli(command, code=1)[1]
