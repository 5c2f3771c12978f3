"""Parameters take effect in `fit`. Setting one afterwards never silently changes an answer."""

import copy

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from recommenders import ALL, dense
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler

from sklearn_recsys import WALS, BayesianMF, FuzzySKWIC, load, save

# Valid values other than the defaults. Every other parameter gets a number and NaN.
OTHER = {
    "confidence": ["linear", None],
    "loss": ["svd", "observed"],
    "normalization": ["user", None],
    "solver": ["cholesky", "sgd"],
    "init": ["random"],
    "half_life": ["2D", None],
    "time_col": ["other time", "missing"],
    "user_col": ["item"],
    "item_col": ["user"],
    "item_features": [None, pd.Series({1: 0.5, 2: 3.0}).rename_axis("item")],
    "item_transformer": [StandardScaler()],
    "signals": [["popularity"]],
    "per_user": [True, False],
    "warm_start": [True],
}
MODELS = ALL | {
    "WALS with everything": lambda X, **params: WALS(
        k=4, half_life="300D", reg_scaling=0.5, random_state=0, **params
    ),
    "BayesianMF with features": lambda X, **params: BayesianMF(k=2, **params),
}


def changes(model):
    for name in model.get_params(deep=False).keys() - {"clip"}:
        for value in OTHER.get(name, [3, np.nan]):
            yield name, copy.copy(model).set_params(**{name: value})


def assert_same_or_refused(ask, answer, other, name):
    try:
        found = ask(other)
    except ValueError as error:
        assert name in str(error)  # noqa: PT017
    else:
        assert_frame_equal(found, answer, check_exact=True, obj=name)


@pytest.mark.filterwarnings("ignore:.*exclude_seen=False:UserWarning")
@pytest.mark.parametrize("label", MODELS)
def test_recommenders(label, small, tmp_path):
    X = small.X.assign(**{"other time": small.X["time"].to_numpy()[::-1]})
    ages = pd.Series(np.arange(130) % 7).rename_axis("user")
    features = {"item_features": small.items[small.genres], "user_features": ages}
    features = features if "with" in label else {}
    model = MODELS[label](X, **features).fit(X[20:], small.y[20:])
    rows, y = X[:20], small.y[:20]

    def reloaded(model):
        save(model, tmp_path / "model")
        return load(tmp_path / "model")

    questions = {
        "predict": lambda m: pd.DataFrame(m.predict(rows)),
        "recommend": lambda m: reloaded(m).recommend([1, -1]),
        "recommend_users": lambda m: m.recommend_users(1),
        "recommend_from": lambda m: m.recommend_from(rows, y),
        "explain": lambda m: m.explain(1, 2),
        "similar_items": lambda m: m.similar_items(1),
        "transform": lambda m: pd.DataFrame(
            dense(m.transform(rows)), None, m.get_feature_names_out()
        ),
        "partial_fit": lambda m: copy.copy(m).partial_fit(rows, y).recommend(rows["user"][:2]),
    }
    answers = {ask: ask(model) for method, ask in questions.items() if hasattr(model, method)}
    for name, other in changes(model):
        for ask, answer in answers.items():
            assert_same_or_refused(ask, answer, other, name)


def test_clusters(small):
    documents = TfidfVectorizer().fit_transform(small.items["description"])
    model = FuzzySKWIC(4, noise=0.4, random_state=0).fit(documents)

    def ask(model):
        return pd.DataFrame(np.hstack([model.transform(documents), model.distances(documents)]))

    for name, other in changes(model):
        assert_same_or_refused(ask, ask(model), other, name)


def test_an_update_needs_only_the_fitted_parameters(small):
    """As for a stored model whose `half_life` is one that `fit` refuses."""
    model = WALS(k=2, half_life="300D", random_state=0).fit(small.X[20:])
    expected = copy.copy(model).partial_fit(small.X[:20]).recommend()
    model.set_params(half_life="P6M").partial_fit(small.X[:20])
    assert_frame_equal(model.recommend(), expected)


def test_a_table_without_the_fitted_time_column_may_name_another(small):
    model = WALS(k=2, half_life="300D", random_state=0).fit(small.X)
    expected = model.recommend_from(small.X[:30])
    renamed = small.X[:30].rename(columns={"time": "when"})
    assert_frame_equal(model.set_params(time_col="when").recommend_from(renamed), expected)
