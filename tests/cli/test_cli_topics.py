import json

import pandas as pd
import pytest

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
