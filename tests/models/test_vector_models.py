"""What every recommender with vectors does: neighbours, fold-in, updates and explanations."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from recommenders import dense, every_vector_model, frame, score_matrix
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline

pytestmark = every_vector_model

MEASURES = {"dot": lambda a, b: a @ b.T, "cosine": cosine_similarity, "euclidean": cdist}


def assert_neighbors_are_brute_force(listed, vectors, ids, similarity):
    values = MEASURES[similarity](dense(vectors), dense(vectors))
    sign = 1 if similarity == "euclidean" else -1
    np.fill_diagonal(values, sign * np.inf)
    expected = sign * np.sort(sign * values, axis=1)[:, :4]
    assert_allclose(listed["score"], expected.ravel(), atol=1e-6)
    rows, columns = (np.searchsorted(ids, listed.iloc[:, n]) for n in (0, 1))
    assert_allclose(listed["score"], values[rows, columns], atol=1e-6)


@pytest.mark.parametrize("similarity", MEASURES)
def test_similarities_equal_brute_force(make, small, similarity):
    model = make(small.X).fit(small.X, small.y)
    items = model.similar_items(model.item_ids_, 4, similarity=similarity)
    assert list(items.columns) == ["item", "neighbor", "score", "rank"]
    assert_neighbors_are_brute_force(items, model.item_factors_, model.item_ids_, similarity)
    users = model.similar_users(None, 4, similarity=similarity)
    assert_neighbors_are_brute_force(users, model.user_factors_, model.user_ids_, similarity)

    values = MEASURES[similarity](dense(model.user_factors_), dense(model.item_factors_))
    best = values.min(axis=1) if similarity == "euclidean" else values.max(axis=1)
    listed = model.recommend(n=1, exclude_seen=False, similarity=similarity)
    assert_allclose(listed["score"], best, atol=1e-6)


def test_an_unknown_item_has_no_neighbors(make, small):
    with pytest.raises(ValueError, match="item -1 is unknown"):
        make(small.X).fit(small.X, small.y).similar_items(-1)


def test_transform_holds_the_prediction(make, small):
    model = make(small.X).fit(small.X, small.y)
    X = pd.concat([small.X[:50], small.X[:1].assign(user=-1), small.X[:1].assign(item=-1)])
    features, names = dense(model.transform(X)), model.get_feature_names_out()
    d = model.item_factors_.shape[1]
    assert features.shape == (52, len(names))
    assert np.isfinite(features).all()
    rebuilt = (features[:, :d] * features[:, d : 2 * d]).sum(1) + features[:, 2 * d :].sum(1)
    assert_allclose(rebuilt[:50], model.predict(X)[:50], atol=1e-6)
    assert make_pipeline(model, Ridge()).fit(small.X, small.y).predict(X).shape == (52,)


def converged(make, data):
    model = make(data.X)
    return model.set_params(tol=0, max_iter=150).fit(data.X, data.y)


def test_folding_in_a_training_user_gives_that_user(make, small):
    model = converged(make, small)
    before = pickle.dumps(model)
    folded = model.recommend_from(small.X.assign(user=small.X["user"] + 1000), small.y, n=80)
    assert pickle.dumps(model) == before
    stored = model.recommend(n=80)
    assert len(folded) == len(stored)
    assert_allclose(
        folded["score"], model.predict(frame(folded["user"] - 1000, folded["item"])), atol=5e-3
    )


def test_a_fold_in_does_not_depend_on_the_other_histories(make, small):
    model = make(small.X).fit(small.X, small.y)
    y, user = np.asarray(small.y), small.X["user"].iloc[0]
    mine = (small.X["user"] == user).to_numpy()
    together = model.recommend_from(small.X, np.where(mine, y, 100 * y))
    alone = model.recommend_from(small.X.loc[mine, ["user", "item"]].to_numpy(), y[mine])
    pd.testing.assert_frame_equal(together[together["user"] == user].reset_index(drop=True), alone)


def test_histories_that_say_nothing_get_the_fallback(make, small):
    model = make(small.X).fit(small.X, small.y)
    fallback = model.recommend(-1)[["item", "score", "rank"]]
    for X, y, user in [([], None, None), ([("new", -7), ("new", -8)], [5, 1], "new")]:
        listed = model.recommend_from(X, y)
        assert listed["user"].tolist() == [user] * 10
        pd.testing.assert_frame_equal(listed[["item", "score", "rank"]], fallback)


def test_one_more_event_keeps_the_history(make, small):
    model = converged(make, small)
    user = small.X["user"].value_counts().index[3]
    mine = (small.X["user"] == user).to_numpy()
    item = model.recommend(user)["item"].iloc[5]
    before = pickle.loads(pickle.dumps(model))
    model.partial_fit([(user, item)], [5])

    history = frame(user, [*small.X["item"][mine], item])
    listed = model.recommend(user, n=80)
    assert set(listed["item"]) == set(model.item_ids_) - set(history["item"])
    folded = model.recommend_from(history, [*np.asarray(small.y)[mine], 5], n=80)
    assert_allclose(listed["score"], folded["score"], atol=1e-5)
    others = model.user_ids_ != user
    assert_array_equal(dense(model.user_factors_)[others], dense(before.user_factors_)[others])
    assert not np.array_equal(dense(model.user_factors_), dense(before.user_factors_))
    neighbors = model.similar_items(None, 4)
    assert_neighbors_are_brute_force(neighbors, model.item_factors_, model.item_ids_, "cosine")


@pytest.mark.filterwarnings("ignore:.*no row in item_features")
def test_new_ids_sort_in_among_the_old(make, small):
    X = small.X.assign(user=2 * small.X["user"], item=2 * small.X["item"])
    model = make(X).fit(X, small.y)
    untouched = X[~X["item"].isin(X["item"][:5])]
    before = model.predict(untouched)
    model.partial_fit(frame([7] * 6 + [-3], [*X["item"][:5], 9, 11]), [5, 4, 5, 1, 2, 5, 3])
    assert {7, -3} < set(model.user_ids_)
    assert (np.diff(model.user_ids_) > 0).all()
    assert (np.diff(model.item_ids_) > 0).all()
    assert_allclose(model.predict(untouched), before, atol=1e-6)
    assert set(model.item_ids_) - set(model.recommend(7, n=99)["item"]) == {*X["item"][:5], 9}
    assert np.isfinite(score_matrix(model)).all()
    assert model.recommend(-3)["score"].nunique() > 1


def test_contributions_sum_to_the_score(make, small):
    model = converged(make, small)
    user, item = model.user_ids_[4], model.item_ids_[7]
    for pair in [(user, item), (-1, item), (user, -1), (-1, -1)]:
        parts = model.explain(*pair)
        assert list(parts.columns) == ["kind", "source", "contribution"]
        assert parts["contribution"].sum() == pytest.approx(model.predict([pair])[0], abs=1e-9)
    parts = model.explain(user, item)
    # The remainder makes any split add up, so the test is that little is left for it.
    assert abs(parts.loc[parts["kind"] == "remainder", "contribution"].sum()) < 2e-3
    if "item" in set(parts["kind"]):
        own = small.X.loc[small.X["user"] == user, "item"]
        assert sorted(parts.loc[parts["kind"] == "item", "source"]) == sorted(own)
    else:
        assert set(parts["kind"]) == {"feature", "baseline"}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_warm_start_goes_on_from_the_previous_fit(make, small):
    model = make(small.X, max_iter=20, tol=0)
    if getattr(model, "solver", None) == "exact":
        model.set_params(solver="gd", max_iter=3)
    cold = model.fit(small.X, small.y).loss_curve_
    assert model.n_iter_ == len(cold) == model.max_iter
    assert_array_equal(model.fit(small.X, small.y).loss_curve_, cold)
    warm = model.set_params(warm_start=True).fit(small.X, small.y).loss_curve_
    assert warm[0] <= cold[-1] * (1 + 1e-5) < cold[0]


def test_progress_is_shown_only_when_asked(make, small, capsys):
    make(small.X).fit(small.X, small.y)
    assert capsys.readouterr() == ("", "")
    make(small.X, verbose=True).fit(small.X, small.y)
    assert "loss=" in capsys.readouterr().err


def test_an_unknown_user_gets_the_fallback_under_any_similarity(make, small):
    model = make(small.X).fit(small.X, small.y)
    lists = model.recommend([-1, 1], similarity="cosine")
    pd.testing.assert_frame_equal(lists[:10], model.recommend(-1))
    assert lists["item"][10:].tolist() == model.recommend(1, similarity="cosine")["item"].tolist()


def test_rows_are_not_solved_under_another_structure(make, small):
    model = make(small.X).fit(small.X, small.y)
    for name, value in {"k": 9, "normalization": None, "loss": "svd"}.items():
        if name in (fitted := model.get_params()):
            model.set_params(**{name: value})
            for call in (model.partial_fit, model.recommend_from):
                with pytest.raises(ValueError, match=f"{name} is {value!r}, but was"):
                    call(small.X[:3], small.y[:3])
            model.set_params(**{name: fitted[name]})
