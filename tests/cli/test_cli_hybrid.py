"""HybridRecommender and ItemKNN on the command line."""

import pandas as pd
import pytest
from command_line import LOG, records, saved, scores

from sklearn_recsys import HybridRecommender, ItemKNN, load
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import TimeSplit


def test_evaluate_gives_the_hybrid_a_holdout_like_its_split(cli):
    LOG[["user", "item", "time"]].to_csv("log.csv", index=False)
    out, _ = cli("evaluate log.csv --model hybrid --test-size 500D --format jsonl")
    splitter, X = TimeSplit(1, test_size="500D"), LOG[["user", "item", "time"]]
    train, test = (X.iloc[rows] for rows in next(splitter.split(X)))
    matched, auto = (
        ranking_report(HybridRecommender(holdout=holdout, random_state=0).fit(train), test)["ndcg"]
        for holdout in (splitter, "auto")
    )
    assert scores(out).loc["HybridRecommender", "ndcg@10"] == pytest.approx(matched)
    assert matched != pytest.approx(auto)


def test_fit_reads_the_times_and_takes_signals(cli):
    LOG.to_csv("log.csv", index=False)
    cli("fit log.csv -o m --model hybrid --set signals=Order,trend")
    assert load("m").weights_.index.tolist() == ["order", "trend"]
    cli("fit log.csv -o m --model itemknn --tune")
    assert isinstance(load("m"), ItemKNN)


def test_a_history_is_read_in_time_order(cli):
    X = LOG[["user", "item", "time"]].rename(columns={"time": "when"})
    model = saved(HybridRecommender(k=4, time_col="when", random_state=0), X)
    visit = pd.DataFrame({"user": 7, "item": [3, 9, 20], "time": [3, 1, 2]})
    for rows, warned in [(visit, False), (visit[["user", "item"]], True)]:
        rows.to_csv("visit.csv", index=False)
        out, err = cli("recommend m --history visit.csv --format jsonl")
        expected = model.recommend_from(rows.rename(columns={"time": "when"}))
        assert [row["score"] for row in records(out)] == pytest.approx(list(expected["score"]))
        assert ("one basket" in err) is warned
