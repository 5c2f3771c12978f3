import copy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from recommenders import frame, score_matrix
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from sklearn_recsys import WALS, BayesianMF, ContentBasedRegressor, FuzzySKWIC
from sklearn_recsys._solvers.feature_ridge import FeatureRidge
from sklearn_recsys._utils.threads import Threads
from sklearn_recsys.model_selection import PerUserKFold

MODELS = {
    "content": lambda **params: ContentBasedRegressor(reg_lambda=3, **params),
    "wals": lambda **params: WALS(k=4, random_state=0, **params),
    "bayesian": lambda **params: BayesianMF(k=4, **params),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=list(MODELS))


@pytest.fixture
def genres(small):
    return small["items"][small.genres]


@every_model
def test_every_form_of_features_gives_one_model(make, small, genres):
    expected = score_matrix(make(item_features=genres).fit(small.X, small.y))
    mixed = genres.sample(frac=1, random_state=0)
    for table, ids in [
        (mixed, None),
        (mixed.reset_index(), "item"),
        (pl.from_pandas(mixed.reset_index()), "item"),
        (mixed.to_numpy(), mixed.index.tolist()),
        (sparse.coo_matrix(mixed.to_numpy()), mixed.index),
    ]:
        model = make(item_features=table, item_ids=ids).fit(small.X, small.y)
        assert_allclose(score_matrix(model), expected, atol=1e-4)


@every_model
def test_an_item_without_interactions_is_scored_like_its_twin(make, small, genres):
    twins = pd.concat([genres, genres.set_axis(genres.index + 1000)])
    model = make(item_features=twins).fit(small.X, small.y)
    old, new = np.split(score_matrix(model), 2, axis=1)
    assert np.corrcoef((old - old.mean(0)).ravel(), (new - new.mean(0)).ravel())[0, 1] > 0.5
    assert len(model.recommend(small.X["user"][0], items=twins.index[-5:])) == 5

    later = make(item_features=genres).fit(small.X, small.y)
    later.partial_fit([], item_features=twins[len(genres) :].iloc[:, ::-1])
    assert_allclose(score_matrix(later), score_matrix(model), atol=1e-4)


@every_model
def test_texts_through_a_transformer(make, small):
    texts = small["items"]["description"]
    model = make(
        item_features=texts.tolist(), item_ids=texts.index, item_transformer=TfidfVectorizer()
    )
    model.fit(small.X, small.y)
    assert not hasattr(model.item_transformer, "vocabulary_")
    expected = make(item_features=TfidfVectorizer().fit_transform(texts), item_ids=texts.index)
    assert_allclose(score_matrix(model), score_matrix(expected.fit(small.X, small.y)))
    user = small.X["user"][0]
    model.partial_fit([(user, 999)], [5], item_features=[texts.iloc[0]] * 2, item_ids=[999, 998])
    assert model.recommend(user, items=[998, 999])["item"].tolist() == [998]


def test_explanations_name_the_words(small):
    texts = small["items"]["description"]
    model = ContentBasedRegressor(item_features=texts, item_transformer=TfidfVectorizer())
    parts = model.fit(small.X, small.y).explain(*small.X[["user", "item"]].iloc[0])
    words = TfidfVectorizer().build_analyzer()(texts[small.X["item"][0]])
    assert set(parts.loc[parts["kind"] == "feature", "source"]) == set(words)


def test_topics_are_searchable_features(small):
    topics = make_pipeline(TfidfVectorizer(), FuzzySKWIC(random_state=0))
    model = MODELS["content"](item_features=small["items"]["description"], item_transformer=topics)
    grid = {"item_transformer__fuzzyskwic__n_clusters": [1, 4]}
    search = GridSearchCV(model, grid, cv=PerUserKFold(3)).fit(small.X, small.y)
    assert search.best_estimator_.coef_.shape[1] == 4


