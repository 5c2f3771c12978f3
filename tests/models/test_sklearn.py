"""The recommenders inside scikit-learn's own tools."""

import joblib
import numpy as np
import pandas as pd
import pytest
from recommenders import ALL, dense, frame, rmse
from sklearn import config_context
from sklearn.ensemble import StackingRegressor
from sklearn.model_selection import GridSearchCV, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_recsys import (
    WALS,
    BayesianMF,
    CollaborativeFilter,
    ContentBasedRegressor,
    HybridRecommender,
    ItemKNN,
    MostPopular,
    WeightedMF,
    recommend,
)
from sklearn_recsys._utils.threads import count_threads
from sklearn_recsys.metrics import ranking_report, ranking_scorer
from sklearn_recsys.model_selection import PerUserKFold


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        WALS(),
        WeightedMF(),
        CollaborativeFilter(),
        ContentBasedRegressor(),
        BayesianMF(),
        MostPopular(),
        MostPopular(per_user=True),
        MostPopular(half_life=5, time_col=0),
        ItemKNN(),
        HybridRecommender(),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:The factors are all but zero")
@pytest.mark.parametrize("kind", [WALS, WeightedMF, CollaborativeFilter, ContentBasedRegressor])
def test_a_search_rejects_a_crushing_penalty(kind, small):
    if kind is ContentBasedRegressor:
        model = kind(item_features=small["items"][small.genres])
    else:
        model = kind(k=4, random_state=0)
    search = GridSearchCV(model, {"reg_lambda": [1e4, 6]}, cv=PerUserKFold(3), error_score="raise")
    assert search.fit(small.X, small.y).best_params_ == {"reg_lambda": 6}
    pd.testing.assert_frame_equal(recommend(search, n=3), search.best_estimator_.recommend(n=3))


@pytest.mark.parametrize("routing", [False, True])
def test_a_parallel_search_with_a_dict_of_scorers_and_weights(small, routing):
    weights = np.random.default_rng(0).integers(0, 3, len(small.X))
    scoring = {"ndcg": ranking_scorer(), "recall": ranking_scorer("recall", 5)}
    with config_context(enable_metadata_routing=routing):
        model = WALS(k=4, random_state=0)
        model = model.set_fit_request(sample_weight=True) if routing else model
        search = GridSearchCV(
            model, {"w0": [0.1, 0.3]}, scoring=scoring, refit="ndcg", cv=PerUserKFold(2), n_jobs=2
        ).fit(small.X, sample_weight=weights)
    train, test = next(PerUserKFold(2).split(small.X))
    model = WALS(k=4, w0=0.1, random_state=0).fit(small.X.iloc[train], sample_weight=weights[train])
    expected = ranking_report(model, small.X.iloc[test[weights[test] > 0]], n=5)["recall"]
    assert search.cv_results_["split0_test_recall"][0] == expected


def test_cross_validate_a_pipeline(small):
    X = small.X.rename(columns={"user": "who"})
    rename = FunctionTransformer(lambda X: X.rename(columns={"who": "user"}))
    options = {
        "cv": PerUserKFold(2, user_col=0, item_col=1),
        "scoring": {"ndcg": ranking_scorer(), "map": ranking_scorer("map")},
        "return_train_score": True,
    }
    piped = cross_validate(make_pipeline(rename, WALS(k=4, random_state=0)), X, **options)
    plain = cross_validate(WALS(k=4, random_state=0), small.X, **options)
    assert piped["test_map"].tolist() == plain["test_map"].tolist()
    train = small.X.iloc[next(options["cv"].split(X))[0]]
    fitted = WALS(k=4, random_state=0).fit(train)
    assert plain["train_ndcg"][0] == ranking_report(fitted, train, exclude_seen=False)["ndcg"] > 0


def test_stacking_beats_both_of_its_parts(ml100k):
    X, X_test, y, y_test = train_test_split(ml100k.X, ml100k.y, test_size=0.2, random_state=0)
    parts = [
        ("factors", CollaborativeFilter(random_state=0)),
        ("genres", ContentBasedRegressor(item_features=ml100k["items"][ml100k.genres])),
    ]
    stack = StackingRegressor(parts, cv=PerUserKFold(5)).fit(X, y)
    assert rmse(stack, X_test, y_test) < min(rmse(m, X_test, y_test) for m in stack.estimators_)


@pytest.mark.parametrize("name", ["CollaborativeFilter", "BayesianMF", "Content", "SparseContent"])
def test_fit_transform_does_not_leak_y(name, small):
    def first_score(features):
        row = dense(features)[0]
        return np.dot(*np.split(row[:-1], 2)) + row[-1]

    model, other = ALL[name](small.X, random_state=0), small.y.copy()
    other[0] += 10
    crossed = [first_score(model.fit_transform(small.X, y)) for y in (small.y, other)]
    plain = [first_score(model.fit(small.X, y).transform(small.X)) for y in (small.y, other)]
    assert crossed[1] == pytest.approx(crossed[0], abs=1e-5)
    assert plain[1] > plain[0] + 0.1


def test_cross_fitted_vectors_are_in_the_basis_of_transform():
    rng = np.random.default_rng(0)
    X = frame(*np.divmod(rng.permutation(40 * 30), 30))
    y = (rng.normal(size=(40, 3)) @ rng.normal(size=(3, 30)))[X["user"], X["item"]]
    model = CollaborativeFilter(k=3, reg_lambda=0.1)
    weights = np.arange(len(X)) % 9
    crossed = model.fit_transform(X, y, sample_weight=weights)
    assert np.corrcoef(crossed.ravel(), model.transform(X).ravel())[0, 1] > 0.97


def test_pandas_output(small):
    model = CollaborativeFilter(k=1).set_output(transform="pandas").fit(small.X, small.y)
    features = model.transform(small.X[5:8])
    assert list(features.columns) == ["user_0", "item_0", "baseline"]
    assert list(features.index) == [5, 6, 7]


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_of_a_search_do_not_oversubscribe(backend):
    run = joblib.Parallel(2, backend=backend)
    assert sum(run(joblib.delayed(count_threads)(-1) for _ in range(2))) <= max(
        joblib.cpu_count(), 2
    )
