"""The examples run on real data, and what their comments and the docs say of them holds."""

import runpy
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from sklearn_recsys.datasets import load_movielens

ROOT = Path(__file__).parents[1]


def example(name):
    plt.switch_backend("agg")
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def pictures(folder):
    return {path.stem for path in folder.glob("*.png") if plt.imread(path)[..., :3].std() > 0.05}


def test_movielens(data_dir, tmp_path, capsys):
    errors, scores, search, neighbors = example("movielens")["main"](data_dir / "ml-100k", tmp_path)
    assert "943 users, 1,682 films, 100,000 ratings" in capsys.readouterr().out
    assert pictures(tmp_path) == {"interactions", "loss", "search", "embedding"}

    free, penalised = errors.loc[0], errors.loc[30]
    assert (free["train RMSE"] < penalised["train RMSE"]).all()
    assert (free["test RMSE"] > penalised["test RMSE"] + 0.02).all()
    assert np.ptp(penalised["test RMSE"]) < 0.002

    rmse, ndcg = scores["RMSE"].dropna(), scores["NDCG@10"]
    assert (rmse.idxmax(), rmse.idxmin()) == ("Biases alone", "BayesianMF")
    assert ndcg[["WALS", "WeightedMF"]].min() > 1.5 * ndcg["MostPopular"]
    assert ndcg["MostPopular"] > ndcg[rmse.index].max()
    assert search.best_params_["w0"] in search.param_grid["w0"][1:-1]

    for similarity in ["cosine", "euclidean"]:
        assert "Lion King, The (1994)" in neighbors[similarity].tolist()
    assert neighbors["dot"].tolist() != neighbors["cosine"].tolist()


def test_movielens_refuses_another_data_set(data_dir, tmp_path):
    with pytest.raises(SystemExit, match=r"not MovieLens 100K.*610"):
        example("movielens")["main"](data_dir / "ml-latest-small", tmp_path)


def test_topic_features(data_dir, tmp_path):
    table, models = example("topic_features")["main"](data_dir / "ml-latest-small", tmp_path)
    for column in ["known films", "never-rated films"]:
        order = table[column].sort_values().index.tolist()
        assert order == ["TF-IDF", "genres", "topics", "baseline alone"]
    chosen, topics = table.loc["topics", "chosen"], models["topics"]
    assert topics.item_transformer_["fuzzyskwic"].m_ == chosen["m"]
    assert topics.item_factors_.shape == (9742, chosen["n_clusters"])
    np.testing.assert_allclose(topics.item_factors_.sum(axis=1), 1)
    assert pictures(tmp_path) == {"keywords"}


def test_only_tags_of_training_ratings_describe_a_film():
    items = pd.DataFrame({"title": ["Up", "It"], "genres": ["Comedy", "Horror"]}, [1, 2])
    tags = pd.DataFrame({"user": [7, 8, 7], "item": [1, 1, 2], "tag": ["dog", "dull", "clown"]})
    texts = example("topic_features")["describe"](items, tags, tags[["user", "item"]][:1])
    assert texts.str.split().tolist() == [["Up", "Comedy", "dog"], ["It", "Horror"]]


def test_tags_are_read_from_a_zip(data_dir, tmp_path):
    archive = shutil.make_archive(tmp_path / "ml", "zip", data_dir, "ml-latest-small")
    data, tags = example("topic_features")["load"](archive)
    assert len(tags) == 3683
    assert data.X.equals(load_movielens(data_dir / "ml-latest-small").X)


@pytest.mark.parametrize("names", [["buy again", "trending"], ["best sellers", "WALS", "hybrid"]])
def test_retail_night(names, tmp_path, capsys):
    night = example("retail_night")
    for name in set(night["MODELS"]) - set(names):
        del night["MODELS"][name]
    files = night["make_shop"](tmp_path, n_customers=150)
    night["main"](*files, tmp_path / "lists.parquet")
    out = capsys.readouterr().out
    assert all(word in out for word in [*names, "p_value"])
    orders, catalogue, returns = (pd.read_csv(file) for file in files)
    lists = pd.read_parquet(tmp_path / "lists.parquet").astype({"user": int, "item": int})
    assert lists.groupby("user").size().to_dict() == dict.fromkeys(orders["user"], 10)
    assert lists.merge(returns).empty
    assert not lists.merge(orders).empty
    if "hybrid" in names:
        reasons = lists[["user"]].assign(item=lists["because"].astype(int))
        assert len(reasons.merge(orders[["user", "item"]].drop_duplicates())) == len(lists)
    lists = lists.merge(catalogue)
    assert lists["stock"].min() > 0
    assert lists.groupby(["user", "category"]).size().max() == 2


def test_backtest_report(tmp_path):
    result = example("backtest_report")["main"](tmp_path / "build/report.html")
    assert (result.summary["difference_high"].drop("hybrid") < 0).all()
    assert "<h2>Use hybrid</h2>" in (tmp_path / "build/report.html").read_text("utf-8")
