"""The benchmark of calls leaves out no public call, and the page has the runner's sections."""

import re

import pandas as pd
import pytest

from benchmarks import __main__ as runner
from benchmarks import calls
from benchmarks.harness import figure
from sklearn_recsys import FuzzySKWIC, MostPopular, _cli
from sklearn_recsys.datasets import make_interactions


@pytest.fixture(scope="module")
def timed():
    """By method, the calls that the benchmark has for recommenders."""
    data = make_interactions(100, 200, 2000)
    log = calls.Log(data.X.assign(rating=data.y), data["items"]["title"])
    return calls.recommender_calls(MostPopular().fit(data.X), log, "unused")


@pytest.mark.parametrize("cls", calls.estimators(), ids=lambda cls: cls.__name__)
def test_every_public_method_is_timed(cls, timed):
    if cls is FuzzySKWIC:
        timed = calls.clusterer_calls(cls(), pd.DataFrame(), [], "unused")
    else:
        assert cls.__name__ in calls.RECOMMENDERS
    assert "`save`" in calls.calls_of(cls(), timed)


def test_a_method_without_a_timing_is_an_error(timed):
    class Extended(MostPopular):
        def surprise(self):
            pass

    with pytest.raises(NotImplementedError, match="surprise"):
        calls.calls_of(Extended(), timed)


def test_every_command_is_timed():
    lines = calls.command_lines(user=1) | calls.OTHER_COMMANDS
    assert {line.split()[0] for line in lines.values()} == set(_cli._COMMANDS)


def test_the_page_has_each_section_once():
    headings = re.findall(r"^## (.*)", runner.PAGE.read_text("utf-8"), re.MULTILINE)
    assert headings == [runner.title(name) for name in runner.SECTIONS]


def test_figures_have_two_digits_and_no_exponent():
    values = [0.01234, 0.5, 1.0, 9.96, 12.6, 12_345]
    assert [figure(value) for value in values] == ["0.012", "0.50", "1.0", "10", "13", "12,000"]
