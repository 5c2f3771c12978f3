"""Lists and searches on a cluster, and what a model fitted there answers."""

import os
import threading
import time
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import get_worker
from dask_logs import fit_here, of_parts, split, wals
from recommenders import ALL, score_matrix
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from sklearn_recsys import WALS, Rules, distributed, load, save
from sklearn_recsys._utils.threads import Threads
from sklearn_recsys.metrics import ranking_scorer
from sklearn_recsys.model_selection import PerUserKFold


def test_calls_that_need_a_history_say_what_to_use(fitted, log):
    model, X, y = fitted[0], log[["user", "item"]][:20], log["rating"][:20]
    calls = [model.recommend, lambda: model.explain("u1", "i1"), lambda: model.partial_fit(X, y)]
    calls.append(lambda: model.explain_lists(X))
    for call in calls + [lambda: model.score(X, y)] * isinstance(model, WALS):
        with pytest.raises(ValueError, match=r"recommend_from.*distributed\.recommend"):
            call()


def test_a_saved_model_answers_all_else_as_the_one_machine_model_does(fitted, log, tmp_path):
    save(fitted[0], tmp_path / "model")
    loaded, X, y = load(tmp_path / "model"), log[["user", "item"]][:40], log["rating"][:40]
    np.testing.assert_array_equal(score_matrix(loaded), score_matrix(fitted[0]))
    for call in [
        lambda model: model.recommend_from(X, y, n=3),
        lambda model: model.recommend(["u1", "someone new"], 3, exclude_seen=False),
        lambda model: model.similar_items("i1", 3),
    ]:
        pd.testing.assert_frame_equal(call(loaded), call(fitted[1]), atol=1e-3)
    scorer = ranking_scorer(exclude_seen=False)
    unseen = loaded.recommend_from(X, y, n=3)[["user", "item"]]
    assert 0 < scorer(loaded, unseen) == pytest.approx(scorer(fitted[1], unseen))
    with pytest.raises(ValueError, match="fitted on a cluster"):
        loaded.recommend()


def assert_same_lists(lists, expected):
    types = {name: object for name in ("user", "item") if name in expected}
    lists, expected = (frame.astype(types).reset_index(drop=True) for frame in (lists, expected))
    pd.testing.assert_frame_equal(lists, expected, atol=1e-3)


def test_lists_are_lazy_and_go_to_parquet(client, fitted, log, tmp_path):
    def read(rows):
        (tmp_path / "read").touch()
        return rows

    frame = split(log, 0, 900, 2400)
    lists = distributed.recommend(fitted[0], frame.map_partitions(read, meta=log[:0]), n=3)
    assert lists.npartitions > 1
    assert not (tmp_path / "read").exists()
    lists.to_parquet(tmp_path / "lists", write_index=False)
    assert (tmp_path / "read").exists()
    lists, expected = pd.read_parquet(tmp_path / "lists"), fitted[1].recommend(n=3)
    # The two fits differ by rounding, so items that all but tie may swap.
    assert_same_lists(lists.drop(columns="item"), expected.drop(columns="item"))
    assert fitted[1].predict(lists) == pytest.approx(fitted[1].predict(expected), abs=1e-3)


@pytest.mark.parametrize(
    "name", ["MostPopular", "BayesianMF", "SparseContent", "BuyAgain", "ItemKNN", "Hybrid"]
)
@pytest.mark.filterwarnings("ignore:.*exclude_seen=False:UserWarning")
def test_lists_of_other_models_run_short_and_ignore_unknown_ids(client, small, name):
    model = ALL[name](small.X).fit(small.X, small.y)
    strangers = small.X[:2].assign(user=[1, 9999], item=[9999, 1])
    lists = distributed.recommend(model, of_parts(small.X, strangers), n=100)
    assert lists.dtypes.equals(model.recommend(1).dtypes)
    assert_same_lists(lists.compute(), model.recommend(n=100))


def test_lists_keep_to_items_and_exclude(client, log):
    model, frame = fit_here(wals(), log), split(log, 0, 900, 2400)
    stock = list(model.item_ids_[:12])
    lists = distributed.recommend(model, frame, 4, items=iter([*stock, "new"]), exclude=stock[:3])
    lists = lists.compute()
    assert set(lists["item"]) <= set(stock[3:])
    assert_same_lists(lists, model.recommend(n=4, items=stock[3:]))
    for rule in ("items", "exclude"):
        with pytest.raises(ValueError, match="ids are strings"):
            distributed.recommend(model, frame, **{rule: [1, 2]})


def test_lists_keep_to_rules(client, log):
    model, frame = fit_here(wals(), log), split(log, 0, 900, 2400)
    ids = model.item_ids_.tolist()
    groups, boost = {item: at % 7 for at, item in enumerate(ids)}, dict.fromkeys(ids[::3], 4)
    rules = Rules(items=ids[5:], caps=[(groups, 1)], quotas=[(ids[::4], 2)], boost=boost)
    lists = distributed.recommend(model, frame, 4, exclude=ids[:9], rules=rules).compute()
    assert_same_lists(lists, model.recommend(n=4, exclude=ids[:9], rules=rules))


def test_lists_leave_out_nothing_for_an_empty_frame(client, log):
    model = fit_here(wals(), log)
    lists = distributed.recommend(model, of_parts(log[:0]), n=2).compute()
    assert_same_lists(lists, model.recommend(n=2, exclude_seen=False))


def test_a_worker_without_a_thread_limit_is_not_oversubscribed(client):
    def count():
        with mock.patch.dict(os.environ, OMP_NUM_THREADS=""):
            return Threads(-1).count

    assert client.submit(count).result() == 1


def test_a_search_takes_one_thread_for_each_task(client, small):
    def scoring(model, X, y=None):
        with Threads(model.n_jobs) as threads:
            used = threads.map(lambda _: time.sleep(0.002) or threading.get_ident(), range(8))
        blas = max(pool["num_threads"] for pool in threadpool_info())
        there = {"slots": get_worker().state.nthreads, "threads": len(set(used)), "blas": blas}
        return {"score": model.score(X), **there}

    grid, cv = {"w0": [0.05, 0.3], "k": [2, 6]}, PerUserKFold(2, random_state=0)
    here = GridSearchCV(wals(), grid, cv=cv).fit(small.X)
    search = GridSearchCV(wals(), grid, cv=cv, scoring=scoring, refit="score", n_jobs=-1)
    with joblib.parallel_config(backend="dask"):
        results = search.fit(small.X).cv_results_
    np.testing.assert_allclose(results["mean_test_score"], here.cv_results_["mean_test_score"])
    assert search.best_params_ == here.best_params_
    for name, expected in {"slots": 2, "threads": 1, "blas": 1}.items():
        assert set(results[f"mean_test_{name}"]) == {expected}
