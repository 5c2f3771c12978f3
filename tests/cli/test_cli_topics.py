import json
from pathlib import Path

import pandas as pd
import pytest
from command_line import records
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from sklearn_recsys import FuzzySKWIC, MostPopular, load, save
from sklearn_recsys._cli import main

TEXTS = [
    "The bank cut rates, and the bank shares rose",
    "A late goal won the match",
    "Bank loans and rates at the café",
    "Goal after goal in the cup match",
    "The match had one goal",
]
TOPICS = [2, 1, 2, 1, 1]
FRAME = pd.DataFrame({"id": ["007", "7", "=a", "b", "c"], "Review Text": TEXTS})


@pytest.fixture
def topics(capsys):
    def run(path, *more, code=0):
        result = main(["topics", str(path), "--topics", "2", "--format", "jsonl", *more])
        out, err = capsys.readouterr()
        assert result == code, err
        assert all(line.isprintable() for line in (out + err).split("\n"))
        return pd.DataFrame(map(json.loads, out.splitlines())), err

    return run


def test_keywords_with_the_largest_topic_first(topics, tmp_path):
    FRAME.to_csv(tmp_path / "t.csv", index=False)
    table, err = topics(tmp_path / "t.csv", "-n", "2")
    assert table.to_numpy().tolist() == [[1, 3, "goal match"], [2, 2, "bank rates"]]
    assert "'Review Text'" in err


@pytest.mark.parametrize(
    "data",
    [
        FRAME.to_csv(index=False).encode(),
        FRAME.to_csv(index=False, sep=";").encode("cp1252"),
        FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
        ("Reviews in March\n\n" + FRAME.to_csv(index=False) + "id,Review Text\n,\n").encode(),
        FRAME.to_json(orient="records", lines=True).encode(),
        FRAME.set_axis(["ID", "remarks"], axis=1).assign(place="Rome").to_csv(index=False).encode(),
    ],
    ids=["csv", "cp1252", "utf-16", "title", "jsonl", "unusual name"],
)
def test_tables(topics, tmp_path, data):
    (tmp_path / "t").write_bytes(data)
    table, _ = topics(tmp_path / "t", "--documents")
    assert table["document"].tolist() == FRAME["id"].tolist()
    assert table["topic"].tolist() == TOPICS


@pytest.mark.parametrize("column", ["short", "SHORT", "0"])
def test_a_chosen_column(topics, tmp_path, column):
    FRAME.assign(id=["tea", "jam", "tea", "jam", "jam"]).rename(columns={"id": "short"}).to_csv(
        tmp_path / "t.csv", index=False
    )
    table, _ = topics(tmp_path / "t.csv", "--text-col", column)
    assert table["keywords"].tolist() == ["jam", "tea"]


def test_a_title_above_one_column(topics, tmp_path):
    (tmp_path / "t.csv").write_text(
        "Goal report\n\n" + FRAME[["Review Text"]].to_csv(index=False), "utf-8"
    )
    table, _ = topics(tmp_path / "t.csv", "--documents")
    assert table["document"].tolist() == [4, 5, 6, 7, 8]
    assert table["topic"].tolist() == TOPICS


def test_lines_of_a_txt_file(topics, tmp_path):
    (tmp_path / "t.txt").write_text("\n".join([*TEXTS[:2], "", "and the", *TEXTS[2:]]), "utf-8")
    table, err = topics(tmp_path / "t.txt", "--documents")
    assert table["document"].tolist() == [1, 2, 5, 6, 7]
    assert table["topic"].tolist() == TOPICS
    assert "Left out 1 text with no words, the first of them 4." in err


def test_a_table_named_txt(topics, tmp_path):
    FRAME.to_csv(tmp_path / "t.txt", index=False, sep="\t", encoding="utf-16")
    assert topics(tmp_path / "t.txt", "--documents")[0]["document"].tolist() == list(FRAME["id"])


def test_a_folder_in_another_encoding_is_refused(topics, tmp_path):
    for number, text in enumerate(TEXTS):
        (tmp_path / f"{number}.txt").write_text(f"{text} новости", "cp1251", "replace")
    assert "or pass --encoding" in topics(tmp_path, code=1)[1]
    assert "Read 5 files" in topics(tmp_path, "--encoding", "cp1251")[1]


def test_stop_words_that_are_in_no_text_are_pointed_out(topics, tmp_path):
    texts, stop = tmp_path / "texts.txt", tmp_path / "stop.txt"
    texts.write_text("матч гол\nматч суп\n", "cp1251")
    options = ["--encoding", "cp1251", "--stop-words", str(stop)]
    stop.write_text("матч", "utf-8")
    assert "No text has any of the stop words" in topics(texts, *options)[1]
    stop.write_text("матч", "cp1251")
    assert "warning" not in topics(texts, *options)[1]