@every_model
def test_features_in_the_first_partial_fit(make, small, genres):
    model = make().partial_fit(small.X, small.y, item_features=genres)
    assert model.item_features is None
    assert_allclose(
        score_matrix(model), score_matrix(make(item_features=genres).fit(small.X, small.y))
    )
    with pytest.raises(ValueError, match="Pass the same columns"):
        model.partial_fit([], item_features=genres.iloc[:, 1:])
    with pytest.raises(ValueError, match="has no item features"):
        make().fit(small.X, small.y).partial_fit([], item_features=genres)


@every_model
def test_logged_items_without_features_get_the_mean(make, small, genres):
    with pytest.warns(UserWarning, match="3 items in the log have no row.*the mean"):
        model = make(item_features=genres[3:]).fit(small.X, small.y)
    filled = genres.astype(float)
    filled.iloc[:3] = genres[3:].mean()
    assert_allclose(
        score_matrix(model),
        score_matrix(make(item_features=filled).fit(small.X, small.y)),
        atol=1e-4,
    )


TABLE = pd.DataFrame({"size": [1.0, 2.0, 3.0]}, index=pd.Index([1, 2, 3], name="item"))


@every_model
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"item_features": TABLE.reset_index(drop=True)}, "row positions are not taken for ids"),
        ({"item_features": TABLE.to_numpy()}, "row positions are not taken for ids"),
        ({"item_features": TABLE, "item_ids": "sku"}, "'sku' is not a column"),
        ({"item_features": TABLE, "item_ids": [1, 2]}, "3 rows and item_ids has 2"),
        ({"item_features": TABLE, "item_ids": [1, 2, 2]}, "duplicate rows for the item 2"),
        ({"item_features": TABLE, "item_ids": [7, 8, 9]}, "No item of the log"),
        ({"item_features": TABLE, "item_ids": ["1", "2", "3"]}, "item ids are numbers"),
        ({"item_features": TABLE.replace(2, np.inf)}, "NaN .* column 'size' for the item 2"),
        (
            {"item_features": sparse.csr_array([[1], [0], [np.inf]]), "item_ids": [1, 2, 3]},
            "item 3",
        ),
        (
            {"item_features": TABLE.assign(title="tea"), "item_transformer": "passthrough"},
            "'title' is .*item_transformer",
        ),
        (
            {"item_features": TABLE.astype(str), "item_transformer": TfidfVectorizer()},
            "made 1 rows from 3 items",
        ),
        ({"item_transformer": TfidfVectorizer()}, "item_features is None"),
    ],
)
def test_bad_features(make, params, message):
    with pytest.raises(ValueError, match=message):
        make(**params).fit(frame([1, 1, 2], [1, 2, 3]), [1, 2, 3])


def test_gradient_solvers_refuse_very_wide_features():
    model = ContentBasedRegressor(
        item_features=sparse.eye_array(3, 5000), item_ids=[1, 2, 3], solver="sgd"
    )
    with pytest.raises(ValueError, match="solver='exact'"):
        model.fit(frame([1, 1, 2], [1, 2, 3]), [1, 2, 3])


@pytest.mark.parametrize("shape", [(60, 5), (30, 50), (40, 1536)])
def test_the_feature_regression_is_ridgecv(shape):
    rng = np.random.default_rng(0)
    features = rng.normal(1, 1, shape)
    targets = features[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(shape[0], 2))
    ours = FeatureRidge(features)
    oracle = make_pipeline(MinMaxScaler(), RidgeCV(alphas=ours._solver.penalties)).fit(
        features, targets
    )
    new = rng.normal(size=(9, shape[1]))
    assert_allclose(ours.fit(targets)(new), oracle.predict(new), atol=1e-6)


