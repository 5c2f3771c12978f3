import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from recommenders import frame, score_matrix
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import OneHotEncoder

from sklearn_recsys import WALS, BayesianMF, CollaborativeFilter, load, save

both_models = pytest.mark.parametrize("cls", [WALS, BayesianMF])
# Even users like the even items. Those from 100 on have no rows.
PEOPLE = pd.DataFrame({"user": range(104), "club": ["even", "odd"] * 52})


def two_clubs(cls):
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((100, 30)) < 0.4)
    liked = (users + items) % 2 == 0
    kept = liked | (cls is BayesianMF)
    model = cls(k=2, user_features=PEOPLE, user_ids="user", user_transformer=OneHotEncoder())
    y = (1 + 4 * liked + rng.normal(0, 0.3, len(users)))[kept]
    return model.set_params(random_state=0), frame(users[kept], items[kept]), y


@both_models
def test_a_user_without_rows_gets_their_clubs_list(cls, tmp_path):
    model, X, y = two_clubs(cls)
    model.fit(X, y).partial_fit([], user_features=PEOPLE[:2].assign(user=[-2, 201]))
    save(model, tmp_path / "model")
    for each in (model, load(tmp_path / "model")):
        lists = each.recommend([100, 101, -2, 201])
        assert len(lists) == 40
        assert ((lists["user"] + lists["item"]) % 2 == 0).all()
        assert_allclose(each.predict([(100, 4)]), each.predict([(-2, 4)]), rtol=1e-5)
        assert 100 in each.recommend_users(4, 60)["user"].tolist()


@both_models
def test_users_without_rows_change_nothing_for_the_others(cls):
    model, X, y = two_clubs(cls)
    with_them = score_matrix(model.fit(X, y))[:100], model.recommend(999)
    model.set_params(user_features=PEOPLE[:100], tol=0, max_iter=model.n_iter_).fit(X, y)
    assert_allclose(score_matrix(model), with_them[0], atol=0.02)
    assert_allclose(model.recommend(999)["score"], with_them[1]["score"], atol=0.02)


@both_models
def test_rows_and_new_features_move_a_user(cls):
    model, X, y = two_clubs(cls)
    before = model.fit(X, y).predict([(100, 1), (102, 1)])
    model.partial_fit(frame([100] * 5, [3, 5, 7, 9, 11]), [5] * 5)
    model.partial_fit([], user_features=PEOPLE[102:103].assign(club="odd"))
    assert (model.predict([(100, 1), (102, 1)]) > before + 0.05).all()
    assert_allclose(model.predict([(102, 1)]), model.predict([(101, 1)]), rtol=1e-4)


@both_models
@pytest.mark.parametrize("user", [0, 100])
def test_explanations_count_the_prior_in_the_baseline(cls, user):
    model, X, y = two_clubs(cls)
    parts = model.set_params(max_iter=60, tol=0).fit(X, y).explain(user, 2)
    assert abs(parts.set_index("kind").loc["remainder", "contribution"]) < 0.02
    assert (parts["kind"] == "item").sum() == (X["user"] == user).sum()


@both_models
def test_a_visitor_is_not_given_a_known_users_features(cls):
    model, X, y = two_clubs(cls)
    lists = model.fit(X, y).recommend_from(frame([0, 1], [3, 3]), [5, 5])
    assert_allclose(lists["score"][:10], lists["score"][10:])


def test_wals_users_minimise_the_loss_around_their_priors():
    model, X, _ = two_clubs(WALS)
    model.set_params(reg_lambda=3).fit(X)
    U, V = model.user_factors_[:100].astype(float), model.item_factors_.astype(float)
    T = pd.crosstab(X["user"], X["item"]).to_numpy()
    errors = np.where(T, 1, model.w0) * (U @ V.T - T)
    # Users 100 and 101 have no rows, and so are the two clubs' priors.
    priors = model.user_factors_[100 + np.arange(100) % 2]
    plain = WALS(k=2, reg_lambda=3, random_state=0).fit(X).user_factors_
    counts, clubs = T.sum(axis=1, keepdims=True), np.arange(100)[:, None] % 2
    faded = priors - counts / (counts + 5) * plain.mean(axis=0)
    assert np.abs(errors @ V + 3 * (U - faded)).max() < 1e-4
    assert_allclose(
        priors, LinearRegression().fit(clubs, plain).predict(clubs), rtol=0.02, atol=0.02
    )


@both_models
def test_features_in_the_first_partial_fit(cls):
    model, X, y = two_clubs(cls)
    expected = model.fit(X, y).recommend()
    fresh = two_clubs(cls)[0].set_params(user_features=None)
    assert_frame_equal(fresh.partial_fit(X, y, user_features=PEOPLE).recommend(), expected)
    assert fresh.user_features is None


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"user_features": None}, "user_ids is set, but user_features is None"),
        ({"user_transformer": "passthrough"}, "user_features column 'club'.*user_transformer"),
        ({"user_features": pd.concat([PEOPLE] * 2)}, "duplicate rows for the user 0"),
        ({"user_features": PEOPLE[100:]}, "No user of the log"),
        ({"user_features": PEOPLE.astype(str)}, "user ids are numbers"),
    ],
)
def test_errors_name_the_users_arguments(params, words):
    model, X, y = two_clubs(WALS)
    with pytest.raises(ValueError, match=words):
        model.set_params(**params).fit(X, y)


def test_a_model_without_user_features_takes_none_later():
    _, X, y = two_clubs(BayesianMF)
    for model in (CollaborativeFilter(), WALS(k=2).fit(X)):
        with pytest.raises(ValueError, match="has no user features"):
            model.partial_fit(X, y, user_features=PEOPLE)
