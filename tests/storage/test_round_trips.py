"""What is saved comes back."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_files import public_attributes, reloaded
from pandas.testing import assert_frame_equal
from recommenders import ALL, every_recommender
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from sklearn_recsys import WALS, BayesianMF, ContentBasedRegressor, FuzzySKWIC, save


def assert_same_answers(first, second, X, y):
    assert_frame_equal(first.recommend(), second.recommend(), check_exact=True)
    np.testing.assert_array_equal(first.predict(X), second.predict(X))
    if hasattr(first, "recommend_from"):
        assert_frame_equal(*(m.recommend_from(X, y) for m in (first, second)), check_exact=True)
        pair = first.user_ids_[0], first.item_ids_[1]
        assert_frame_equal(first.explain(*pair), second.explain(*pair), check_exact=True)


@every_recommender
def test_a_loaded_model_answers_and_updates_alike(make, small, path):
    X, y = small.X[100:], small.y[100:]
    model = make(small.X).fit(X, y)
    copy = reloaded(model, path)
    assert public_attributes(copy) == public_attributes(model)
    assert_same_answers(model, copy, X[:50], y[:50])
    assert_same_answers(model, clone(copy).fit(X, y), X[:50], y[:50])
    if hasattr(model, "partial_fit"):
        for each in (model, copy):
            each.partial_fit(small.X[:100], small.y[:100])
        assert_same_answers(model, reloaded(copy, path), X[:50], y[:50])


def test_a_new_process_gives_identical_lists(small, tmp_path):
    named = small.X.assign(
        user=small.X["user"].map("{:04}".format), item="é" + small.X["item"].astype(str)
    )
    seeds = [None, 3, np.int64(3), np.random.RandomState(3), np.random.default_rng(3)]
    cases = [(make(small.X).fit(small.X, small.y), small.X) for make in ALL.values()]
    # "Trending" takes the items' numbers for times.
    cases += [(ALL[n](named).fit(named, small.y), named) for n in ALL if n != "Trending"]
    cases += [(WALS(k=6, random_state=seed).fit(named, small.y), named) for seed in seeds]
    for number, (model, X) in enumerate(cases):
        save(model, tmp_path / f"{number}.model")
        X[:60].assign(y=small.y[:60]).to_pickle(tmp_path / f"{number}.rows")
    script = f"""
import pandas as pd, sklearn_recsys
for number in range({len(cases)}):
    model, rows = sklearn_recsys.load(f"{{number}}.model"), pd.read_pickle(f"{{number}}.rows")
    lists = [model.recommend()]
    if hasattr(model, "recommend_from"):
        lists.append(model.recommend_from(rows, rows["y"]))
    pd.to_pickle(lists, f"{{number}}.lists")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    for number, (model, X) in enumerate(cases):
        lists = pd.read_pickle(tmp_path / f"{number}.lists")
        assert_frame_equal(lists[0], model.recommend(), check_exact=True)
        if hasattr(model, "recommend_from"):
            expected = model.recommend_from(X[:60], small.y[:60])
            assert_frame_equal(lists[1], expected, check_exact=True)


@pytest.mark.parametrize("seed", [np.random.RandomState(3), np.random.default_rng(3)])
def test_a_generator_goes_on_where_it_was(seed, small, path):
    model = WALS(k=3, random_state=seed).fit(small.X)
    assert reloaded(model, path).random_state.random() == model.random_state.random()


@pytest.mark.parametrize(
    "users",
    [
        ["007", "7", "nan", "", "a\0", "a", "\ud800", "=1+1"],
        [1, 2**32 + 1, 2**53, 2**53 + 1, -5],
        [1, 2**63, 2**64 - 1],
        [-1, 2**70, 2**70 + 1, 0.5],
        [0.1, 0.5, 3.0],
    ],
)
def test_ids_come_back_exactly(users, path):
    model = WALS(k=1).fit([(user, "tea") for user in users])
    copy = reloaded(model, path)
    assert copy.user_ids_.tolist() == sorted(users)
    assert copy.user_ids_.dtype == model.user_ids_.dtype


def feature_cases(items):
    table = items[["title", "year", "genres"]].assign(
        kind=items["genres"].astype("category"), added=pd.Timestamp("2020-01-01", tz="Asia/Tokyo")
    )
    columns = make_column_transformer(
        (TfidfVectorizer(ngram_range=(1, 2), stop_words=["the"]), "title"),
        (OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        (make_pipeline(SimpleImputer(), FunctionTransformer(np.log1p), StandardScaler()), ["year"]),
    )
    texts, ids = items["description"], items.index.to_numpy()
    numbers = np.random.default_rng(0).normal(size=(len(ids), 3))
    return {
        "columns": (table, None, columns),
        "topics": (texts, None, make_pipeline(TfidfVectorizer(), FuzzySKWIC(4, random_state=0))),
        "list": (
            texts.tolist(),
            ids.tolist(),
            make_pipeline(TfidfVectorizer(), TruncatedSVD(3, random_state=0)),
        ),
        "polars": (pl.DataFrame({"id": ids, "a": numbers[:, 0]}), "id", None),
        "coo": (sparse.coo_matrix(numbers), items.index, None),
    }


@pytest.mark.parametrize("cls", [ContentBasedRegressor, WALS, BayesianMF])
@pytest.mark.parametrize("case", ["columns", "topics", "list", "polars", "coo"])
def test_features_and_their_transformer_are_kept(cls, case, small, path):
    features, ids, transformer = feature_cases(small.items)[case]
    model = cls(item_features=features, item_ids=ids, item_transformer=transformer, random_state=0)
    copy = reloaded(model.fit(small.X, small.y), path)
    assert type(copy.item_features) is type(features)
    if case == "columns":
        assert_frame_equal(copy.item_features, features)
    assert_same_answers(model, clone(copy).fit(small.X, small.y), small.X[:20], small.y[:20])
    if transformer is not None:
        for each in (model, copy):
            each.partial_fit([], item_features=features[:2], item_ids=[9001, 9002])
        assert 9002 in copy.item_ids_
    assert_same_answers(model, copy, small.X[:20], small.y[:20])


def test_clusters_are_kept(small, path):
    tfidf = TfidfVectorizer()
    documents = tfidf.fit_transform(small.items["description"])
    model = FuzzySKWIC(4, noise=0.4, random_state=0).fit(documents)
    copy, names = reloaded(model, path), tfidf.get_feature_names_out()
    np.testing.assert_array_equal(copy.transform(documents), model.transform(documents))
    assert_frame_equal(copy.keywords(names), model.keywords(names))


def test_output_and_routing_settings_are_kept(small, path):
    with config_context(enable_metadata_routing=True):
        model = WALS(k=2).set_output(transform="pandas").set_fit_request(sample_weight=True)
        copy = reloaded(model.fit(small.X), path)
        assert copy.get_metadata_routing().fit.requests["sample_weight"] is True
    assert_frame_equal(copy.transform(small.X), model.transform(small.X))


@every_recommender
def test_joblib_works_too(make, small, path):
    model = make(small.X).fit(small.X, small.y)
    joblib.dump(model, path)
    for mode in (None, "r"):
        assert_same_answers(model, joblib.load(path, mode), small.X[:20], small.y[:20])
