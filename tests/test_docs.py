"""The Python blocks of each page run in order, in an empty folder."""

import os
import re
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

from sklearn_recsys.datasets import make_interactions

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
# A block of Python, and the block of text after it that shows its output, if there is one.
EXAMPLE = re.compile(r"^```python\n(.*?)^```(?:\n\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


def blocks(page):
    return [code for code, _ in EXAMPLE.findall(page.read_text("utf-8"))]


def outline(output):
    """The heading and the number of lines. Scores, and so lists, differ a little between CPUs."""
    lines = output.strip().splitlines()
    return lines[0].split(), len(lines)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a page's code, checks each output that it shows, and returns its variables."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    # MLflow puts a loaded model's copy of the package first.
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(text, name):
        namespace = {"__name__": "__main__"}
        for code, shown in EXAMPLE.findall(text):
            exec(compile(code, name, "exec"), namespace)
            printed = capsys.readouterr().out
            assert not shown or outline(printed) == outline(shown)
        return namespace

    # A LocalCluster leaves its thread limits in the environment.
    with mock.patch.dict(os.environ):
        yield run


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p) and p not in (README, TUTORIAL)],
    ids=lambda page: page.name,
)
def test_examples_run(page, run):
    run(page.read_text("utf-8"), page.name)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_readme_runs_with_no_warning(run):
    run(README.read_text("utf-8"), README.name)


def test_the_tutorial_runs_and_its_claims_hold(run):
    done = run(TUTORIAL.read_text("utf-8"), TUTORIAL.name)
    summary = done["result"].summary
    assert summary["mean"].nlargest(2).index.tolist() == ["hybrid", "recently viewed or carted"]
    assert summary.loc["buy again", "difference_high"] < 0
    assert done["lists"]["item"][0] not in set(done["ruled"]["item"])
    assert done["ruled"]["item"].isin(done["slow_sellers"]).sum() == 1
    assert [row["rank"] for row in done["for_user"]("17", 2)] == [1, 2]


def with_own_file(name):
    """The tutorial from step 2 on, without the outputs that it shows for its own file."""
    text = TUTORIAL.read_text("utf-8")
    return text[text.index("## 2.") :].replace("events.csv", name).replace("```text", "```")


def test_the_tutorial_runs_on_orders_with_quantities(run):
    data = make_interactions(300, 100, 4000, repeats=0.3)
    times = pd.date_range("2025-01-01", "2025-04-30", periods=len(data.X))
    data.X.assign(time=times, quantity=data.y).to_parquet("orders.parquet")
    done = run(with_own_file("orders.parquet"), TUTORIAL.name)
    assert list(done["X"]) == ["user", "item", "time"]
    assert len(done["ruled"]) == 5


def test_the_tutorial_runs_on_news_clicks(run):
    clicks = make_interactions(300, 100, 4000).X
    clicks["time"] = pd.date_range("2025-01-01", "2025-01-15", periods=len(clicks))
    clicks.to_parquet("clicks.parquet")
    done = run(with_own_file("clicks.parquet").replace("```py\n", "```python\n"), TUTORIAL.name)
    assert "update_seconds" in done["result"].by_split
    read = done["log"].loc[done["log"]["user"] == done["customer"], "item"]
    assert not done["ruled"]["item"].isin(read).any()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
