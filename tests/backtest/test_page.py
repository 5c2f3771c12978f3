"""What the report says, read as text."""

import os
import re
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from backtest_models import CV, DATA, Outside, failing_on, given_only, parsed, words
from bs4 import BeautifulSoup
from sklearn.pipeline import make_pipeline

from sklearn_recsys import WALS, HybridRecommender, MostPopular
from sklearn_recsys._evaluation.backtest import page as page_module
from sklearn_recsys._evaluation.backtest.verdict import decide
from sklearn_recsys._evaluation.backtest.wording import decimals
from sklearn_recsys.model_selection import LeaveLastOut, PerUserKFold

X = DATA.X
MODELS = {"popular": MostPopular(), "WALS": WALS(k=4, random_state=0)}


@pytest.fixture(scope="module")
def result():
    return given_only(MODELS, X, cv=CV)


@pytest.fixture(scope="module")
def page(result):
    return parsed(result, show_ids=True)


@pytest.fixture(scope="module")
def last_split():
    *_, (train, test) = CV.split(X)
    known = X.iloc[train].groupby("user")["item"].agg(set)
    pairs = X.iloc[test][["user", "item"]].drop_duplicates()
    relevant = pairs[[item not in known.get(user, ()) for user, item in pairs.to_numpy()]]
    lists = WALS(k=4, random_state=0).fit(X.iloc[train]).recommend(relevant["user"].unique())
    return X.iloc[train], relevant, lists


def test_the_verdict_has_the_figures_of_the_frames(result, page):
    popular, wals = result.summary["mean"]
    assert words(page.select_one(".verdict h2")) == "Use WALS"
    assert words(page.select_one(".verdict p")) == (
        f"WALS is {wals / popular - 1:.0%} more accurate than the next best, popular, "
        "in NDCG of the "
        "top 10. That lead is almost certainly not chance."
    )
    assert words(page.select_one(".verdict li")) == "It was the most accurate in 3 of 3 periods."
    score = "{mean:.3f} ({low:.3f} to {high:.3f})".format(**result.summary.loc["WALS"])
    assert words(page.select_one("#verdict td")) == score
    assert len(page.select("svg")) == 2
    first, last = (f"{day.day} {day:%b %Y}" for day in X["time"].agg(["min", "max"]))
    about = f"8,000 rows, with 400 users and 120 items, from {first} to {last}. Made on "
    assert pd.Timestamp(words(page.header.p).removeprefix(about)) <= pd.Timestamp.now()
    assert "WALS(k=4, random_state=0)" in words(page.select_one("#method"))


def test_the_lists_are_the_models_own_with_their_hits(page, last_split):
    train, relevant, lists = last_split
    assert len(page.select(".user")) == len(page.select("option")) == 50
    for section in page.select(".user"):
        user = int(section.h3.bdi.text)
        before, picked = (
            [int(b.text) for b in card.select("bdi")] for card in section.select(".facts")
        )
        assert before[:10] == train[train["user"] == user]["item"].tolist()[::-1][:10]
        assert set(map(int, re.findall(r"because of (\d+)", section.decode()))) <= set(before)
        theirs = set(relevant[relevant["user"] == user]["item"])
        assert len(theirs & set(picked)) == len(picked) == min(len(theirs), 20)
        rows = section.select_one(".ranked").select("li")
        expected = lists[lists["user"] == user]["item"]
        assert [int(row.bdi.text) for row in rows] == expected.tolist()
        assert ["✓ hit" in row.text for row in rows] == expected.isin(theirs).tolist()


@pytest.mark.parametrize("kind", [WALS, HybridRecommender])
def test_reasons_are_those_of_explain_lists(kind):
    model, (train, test) = kind(k=4, random_state=0), list(CV.split(X))[-1]
    result = given_only({"model": make_pipeline(model)}, X, cv=[(train, test)])
    sections = parsed(result, labels={i: f"<{i}>" for i in range(1, 121)}, show_ids=True).select(
        ".user"
    )
    model.fit(X.iloc[train])
    lists = model.explain_lists(model.recommend([int(part.h3.bdi.text) for part in sections]))
    rows = [row for part in sections for row in part.select(".ranked li")]
    found = pd.Series([row.small.text if row.small else "" for row in rows])
    named = found.str.extract(r"because of <(\d+)>$")[0].astype("Int64")
    assert named.notna().mean() > 0.5
    assert named.tolist() == lists["because"].tolist()
    if kind is HybridRecommender:
        assert found.str.contains("taste").tolist() == (lists["signal"] == "taste").tolist()


def test_users_who_nearly_all_have_one_length_of_history():
    first = X.drop_duplicates(["user", "item"]).groupby("user").head(8)
    result = given_only(MODELS, first, cv=PerUserKFold(4))
    users = result.by_segment.groupby("segment")["users"].first()
    assert users["medium history"] > 300
    assert "long history" not in users
    assert "hidden: a random part of each user's items." in words(parsed(result))


