"""Backtests under `update_every`."""

import re

import joblib
import numpy as np
import pandas as pd
import pytest
from backtest_models import DATA, Outside, given_only, parsed, words
from scipy import stats
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import WALS, HybridRecommender, MostPopular, Rules
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import backtest, ranking_by_user
from sklearn_recsys.model_selection import LeaveLastOut, TimeSplit

X = DATA.X
EVENTS = make_interactions(300, 60, 6000, n_tastes=3, repeats=0.3, events=True).X
BOUGHT = {"event_col": "event", "target": "purchase"}
CV, STEP = TimeSplit(1, test_size="200D"), "40D"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def steps_of(log):
    """Each step's rows, after all those before it."""
    train, test = (log.iloc[rows] for rows in next(CV.split(log)))
    for _, rows in test.groupby((test["time"] - test["time"].min()) // pd.Timedelta(STEP)):
        yield train, rows
        train = pd.concat([train, rows])


def by_hand(model, log, keep=lambda rows: rows, **options):
    model, parts = clone(model, safe=False), []
    for before, rows in steps_of(log):
        if not parts:
            model.fit(keep(before))
        parts.append(ranking_by_user(model, rows, train=before, **options))
        if hasattr(model, "partial_fit"):
            model.partial_fit(keep(rows))
    return pd.concat(parts)


def assert_same(row, lists):
    np.testing.assert_allclose(row[lists.columns].astype(float), lists.mean())
    assert row["users"] == lists.index.nunique() < len(lists)


@pytest.mark.parametrize("options", [{"n": 5, "items": range(1, 100)}, {"exclude_seen": False}])
def test_the_figures_are_those_of_a_loop_by_hand(options):
    models = {
        "trending": MostPopular(half_life="30D"),
        "WALS": WALS(k=4, random_state=0),
        "outside": Outside(),
    }
    piped = {"pipeline": make_pipeline(FunctionTransformer(), models["WALS"])}
    result = given_only(models | piped, X, cv=CV, update_every=STEP, **options)
    table = result.by_split.set_index("model")
    for name, model in (models | {"pipeline": models["WALS"]}).items():
        assert_same(table.loc[name], by_hand(model, X, **options))
    assert table["update_seconds"].isna().tolist() == [False, False, True, False]
    assert "outside could not be updated" in words(parsed(result).select_one(".verdict"))


def test_with_a_target_and_a_hybrid():
    hybrid = HybridRecommender(k=4, random_state=0, **BOUGHT)
    table = backtest({"hybrid": hybrid}, EVENTS, cv=CV, update_every=STEP).by_split
    table = table.set_index("model")
    assert pd.isna(table["chosen"]["hybrid"])
    assert_same(table.loc["hybrid"], by_hand(hybrid, EVENTS))
    bought = by_hand(
        MostPopular(), EVENTS, lambda rows: rows.query("event == 'purchase'"), **BOUGHT
    )
    assert_same(table.loc["best sellers"], bought)
    row = table.loc["recently viewed or carted"]
    half_life = None if pd.isna(row["chosen"]) else row["chosen"].split("'")[1]
    assert_same(row, by_hand(MostPopular(half_life=half_life, per_user=True), EVENTS, **BOUGHT))


def test_one_step_is_no_replay():
    options = {"cv": CV, "rules": Rules(exclude=range(1, 9)), "exclude_seen": False}
    models = {"popular": MostPopular(), "outside": Outside()}
    log = X[X["time"] < X["time"].quantile(0.9)]
    plain, once = (given_only(models, log, update_every=s, **options) for s in (None, "200D"))
    pd.testing.assert_frame_equal(once.by_segment, plain.by_segment)
    pd.testing.assert_frame_equal(
        once.by_split.loc[:, :"novelty"], plain.by_split.loc[:, :"novelty"]
    )


def test_no_list_has_seen_its_step_and_empty_steps_are_skipped():
    calls = []

    class Watched(Outside):
        def partial_fit(self, X):
            calls.append(sorted(set(X["time"])))

        def fit(self, X):
            self.partial_fit(X)

        def recommend(self, users, n, *, exclude_seen):
            calls.append(f"lists for {users.tolist()}")
            return pd.DataFrame({"user": users, "item": 10})

    times = [10, 11, 20, 21, 22, 28, 29, 10**9]
    log = pd.DataFrame({"user": [1, 2, 1, 2, 1, 3, 3, 4], "item": times, "time": times})
    log = pd.concat([log[:2]] * 100 + [log])
    given_only({"a": Watched()}, log, cv=[(range(202), range(202, 207))], update_every=2)
    assert calls == [
        [10, 11], "lists for [1, 2]", [20, 21], "lists for [1]", [22], "lists for [3]",
    ]  # fmt: skip
    # The row from the far future makes one step, and not half a billion.
    given_only({"a": Watched()}, log, cv=[(range(202), range(202, 208))], update_every=2)
    assert calls[-2:] == [[28, 29], "lists for [4]"]


def test_a_user_of_several_steps_counts_once():
    # The same 40 users pick their own item every day, and half of them get it.
    log = pd.DataFrame([(user, user % 2, day) for day in range(5, 16) for user in range(40)])
    log.columns = ["user", "item", "time"]
    options = {"cv": TimeSplit(1, test_size=10), "update_every": 1, "n": 1, "exclude_seen": False}
    summary = given_only({"popular": MostPopular()}, log, **options).summary
    expected = stats.ttest_1samp(np.arange(40) % 2, 0).confidence_interval()
    np.testing.assert_allclose(summary.loc["popular", ["low", "high"]], expected)


def test_segments_and_the_page_are_as_of_each_step():
    result = given_only(
        {"WALS": WALS(k=4, random_state=0)}, X, cv=CV, update_every=STEP, exclude_seen=False
    )
    n_repeats, sizes = 0, set()
    for before, rows in steps_of(X):
        pairs = [set(zip(side["user"], side["item"], strict=True)) for side in (before, rows)]
        n_repeats += len(pairs[0] & pairs[1])
        sizes |= {(user, np.count_nonzero(before["user"] == user)) for user in set(rows["user"])}
    assert result.by_segment.set_index("segment")["rows"]["repeats"] == n_repeats
    page = parsed(result, show_ids=True)
    shown = {tuple(map(int, re.findall(r"\d+", option.text))) for option in page.select("option")}
    assert len(dict(shown)) == 50
    assert shown <= sizes
    for section in page.select(".user"):
        before = {item.text for item in section.select_one(".facts").select("bdi")}
        assert set(re.findall(r"because of (\d+)", section.decode())) <= before


def test_a_failed_update_is_reported_as_a_failed_fit_is(capsys):
    class Brittle(Outside):
        def partial_fit(self, X):
            raise KeyError("no luck")

    models = {"popular": MostPopular(), "bad": Brittle()}
    with pytest.warns(UserWarning, match="'bad' failed on 1 of 1 splits.*KeyError: 'no luck'"):
        result = given_only(models, X, cv=CV, update_every=STEP, verbose=True)
    assert result.summary["mean"].isna().tolist() == [False, True]
    n_steps = 2 * len(list(steps_of(X)))
    assert f"{n_steps}/{n_steps}" in capsys.readouterr().err


def test_a_model_that_reads_other_ids_is_not_judged():
    shift = FunctionTransformer(lambda rows: rows.assign(item=rows["item"] + 1))
    models = {
        "plain": MostPopular(),
        "swapped": MostPopular(user_col="item", item_col="user"),
        "encoded": make_pipeline(shift, MostPopular()),
    }
    result = given_only(models, X, cv=CV, update_every=STEP)
    assert "other columns than the first model" in result.by_split["error"][1]
    assert "change the ids" in result.by_split["error"][2]


def test_the_page_says_that_even_a_lone_model_was_not_updated():
    result = given_only({"mine": Outside()}, X, cv=CV, update_every=STEP)
    assert "mine could not be updated" in words(parsed(result).select_one(".verdict"))


def test_side_by_side():
    models, options = {"a": MostPopular(), "b": Outside()}, {"cv": CV, "update_every": STEP}
    with joblib.parallel_config("threading"):
        found = given_only(models, X, n_jobs=2, **options).summary
    pd.testing.assert_frame_equal(found, given_only(models, X, **options).summary)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"X": X[["user", "item"]], "cv": list(CV.split(X))}, "the log has no times"),
        (
            {
                "X": X.assign(time=X.groupby("user").cumcount()),
                "cv": TimeSplit(1),
                "update_every": 1,
            },
            "only each user's positions",
        ),
        ({"cv": LeaveLastOut()}, "some of these test rows are earlier"),
        ({"update_every": "201D"}, "longer than the test period, 200D"),
        ({"update_every": "9999D", "cv": TimeSplit(2)}, "longer than the test period"),
        ({"update_every": "15min"}, r"makes 19,\d+ steps, and the most is 10,000"),
        ({"update_every": 5}, "has no unit"),
        ({"update_every": "0D"}, "must be a positive"),
    ],
)
def test_bad_steps_are_refused_before_any_fit(monkeypatch, options, message):
    monkeypatch.setattr(MostPopular, "fit", lambda *_: pytest.fail("It was fitted."))
    arguments = {"models": {"a": MostPopular()}, "X": X, "cv": CV, "update_every": STEP}
    with pytest.raises(ValueError, match=f"^update_every.*{message}"):
        backtest(**arguments | options)
