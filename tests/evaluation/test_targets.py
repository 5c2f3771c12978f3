"""Evaluations in which only some event types count."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sklearn_recsys import WALS, MostPopular
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import (
    backtest,
    ranking_by_user,
    ranking_comparison,
    ranking_report,
    ranking_scorer,
)
from sklearn_recsys.model_selection import TimeSplit

X = make_interactions(400, 80, 12_000, n_tastes=4, events=True).X
CV = TimeSplit(2, test_size="200D")
TRAIN, TEST = (X.iloc[rows] for rows in list(CV.split(X))[-1])
BOUGHT = {"event_col": "event", "target": "purchase"}


def only(rows, *types):
    return rows[rows["event"].isin(types or ["purchase"])]


def recall(model, *types):
    """By sets, from the model's full lists."""
    seen, picked = (only(rows, *types).groupby("user")["item"].agg(set) for rows in (TRAIN, TEST))
    lists = model.recommend(picked.index, 80, exclude_seen=False).groupby("user")["item"].agg(list)
    shares = {}
    for user, items in picked.items():
        had = seen.get(user, set())
        if relevant := items - had:
            top = [item for item in lists[user] if item not in had][:10]
            shares[user] = len(relevant.intersection(top)) / len(relevant)
    return shares


@pytest.mark.parametrize("target", [["purchase"], ["cart", "purchase"]])
@pytest.mark.parametrize("model", [WALS(k=4, random_state=0), MostPopular(per_user=True)])
def test_only_target_rows_are_relevant_and_seen(model, target):
    model.fit(TRAIN)
    found = ranking_by_user(model, TEST, train=TRAIN, event_col="event", target=target)
    assert found["recall"].to_dict() == pytest.approx(recall(model, *target))


def test_a_baseline_fitted_on_views_hides_nothing_from_the_others():
    wals, options = WALS(k=4, random_state=0).fit(only(TRAIN)), BOUGHT | {"train": TRAIN}
    table = ranking_comparison({"views": MostPopular().fit(TRAIN), "WALS": wals}, TEST, **options)
    assert table.loc["WALS", "mean"] == pytest.approx(ranking_report(wals, only(TEST))["ndcg"])


def test_arrays_codes_and_weights():
    def coded(rows):
        return np.column_stack([rows["user"], rows["item"], rows["event"].str.len()])

    model, weights = MostPopular().fit(TRAIN), np.arange(len(TEST)) % 3
    options = {"event_col": -1, "target": len("purchase"), "train": coded(TRAIN)}
    found = ranking_report(
        MostPopular().fit(coded(TRAIN)), coded(TEST), sample_weight=weights, **options
    )
    assert found.equals(ranking_report(model, TEST[weights > 0], train=TRAIN, **BOUGHT))


def test_the_scorer_takes_a_target():
    model = MostPopular().fit(TRAIN)
    scorer = pickle.loads(pickle.dumps(ranking_scorer(exclude_seen=False, **BOUGHT)))
    assert scorer(model, TEST) == ranking_report(model, only(TEST), exclude_seen=False)["ndcg"]


def test_test_rows_without_types_all_count():
    model = MostPopular().fit(TRAIN)
    with pytest.warns(UserWarning, match="no column 'event', so all of them count as 'purchase'"):
        found = ranking_report(model, only(TEST)[["user", "item"]], train=TRAIN, **BOUGHT)
    assert found.equals(ranking_report(model, TEST, train=TRAIN, **BOUGHT))


def test_a_period_without_a_target_row_scores_0():
    with pytest.warns(UserWarning, match="No test row is relevant"):
        found = ranking_report(MostPopular().fit(TRAIN), only(TEST, "view"), train=TRAIN, **BOUGHT)
    assert found["ndcg"] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BOUGHT, "no source knows the types"),
        (BOUGHT | {"train": TRAIN[["user", "item"]]}, "with the column 'event', as train="),
        (BOUGHT | {"target": "buy"}, "The types found are 'cart', 'purchase', 'view'"),
        (BOUGHT | {"target": []}, "it is empty"),
        ({"target": "purchase"}, "needs event_col.* 'event', which has .*'view'"),
        (BOUGHT | {"train": TRAIN.assign(event=only(TRAIN)["event"])}, "no event type at row"),
    ],
)
def test_bad_targets(options, message):
    with pytest.raises(ValueError, match=message):
        ranking_report(MostPopular().fit(TRAIN), TEST, **options)


def test_a_backtest_does_not_let_buy_again_count_views():
    models = {"buy again": MostPopular(per_user=True)}
    with pytest.warns(UserWarning, match="fitted on the 'purchase' rows alone: buy again"):
        result = backtest(models, X, cv=CV, exclude_seen=False, **BOUGHT)
    fitted = MostPopular(per_user=True).fit(only(TRAIN))
    expected = ranking_report(fitted, only(TEST), exclude_seen=False)
    assert result.by_split.iloc[-1][expected.index].tolist() == expected.tolist()
    page = " ".join(result.to_html().split())
    assert "only <b>purchase</b> events count" in page
    assert "fitted on the purchase rows alone: buy again" in page


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_backtests_first_split_may_lack_one_of_the_types():
    late = X.sort_values("time").tail(1).assign(event="gift")
    log = pd.concat([X, late])
    result = backtest({"top": MostPopular()}, log, cv=CV, event_col=3, target=["purchase", "gift"])
    assert result.by_split["error"].isna().all()