def test_a_folder(topics, tmp_path):
    names = ["a.txt", "b\x1b[2J", "c.md", "d/e.txt", "f.txt"]
    (tmp_path / "d").mkdir()
    for name, text in zip(names, TEXTS, strict=True):
        (tmp_path / name).write_text(text, "utf-16" if name == "c.md" else "utf-8")
    (tmp_path / ".hidden").write_text("goal")
    (tmp_path / "photo\x1b.png").write_bytes(b"\x89PNG\0\0\x81")
    table, err = topics(tmp_path, "--documents")
    assert table["document"].tolist() == names
    assert table["topic"].tolist() == TOPICS
    assert "Skipped 1 file" in err
    assert "overwrite the input" in topics(tmp_path, "-o", str(tmp_path / "a.txt"), code=1)[1]


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("id,text\n1,goal\n", [], "--topics 2 is more than the 1 text."),
        ("id,text\n1,the\n2,and\n", [], "stop words"),
        ("id,size\n1,2\n", [], "no column holds text"),
        ("id,text\n1,goal\n", ["--text-col", "body"], "The columns are ['id', 'text']"),
        ('# export\n{"id": 1, "text": "goal"}\n{"id": 2, "text": "bank"}\n', [], "JSON"),
        ("", [], "empty"),
    ],
)
def test_errors(topics, tmp_path, text, flags, words):
    (tmp_path / "t.csv").write_text(text)
    assert words in topics(tmp_path / "t.csv", *flags, code=1)[1]


def test_prose_is_not_taken_for_a_header(topics, tmp_path):
    (tmp_path / "t.txt").write_text("\n".join(["Great goal, plot, and match", *TEXTS]), "utf-8")
    table, _ = topics(tmp_path / "t.txt", "--documents")
    assert table["topic"].tolist() == [1, *TOPICS]


@pytest.fixture
def texts(cli):
    FRAME.to_csv("t.csv", index=False)
    Path("new.txt").write_text("Loans from a bank\nBoil the pasta\nWhat a goal")


@pytest.mark.usefixtures("texts")
@pytest.mark.parametrize(
    "data",
    [
        b"goal\nbank\nthe\n",
        b"# Not match, not rates\r\n\r\nGOAL \r\nBank\r\nThe",
        "goal, bank; the".encode("utf-16"),
    ],
)
def test_a_file_of_stop_words_replaces_the_english_ones(cli, data):
    Path("stop.txt").write_bytes(data)
    out, err = cli("topics t.csv --topics 2 -n 30 --stop-words stop.txt")
    assert {"match", "rates", "and"} <= set(out.split())
    assert not {"goal", "bank", "the"} & set(out.split())
    assert "Read 3 stop words" in err
    assert "warning" not in err


@pytest.mark.usefixtures("texts")
def test_no_stop_words(cli):
    command = "topics t.csv --topics 2 -n 30"
    assert "and" in cli(f"{command} --stop-words None")[0].split()
    assert "and" not in cli(command)[0].split()
    assert cli(f"{command} --stop-words english") == cli(command)


@pytest.mark.usefixtures("texts")
def test_saved_topics_label_new_texts(cli):
    fitted = cli("topics t.csv --topics 2 --documents --format jsonl --save m")[0]
    assert cli("topics t.csv --load m --format jsonl")[0] == fitted
    out, err = cli("topics new.txt --load m --format jsonl")
    assert [(row["document"], row["topic"]) for row in records(out)] == [(1, 2), (3, 1)]
    assert "Left out 1 text with no word that the model knows, the first of them 2." in err
    assert load("m").transform(TEXTS).max(axis=1).tolist() == [
        row["membership"] for row in records(fitted)
    ]


@pytest.mark.usefixtures("texts")
def test_a_pipeline_from_python_may_find_outliers(cli):
    rare = " ".join(f"rare{number}" for number in range(200))
    model = make_pipeline(TfidfVectorizer(), FuzzySKWIC(2, noise=0.4, random_state=0))
    model[1].fit(model[0].fit([*TEXTS, rare]).transform(TEXTS))
    save(model, "m")
    Path("new.txt").write_text(f"{TEXTS[0]}\n{rare}\n{TEXTS[1]}")
    table = pd.DataFrame(records(cli("topics new.txt --load m --format jsonl")[0]))
    assert table["topic"].tolist() == [2, -1, 1]
    assert (table["membership"] > 0.5).all()


@pytest.mark.usefixtures("texts")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("topics t.csv --stop-words german", "a file of words, english or none; got 'german'"),
        ("topics t.csv --stop-words empty.txt", "empty.txt has no words"),
        ("topics t.csv --stop-words new.txt -o new.txt", "would overwrite the input"),
        ("topics t.csv --save t.csv", "--save t.csv would overwrite the input"),
        ("topics t.csv --save a.csv -o a.csv", "the same file"),
        ("topics t.csv --load m -o m --format csv", "would overwrite the input"),
        ("topics t.csv --load m --topics 3", "Leave out --topics"),
        ("topics t.csv --load t.csv", "not a model"),
        ("topics t.csv --load bare", "starts with a vectorizer"),
        ("topics t.csv --load popular", "holds a MostPopular"),
        ("topics empty.txt --load m", "no texts"),
        ("topics other.txt --load m", "No text has a word that the model knows"),
        ("recommend m", "m holds a Pipeline, which is no recommender"),
    ],
)
def test_errors_of_stop_words_and_saved_topics(cli, command, words):
    model = make_pipeline(TfidfVectorizer(), FuzzySKWIC(2, n_init=1, random_state=0)).fit(TEXTS)
    save(model, "m")
    save(model[-1], "bare")
    save(MostPopular().fit([(1, 2)]), "popular")
    Path("empty.txt").write_text("\n")
    Path("other.txt").write_text("Boil pasta")
    assert words in cli(command, code=1)[1]
