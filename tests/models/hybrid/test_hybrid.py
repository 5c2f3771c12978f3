"""HybridRecommender as its users meet it."""

import numpy as np
import pandas as pd
import pytest
from recommenders import frame, score_matrix
from scipy import sparse
from sklearn.base import clone

from sklearn_recsys import WALS, HybridRecommender, MostPopular, load, save
from sklearn_recsys._models.hybrid.score.terms import ItemBias
from sklearn_recsys._models.hybrid.signals import Popularity
from sklearn_recsys.datasets import make_interactions
from sklearn_recsys.metrics import ranking_report
from sklearn_recsys.model_selection import LeaveLastOut

SIGNALS = ["popularity", "taste", "together", "order", "trend", "repeats", "content"]


def hybrid(**params):
    return HybridRecommender(**{"k": 8, "random_state": 0} | params)


@pytest.fixture(scope="module")
def data():
    return make_interactions(200, 120, 4000, n_tastes=4, order=0.8, repeats=0.2)


@pytest.fixture(scope="module", params=["dense", "sparse"])
def model(request, data):
    """With every signal."""
    genres = data.items[data.genres]
    features = genres if request.param == "dense" else sparse.csr_array(genres.to_numpy())
    return hybrid(item_features=features, item_ids=genres.index).fit(data.X, data.y)


def test_lists_are_a_brute_force_ranking_of_predict(model):
    scores = score_matrix(model)
    best = np.argsort(-scores, kind="stable")[:, :10]
    lists = model.recommend(exclude_seen=False)
    assert lists["item"].tolist() == model.item_ids_[best].ravel().tolist()
    np.testing.assert_allclose(lists["score"], np.take_along_axis(scores, best, 1).ravel(), 1e-12)


def test_transform_and_explain_split_the_score(model, data):
    assert list(model.get_feature_names_out()) == list(model.weights_.index) == SIGNALS
    own = data.X.query("user == 5")["item"]
    pairs = [(5, own.iloc[0]), (5, model.recommend(5)["item"][0]), (-1, 3), (5, -1)]
    columns = model.transform(pairs)
    np.testing.assert_allclose(columns.sum(axis=1), model.predict(pairs), atol=1e-12)
    for pair, row in zip(pairs, columns, strict=True):
        parts = model.explain(*pair)
        by_signal = parts.groupby("signal")["contribution"].sum()[SIGNALS]
        np.testing.assert_allclose(by_signal, row, atol=1e-12)
        assert set(parts["source"].dropna()) <= set(own)
        # The user's items account for the whole of these signals.
        left = parts.query("kind == 'baseline' and signal in ['together', 'repeats', 'content']")
        np.testing.assert_allclose(left["contribution"], 0, atol=1e-4)


def test_recommend_from_a_training_history_is_recommend(model, data):
    rows = data.X["user"].isin([5, 6]).to_numpy()
    found = model.recommend_from(data.X[rows][::-1], data.y[rows][::-1])
    pd.testing.assert_frame_equal(found, model.recommend([5, 6]))


def test_a_visit_is_read_in_time_order_and_bare_pairs_as_a_basket(model):
    visit = frame(0, [3, 40, 77]).assign(time=[1, 2, 3])
    forward, backward = (model.recommend_from(visit.assign(time=t)) for t in ([1, 2, 3], [3, 2, 1]))
    assert forward["item"].tolist() != backward["item"].tolist()
    basket = model.recommend_from(visit[["user", "item"]])
    pd.testing.assert_frame_equal(basket, model.recommend_from(visit.assign(time=1)))
    with pytest.raises(ValueError, match="times in column 'time', which X lacks"):
        model.recommend_from(visit.rename(columns={"time": "when"}))


def test_a_dislike_counts_as_seen_and_as_nothing_else(data):
    fitted, extra = (
        hybrid().fit(data.X),
        frame([5, 6], data.X["item"][:2]).assign(time=data.X["time"].max()),
    )
    extra = extra[
        ~extra.set_index(["user", "item"]).index.isin(data.X.set_index(["user", "item"]).index)
    ]
    X, y = pd.concat([data.X, extra]), np.r_[np.ones(len(data.X)), np.full(len(extra), -3)]
    with_dislikes = hybrid().fit(X, y)
    np.testing.assert_array_equal(score_matrix(with_dislikes), score_matrix(fitted))
    assert len(extra)
    assert with_dislikes.recommend(n=200).merge(extra[["user", "item"]]).empty
    alone = fitted.recommend_from([(0, 3)], [-1])
    pd.testing.assert_frame_equal(alone, fitted.recommend(0, exclude=[3]))


