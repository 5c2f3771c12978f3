"""The hybrid's `similar_items` and `explain_lists`."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from recommenders import frame
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

from sklearn_recsys import HybridRecommender
from sklearn_recsys._lists import top_n
from sklearn_recsys._models.hybrid.score import scorer
from sklearn_recsys.datasets import make_interactions

pytestmark = pytest.mark.filterwarnings("error")
N_ITEMS, NEW, BLANK, STRANGER = 80, 81, 82, 10_000


def hybrid(**params):
    return HybridRecommender(k=8, random_state=0, **params)


@pytest.fixture(scope="module")
def data():
    return make_interactions(200, N_ITEMS, 3000, n_tastes=4, order=0.8, repeats=0.2)


@pytest.fixture(scope="module")
def features():
    """Item 1 has only rows, NEW only features, and BLANK neither."""
    features = np.random.default_rng(0).normal(size=(BLANK, 70)).clip(0)
    features[[0, -1]] = 0
    return features


@pytest.fixture(scope="module", params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def model(request, data, features):
    given = request.param(features)
    return hybrid(item_features=given, item_ids=range(1, BLANK + 1)).fit(data.X, data.y)


@pytest.mark.parametrize("block", [top_n.BLOCK, 200], ids=["whole rows", "by columns"])
def test_alike_is_the_mean_cosine(model, features, block, monkeypatch):
    monkeypatch.setattr(top_n, "BLOCK", block)
    expected = cosine_similarity(model._mixture.signals["taste"].vectors)
    expected += cosine_similarity(features)
    expected[1:N_ITEMS] /= 2
    # Where the listed item has no taste or no features, that cosine is half of the other.
    has_both = model._mixture.signals["taste"].vectors.any(axis=1) & features.any(axis=1)
    expected[1:N_ITEMS, ~has_both] *= 1.5
    np.fill_diagonal(expected, -np.inf)
    found = model.similar_items(None, 5)
    assert found["item"].unique().tolist() == list(range(1, BLANK))
    best = -np.sort(-expected[:NEW])[:, :5]
    np.testing.assert_allclose(found["score"], best.ravel(), atol=1e-5)
    at = found["item"] - 1, found["neighbor"] - 1
    np.testing.assert_allclose(found["score"], expected[at], atol=1e-5)
    assert model.similar_items([]).empty


def test_alike_items_share_a_genre(data):
    found = hybrid().fit(data.X).similar_items(None, 3)
    genres = data.items["genres"].str.partition("|")[0]
    assert np.mean(genres[found["item"]].to_numpy() == genres[found["neighbor"]].to_numpy()) > 0.5


def assert_next_is_a_visit(model, **columns):
    ids = model.item_ids_
    expected = model.recommend_from(frame(ids + STRANGER, ids).assign(**columns), n=4)
    expected = expected.assign(user=expected["user"] - STRANGER)
    expected = expected.rename(columns={"user": "item", "item": "neighbor"})
    assert_frame_equal(model.similar_items(None, 4, relation="next"), expected)


def test_next_is_the_list_of_a_visitor_with_that_item(model):
    assert_next_is_a_visit(model)


def test_next_takes_the_item_as_a_target_event():
    X = make_interactions(200, N_ITEMS, 3000, events=True).X
    model = hybrid(event_col="event", target="purchase", time_col=None).fit(X)
    assert_next_is_a_visit(model, event="purchase")


def test_similar_items_names_what_is_wrong(data):
    model = hybrid(signals=["together"]).fit(data.X)
    with pytest.raises(ValueError, match="needs a signal with vectors"):
        model.similar_items(1)
    with pytest.raises(ValueError, match=r"relation.*'also'"):
        model.similar_items(1, relation="also")
    with pytest.raises(ValueError, match=str(STRANGER)):
        model.similar_items(STRANGER, relation="next")


def test_because_is_the_item_that_adds_most_over_all_signals(model, monkeypatch):
    monkeypatch.setattr(scorer, "BLOCK_USERS", 3)
    lists = model.recommend([*range(1, 9), 1], 100, exclude_seen=False).sample(80, random_state=0)
    found = model.explain_lists(lists)
    for user, item, because in found[["user", "item", "because"]].to_numpy().tolist():
        sums = model.explain(user, item).groupby("source")["contribution"].sum()
        assert (sums.max() > 0) == pd.notna(because)
        assert pd.isna(because) or because == sums.idxmax()
    assert found["because"].notna().mean() > 0.8


def test_signal_is_the_one_that_lifts_an_item_most_above_the_best_new_ones(model):
    users = range(1, 30)
    found = model.explain_lists(model.recommend(users, 30, exclude_seen=False))
    rivals = model.recommend(users, scorer.N_RIVALS)
    usual = pd.DataFrame(model.transform(rivals[["user", "item"]].assign(time=0)))
    usual = usual.groupby(rivals["user"]).mean().loc[found["user"]].to_numpy()
    lifts = model.transform(found[["user", "item"]].assign(time=0)) - usual
    assert found["signal"].tolist() == model.get_feature_names_out()[lifts.argmax(axis=1)].tolist()
    assert found["signal"].nunique() >= 4


def test_a_strangers_list_has_the_signal_of_the_fallback(model):
    found = model.explain_lists(frame([STRANGER, 1], [1, STRANGER]))
    assert found["because"].isna().all()
    assert found["signal"].fillna("").tolist() == ["trend", ""]
