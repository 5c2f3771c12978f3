"""The verdict, held to the tables of its page."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from backtest_models import given_only, parsed, words

from sklearn_recsys import MostPopular
from sklearn_recsys._evaluation.backtest import page as page_module
from sklearn_recsys._evaluation.backtest.verdict import _WORDS
from sklearn_recsys.model_selection import TimeSplit

N_ITEMS = 60

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Peeking:
    """Lists each of the next day's picks with a chance that depends on the day, user and item."""

    def __init__(self, log, chance):
        self.log, self.chance = log, chance

    def fit(self, X):
        self.day = X["time"].max() + 1

    def recommend(self, users, n, *, exclude_seen):
        rows = self.log[self.log["time"] == self.day]
        rows = rows[np.random.default_rng(self.day).random(len(rows)) < self.chance(rows)]
        rest = pd.DataFrame({"user": users, "item": -1})
        return pd.concat([rows[["user", "item"]], rest, rest[:1].assign(item=0)]).drop_duplicates()


def random_log(rng, n_days):
    days = np.repeat(np.arange(n_days + 1), [900, *rng.choice([15, 150, 300], n_days)])
    users = rng.integers(np.where(days, rng.choice([100, 500]), 100))
    items = (N_ITEMS * rng.random(len(days)) ** 3).astype(int)
    return pd.DataFrame({"user": users, "item": items, "time": days + 10})


def random_chance(rng):
    by_day, by_user, by_item = rng.uniform(0.3, 1, (3, 20))
    by_item[1] *= rng.choice([0, 1])
    return lambda rows: (
        by_day[rows["time"]] * by_user[1 * (rows["user"] < 100)] * by_item[1 * (rows["item"] > 11)]
    )


def segments_in(page, pattern):
    """Those that are named in the verdict's lines of this kind."""
    lines = map(words, page.select(".verdict li"))
    text = " ".join(line for line in lines if re.search(pattern, line))
    text = text.replace("returning users", " ".join(list(_WORDS.values())[1:4]))
    return {name for name, own in _WORDS.items() if re.search(f"(?<!less ){own}", text)}


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    for name in ("means_chart", "splits_chart"):
        monkeypatch.setattr(page_module, name, lambda *_: "")
    monkeypatch.setattr(page_module, "_users", lambda _: [])


def test_the_verdict_agrees_with_the_tables():
    said = Counter()
    for seed in range(10):
        rng = np.random.default_rng(seed)
        n_days = int(rng.integers(2, 5))
        log = random_log(rng, n_days)
        models = {name: Peeking(log, random_chance(rng)) for name in ["A", "B", "C"]}
        cv = [(log["time"] < day, log["time"] == day) for day in range(11, 11 + n_days)]
        options = {"cv": cv, "exclude_seen": bool(seed % 2), "n": 2}
        result = given_only(models | {"D": MostPopular()}, log, **options)
        page, means = parsed(result), result.summary["mean"].sort_values(ascending=False)
        verdict, (first, rival) = words(page.select_one(".verdict")), means.index[:2]

        lead = re.search(
            rf"{first} is ([\d.,]+)% more accurate than the next best, {rival},", verdict
        )
        assert float(lead[1]) == pytest.approx(100 * (means[first] / means[rival] - 1), abs=0.51)
        lows = [words(row.select("td")[1].small) for row in page.select("#verdict tbody tr")[1:]]
        assert verdict.startswith(f"Use {first}") == all("(−" not in low for low in lows)

        n_led, n_periods = map(int, re.search(r"(\d+) of (\d+) periods", verdict).groups())
        assert n_led == len(page.select(f'#time td.best[data-name="{first}"]'))
        assert n_periods == len(page.select("#time tbody tr"))
        best = result.by_split.pivot(index="split", columns="model", values="ndcg")
        assert n_led == (best[first] == best.max(axis=1)).sum()

        cells = {words(cell).split(" (")[0] for cell in page.select("table td")}
        assert set(re.findall(r"[\d.,]+%", verdict)) <= cells

        praised, faulted = (
            segments_in(page, how) for how in ("does better", "does worse|^No model")
        )
        assert not praised & faulted
        scores = result.by_segment.pivot(index="segment", columns="model", values="mean")
        assert all(scores.loc[name].idxmax() == first for name in praised & set(scores.index))
        said.update(re.findall("^Use|^No clear|does better|does worse|were new|only", verdict))
    assert len(said) == 6


def test_a_segment_that_no_model_finds_is_named_and_not_praised():
    log = random_log(np.random.default_rng(0), 1)
    log = pd.concat(
        [
            log[:900],
            *(log[:900].assign(time=11, user=lambda X, k=k: X.index + 1000 * k) for k in (1, 2)),
        ]
    )
    popular = log[:900].groupby("item")["user"].nunique().nlargest(12).index
    models = {
        name: Peeking(log, lambda rows, a=a, b=b: np.where(rows["item"].isin(popular), a, b))
        for name, (a, b) in {"A": (0.9, 0.02), "B": (0.5, 0)}.items()
    }
    result = given_only(models, log, cv=TimeSplit(1, test_size=1))
    tail = result.by_segment.query("segment == 'long tail'").set_index("model")
    assert tail["low"]["A"] > tail["high"]["B"]
    share = tail["rows"]["A"] / 1800
    lines = list(map(words, parsed(result).select(".verdict li")))
    assert lines == [
        "It does better than all the others for new users and on popular items.",
        f"No model finds less popular items, which are {share:.0%} of the picks.",
        "100% of the users were new, with no history to go by.",
    ]


def verdict_of(log, models, **options):
    result = given_only(models, log, cv=TimeSplit(1, test_size=1), **options)
    return words(parsed(result).select_one(".verdict"))


def test_popular_items_are_told_from_a_users_own_popular_items():
    log = random_log(np.random.default_rng(0), 1)[:900]
    fresh = log.assign(item=log["item"].sample(frac=1, random_state=0).to_numpy())
    log = pd.concat([log, log.assign(time=11), fresh.assign(time=11)])
    models = {"own items": MostPopular(per_user=True), "all": MostPopular()}
    verdict = verdict_of(log, models, exclude_seen=False)
    assert verdict.startswith("Use “own items”")
    assert "worse than all on popular items that were new to the user" in verdict


def test_it_says_when_a_view_counts_as_a_purchase_does():
    log = random_log(np.random.default_rng(0), 1)
    log["event"] = np.where(log.index % 3, "view", "purchase")
    caveat, models = "any event counts as a pick: purchase or view.", {"A": MostPopular()}
    assert caveat in verdict_of(log, models)
    assert "any event" not in verdict_of(log, models, event_col="event", target="purchase")
    assert "any event" not in verdict_of(log.drop(columns="event"), models)