def test_one_seed_gives_one_model_and_a_saved_one_answers_alike(model, data, path):
    order = np.random.default_rng(0).permutation(len(data.X))
    other = clone(model).set_params(n_jobs=1).fit(data.X.iloc[order], data.y[order])
    save(other, path)
    np.testing.assert_array_equal(score_matrix(load(path)), score_matrix(model))


def test_order_and_repeats_are_learned():
    for options, seen in [({"order": 0.9}, False), ({"repeats": 0.5}, True)]:
        X = make_interactions(300, 150, 6000, n_tastes=4, **options).X
        train, test = (X.iloc[rows] for rows in next(LeaveLastOut().split(X)))
        ours, *others = (
            ranking_report(model.fit(train), test, exclude_seen=not seen)["ndcg"]
            for model in (hybrid(), WALS(k=8, random_state=0), MostPopular())
        )
        assert ours > 1.25 * max(others)


def test_a_new_item_is_ranked_by_its_features(data):
    genres = data.items[data.genres]
    new = pd.DataFrame(np.eye(len(data.genres)), 1000 + np.arange(len(data.genres)), data.genres)
    fitted = hybrid(item_features=pd.concat([genres, new]).rename_axis("item")).fit(data.X)
    chosen = fitted.recommend(n=1, items=new.index)["item"] - 1000
    assert np.mean(np.array(data.genres)[chosen] == data.users["favorite_genre"]) > 0.8


def test_the_data_decides_the_signals(small):
    def used(X, **params):
        return hybrid(**params).fit(X).weights_.index.tolist()

    X = small.X[-600:]
    assert used(X) == SIGNALS[:5]
    assert used(X.assign(time=X.groupby("user").cumcount())) == SIGNALS[:4]
    assert used(X.assign(time=7)) == used(X, time_col=None) == SIGNALS[:3]
    assert used(pd.concat([X, X[:50]])[["user", "item"]]) == [*SIGNALS[:3], "repeats"]
    assert used(X, signals=["trend", "taste"]) == ["taste", "trend"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"signals": "taste"}, "signals must be 'auto' or a list"),
        ({"signals": []}, "signals must be 'auto' or a list"),
        ({"signals": ["tase"]}, r"got \['tase'\]"),
        ({"signals": ["order"], "time_col": None}, "'order', which needs a time column"),
        ({"signals": ["repeats"]}, "same item more than once"),
        ({"signals": ["content"]}, "needs item_features"),
        ({"holdout": 0.2}, "holdout must be 'auto' or a splitter"),
        ({"time_col": "when"}, "time_col='when' does not pick one column"),
    ],
)
def test_bad_parameters_are_named(small, params, message):
    with pytest.raises(ValueError, match=message):
        hybrid(**params).fit(small.X)


@pytest.mark.parametrize(
    "X",
    [
        frame(np.arange(10) // 3, np.arange(10) % 4).assign(time=range(10)),
        frame(np.arange(200) // 20, 7).assign(time=range(200)),
        frame(range(100), range(100)).assign(time=range(100)),
        frame(0, range(600)).assign(time=0),
        frame(0, range(600)).assign(time=np.arange(600) // 599),
    ],
    ids=["ten rows", "one item", "one row each", "one basket", "an import"],
)
def test_degenerate_logs_give_finite_lists(X):
    lists = hybrid().fit(X).recommend([0, -1], exclude_seen=False)
    assert np.isfinite(lists["score"]).all()
    assert len(lists) == 2 * min(10, X["item"].nunique())


def test_the_progress_bar_is_shown_only_if_asked(small, capsys):
    hybrid().fit(small.X[:200])
    assert capsys.readouterr() == ("", "")
    hybrid(verbose=True).fit(small.X[:200])
    assert "100%" in capsys.readouterr().err


def test_a_term_is_added_in_its_signal_alone_and_earlier_files_still_open(data, path, monkeypatch):
    before = hybrid().fit(data.X)
    save(before, path)
    lists, terms = before.recommend(), Popularity.terms

    def with_a_new_term(signal):
        return terms(signal) | {"late": ItemBias(lambda: signal.sums["late"], prior=0.1)}

    monkeypatch.setattr(Popularity, "summands", lambda history, params: {"late": history.last})
    monkeypatch.setattr(Popularity, "terms", with_a_new_term)
    pd.testing.assert_frame_equal(load(path).recommend(), lists)
    assert len(load(path).partial_fit(data.X[-5:]).recommend()) == len(lists)
    after = hybrid().fit(data.X)
    assert after._mixture.weights["popularity.late"][0] != 0
    save(after, path)
    pd.testing.assert_frame_equal(load(path).recommend(), after.recommend())