def test_what_is_shown(last_split):
    train, relevant, lists = last_split
    page = parsed(given_only(MODELS, X, cv=list(CV.split(X))[-1:]))
    counts = lists["item"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    expected = [
        len(counts) / train["item"].nunique(),
        counts.iloc[0] / len(lists),
        (relevant["item"] == counts.index[0]).mean(),
    ]
    found = [float(cell.text[:-1]) for cell in page.select_one("#shown tbody tr").select("td")]
    assert (np.abs(found - 100 * np.array(expected)) <= [0.5, 0.05, 0.05]).all()
    assert [int(b.text) for b in page.select_one("#shown ol").select("bdi")] == list(
        counts.index[:5]
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("models", "n_rows", "title", "sentence"),
    [
        (
            {"a": MostPopular(half_life="201D"), "b": Outside()},
            None,
            "No clear winner",
            "could well be chance",
        ),
        ({"a": MostPopular(), "b": MostPopular()}, None, "No clear winner", "is 0% more accurate"),
        ({"a": MostPopular()}, None, "No verdict", "nothing to beat"),
        (MODELS, 100, "No verdict", "too few to name a winner"),
    ],
)
def test_no_winner_is_named_without_evidence(models, n_rows, title, sentence):
    verdict = decide(given_only(models, X[:n_rows], cv=LeaveLastOut())._study)
    assert (verdict.title, verdict.winner) == (title, None)
    assert sentence in verdict.sentence


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_failures_and_warnings_are_on_the_page():
    models = MODELS | {"bad": failing_on(2), "again": MostPopular(per_user=True)}
    page = parsed(given_only(models, X, cv=CV))
    assert words(page.select_one(".problem")) == (
        "bad failed on 1 of 3 periods, and is left out of the verdict. KeyError: '<b>no luck</b>'"
    )
    assert words(page.select_one("#time")).count("failed") == 1
    assert "again: per_user=True puts" in words(page.select_one("#method"))
    page = parsed(given_only({"a": failing_on(0, 2), "b": failing_on(1, 2)}, X, cv=CV))
    assert "No model could be tested on every period" in words(page)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_log_of_one_user():
    page = parsed(
        given_only(MODELS, [("u1", "tea"), ("u2", "jam"), ("u1", "jam")], cv=[([0, 1], [2])])
    )
    assert "1 user: too few to trust" in words(page)
    assert not re.search(r"\b(nan|inf|None)\b(?! was)", words(page.main))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_user_is_named_unless_asked():
    class Telling(Outside):
        def fit(self, X):
            warnings.warn(f"Skipped {X['user'].iloc[0]}.", stacklevel=1)
            raise KeyError(X["user"].iloc[-1])

    log = X.assign(user="ann" + X["user"].astype(str) + "@example.org")
    result = given_only(MODELS | {"bad": Telling()}, log, cv=CV)
    text = result.to_html()
    assert "example.org" not in text
    assert "Skipped a user." in text
    names = [words(part.h3) for part in BeautifulSoup(text, "html.parser").select(".user")]
    assert names == [f"User {number}" for number in range(1, 51)]
    assert result.to_html(show_ids=True).count("@example.org") == 102


def test_a_segment_of_a_few_users_has_no_bars():
    log = pd.concat([X, X[-3:].assign(item=999)])
    page = parsed(given_only(MODELS, log, cv=CV))
    drawn = {
        "too few" in card.p.text: bool(card.select(".track"))
        for card in page.select("#served .card")
    }
    assert drawn == {True: False, False: True}


def test_a_page_that_would_be_too_large_has_fewer_users(result, monkeypatch):
    labels = dict.fromkeys(range(1, 121), "<" * 10_000)
    assert 500_000 < len(result.to_html(labels=labels).encode()) < page_module.MAX_BYTES == 2e6
    monkeypatch.setattr(page_module, "MAX_BYTES", 400_000)
    text = result.to_html(labels=labels)
    assert len(text.encode()) < 400_000
    assert 10 < text.count('class="user"') < 50


def test_labels_that_fit_no_item(result):
    with pytest.raises(ValueError, match="labels has none of the log's items: it has '1'"):
        result.to_html(labels=pd.Series({"1": "tea"}))
    with pytest.raises(TypeError, match="labels must be a pandas Series or a dict"):
        result.to_html(labels=DATA.items)


def test_the_file_is_replaced_only_when_complete(result, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report.html"
    assert result.to_html(path) is None
    whole = path.read_text("utf-8")
    assert whole.rstrip().endswith("</html>")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        result.to_html(path, labels=DATA.items["title"])
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == [whole]


@pytest.mark.parametrize("package", ["jinja2", "matplotlib"])
def test_without_the_extra(result, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ImportError, match=r'^A report needs .* pip install "\.\[plot\]"$'):
        result.to_html()


def test_numbers_have_the_digits_that_their_margins_support():
    assert [decimals(margin) for margin in (0.004, 0.012, 0.05, 0.2, 7, 400)] == [3, 3, 2, 2, 0, 0]