def test_the_regression_on_many_one_hot_rows_is_ridgecv(monkeypatch):
    rng, width = np.random.default_rng(0), 80
    levels, weights = rng.integers(30, size=(2, 3000)), rng.uniform(0.5, 2, 3000)
    features = np.eye(width)[levels[0]] + np.eye(width)[width - 1 - levels[1]]
    features /= features.max(axis=0).clip(1)
    targets = features @ rng.normal(0, 0.3, (width, 2)) + rng.normal(size=(3000, 2))
    monkeypatch.setattr("sklearn_recsys._solvers.feature_ridge.MAX_LEAVE_ONE_OUT", 0)
    ours = FeatureRidge(sparse.csr_array(features), weights)
    oracle = RidgeCV(alphas=ours._solver.penalties).fit(features, targets, weights / weights.mean())
    fitted = np.empty_like(targets)
    with Threads(2) as threads:
        ours.fit_predict(targets, fitted, threads)
    assert_allclose(fitted, oracle.predict(features), atol=1e-6)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_array.toarray])
def test_the_regression_on_wide_features_uses_them_all_and_ignores_noise(form, monkeypatch):
    monkeypatch.setattr("sklearn_recsys._solvers.feature_ridge.MAX_EXACT_DENSE", 1000)
    rng, width = np.random.default_rng(0), 1100
    words = sparse.csr_array(rng.random((4000, width)) < 0.004, dtype=float)
    signal, noise = words @ rng.normal(size=(width, 3)), rng.normal(size=(4000, 3))
    ridge, new = FeatureRidge(form(words[500:])), form(words[:500])
    # The leading third of the directions would leave over half of the signal.
    assert np.var(ridge.fit((signal + noise)[500:])(new) - signal[:500]) < 0.15 * signal.var()
    assert np.var(ridge.fit(noise[500:])(new)) < 0.01


@every_model
@pytest.mark.parametrize("n_words", [0, 1500])
def test_two_items_with_no_words_or_very_many(make, n_words):
    words = sparse.csr_array(np.eye(3)[:, np.arange(3000) % 3] * (np.arange(3000) < 2 * n_words))
    model = make(item_features=words, item_ids=[1, 2, 3]).fit(
        frame([1, 1, 2], [1, 2, 2]), [1, 2, 3]
    )
    assert np.isfinite(score_matrix(model)).all()


@pytest.mark.parametrize("cls", [WALS, BayesianMF])
def test_the_unit_of_one_feature_does_not_matter(cls, small):
    genres, known = small.items[small.genres], (small.X["item"] > 10).to_numpy()
    first, second = (
        cls(k=4, item_features=genres.assign(date=small.items["year"] * unit), random_state=0)
        .fit(small.X[known], small.y[known])
        .predict(small.X[~known])
        for unit in (1, 10**12)
    )
    assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("cls", [WALS, BayesianMF])
def test_a_new_item_moves_from_its_first_vector(cls, small):
    genres = small.items[small.genres]
    model = cls(k=4, item_features=genres, random_state=0).fit(small.X, small.y)
    model.partial_fit([], item_features=genres.loc[[1]].rename(index={1: 999}))
    everyone = [(user, 999) for user in model.user_ids_]
    before = model.predict(everyone)
    for user in (1, 2):
        assert_allclose(
            model.partial_fit([(user, 999)], [5], 1e-9).predict(everyone), before, atol=0.01
        )
    assert model.partial_fit([(3, 999)], [5]).predict(everyone).mean() > before.mean()


@pytest.mark.parametrize("cls", [WALS, BayesianMF])
def test_new_features_of_a_known_item_count(cls, small):
    genres = small.items[small.genres]
    model = cls(k=4, item_features=genres, random_state=0).fit(small.X, small.y)
    twin, before = copy.copy(model), model.item_factors_
    twin.partial_fit([], item_features=genres.loc[[1]])
    model.partial_fit([], item_features=1 - genres.loc[[1]])
    assert not np.allclose(model.item_factors_[0], twin.item_factors_[0], atol=1e-6)
    assert_allclose(model.item_factors_[1:], before[1:])


def test_passthrough_is_no_transformer(small):
    model = ContentBasedRegressor(item_features=small.items[small.genres])
    expected = model.fit(small.X, small.y).predict(small.X)
    model.set_params(item_transformer="passthrough")
    assert_allclose(model.fit(small.X, small.y).predict(small.X), expected)
