"""Evaluations in which only some event types count."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import WALS, HybridRecommender, MostPopular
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


@pytest.fixture(scope="module")
def hybrid():
    holdout = TimeSplit(1, test_size="200D")
    return HybridRecommender(k=4, holdout=holdout, random_state=0, **BOUGHT).fit(TRAIN)


@pytest.mark.parametrize("target", [None, ["cart"], ["cart", "purchase"], ["view"]])
def test_a_hybrid_is_judged_by_its_own_target_or_the_one_asked_for(hybrid, target):
    found = ranking_by_user(hybrid, TEST, target=target)
    assert found["recall"].to_dict() == pytest.approx(recall(hybrid, *target or []))


def test_a_hybrids_target_holds_for_the_sources_beside_it(hybrid):
    views = MostPopular().fit(TRAIN)
    lists = views.recommend(TEST["user"].unique(), 80, exclude_seen=False)
    sources = {"views": views, "lists": lists, "hybrid": hybrid}
    expected = [np.mean(list(recall(model).values())) for model in (views, views, hybrid)]
    found = ranking_comparison(sources, TEST, metric="recall")["mean"]
    assert found.tolist() == pytest.approx(expected)


def test_score_and_searches_judge_by_the_target(hybrid):
    expected = ranking_report(hybrid, only(TEST), train=TRAIN, **BOUGHT)["ndcg"]
    assert hybrid.score(TEST) == hybrid.score(pl.from_pandas(TEST)) == expected
    last = list(CV.split(X))[-1:]
    search = GridSearchCV(hybrid, {"k": [4]}, cv=last, refit=False).fit(X)
    assert search.best_score_ == expected

    # The column of types exists only inside the Pipeline.
    rename = FunctionTransformer(lambda rows: rows.rename(columns={"action": "event"}))
    pipeline, log = make_pipeline(rename, hybrid), X.rename(columns={"event": "action"})
    assert cross_val_score(pipeline, log, cv=last, scoring=ranking_scorer()).tolist() == [expected]


def test_types_that_are_spelt_otherwise_than_in_training(hybrid):
    for types in (TEST["event"].str.upper(), TEST["event"].str.len()):
        with pytest.raises(ValueError, match="and the training rows 'cart', 'purchase', 'view'"):
            hybrid.score(TEST.assign(event=types))


def test_hybrids_with_different_targets_need_one_to_be_chosen(hybrid):
    sources = {"buy": hybrid, "cart": clone(hybrid).set_params(target="cart").fit(TRAIN)}
    for compare in (ranking_comparison, partial(backtest, cv=CV)):
        with pytest.raises(ValueError, match=r"'buy' has target='purchase' and .*'cart'. Pass"):
            compare(sources, TEST)
    found = ranking_comparison(sources, TEST, metric="recall", target="purchase")["mean"]
    assert found["cart"] == pytest.approx(np.mean(list(recall(sources["cart"]).values())))


def test_a_backtest_takes_the_target_of_a_hybrid_inside_a_search(hybrid):
    # Learned on last steps, its lists have items that were only viewed, for the page to explain.
    hybrid = clone(hybrid).set_params(holdout="auto").fit(TRAIN)
    search = GridSearchCV(hybrid, {"k": [4]}, cv=TimeSplit(1))
    models = {"popular": MostPopular(), "hybrid": search}
    with pytest.warns(UserWarning, match="'purchase' rows alone: popular.$"):
        result = backtest(models, X, cv=list(CV.split(X))[-1:])
    assert result.summary.loc["hybrid", "mean"] == pytest.approx(hybrid.score(TEST))
    page = " ".join(result.to_html().split())
    assert "fitted on the purchase rows alone: popular" in page
    assert "<small>already in their history" in page


@pytest.mark.parametrize(
    ("column", "bought", "options"),
    [("event", "purchase", {}), ("kind", 3, {"event_col": "kind", "target": 3})],
)
def test_a_default_hybrid_in_a_backtest_learns_for_the_judged_target(column, bought, options):
    codes = {"view": 1, "cart": 2, "purchase": 3} if options else {}
    rows = X.assign(event=X["event"].map(lambda name: codes.get(name, name)))
    default = HybridRecommender(k=2, signals=["popularity"], random_state=0)
    rows, cv = rows.rename(columns={"event": column}), list(CV.split(X))[-1:]
    result = backtest({"default": default}, rows, cv=cv, baselines=False, **options)
    told = clone(default).set_params(event_col=column, target=bought).fit(rows.iloc[cv[0][0]])
    assert result.summary.loc["default", "mean"] == pytest.approx(told.score(rows.iloc[cv[0][1]]))


def test_coverage_is_of_one_catalogue_for_every_source():
    model = MostPopular().fit(only(TRAIN))
    assert len(model.item_ids_) < 80
    found = ranking_report(model, TEST, train=TRAIN, exclude_seen=False, **BOUGHT)
    assert found["coverage"] == 10 / 80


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


def test_test_rows_without_types_are_refused():
    with pytest.raises(ValueError, match="no column 'event', which says which of them"):
        ranking_report(MostPopular().fit(TRAIN), TEST[["user", "item"]], train=TRAIN, **BOUGHT)


def test_a_period_without_a_target_row_has_no_score():
    with pytest.raises(ValueError, match="No test row is relevant"):
        ranking_report(MostPopular().fit(TRAIN), only(TEST, "view"), train=TRAIN, **BOUGHT)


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
        result = backtest(models, X, cv=CV, exclude_seen=False, baselines=False, **BOUGHT)
    fitted = MostPopular(per_user=True).fit(only(TRAIN))
    expected = ranking_report(fitted, TEST, train=TRAIN, exclude_seen=False, **BOUGHT)
    assert expected["ndcg"] == ranking_report(fitted, only(TEST), exclude_seen=False)["ndcg"]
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
