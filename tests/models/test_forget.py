"""What every recommender's `forget` does."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from fixtures.saved_models import FIXTURES
from model_files import reloaded
from pandas.testing import assert_frame_equal
from recommenders import ALL, WITH_VECTORS
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder

from sklearn_recsys import (
    WALS,
    BayesianMF,
    ContentBasedRegressor,
    HybridRecommender,
    ItemKNN,
    MostPopular,
    load,
    save,
)
from sklearn_recsys._models import knn
from sklearn_recsys._solvers import cooccurrence
from sklearn_recsys.datasets import make_interactions

pytestmark = pytest.mark.filterwarnings("ignore:.*no row in .*_features")

DATA = make_interactions(120, 80, 2400, n_tastes=4, order=0.5, repeats=0.2, random_state=0)
LOG = DATA.X.assign(
    user=DATA.X["user"].map("user-{:03}".format), item=DATA.X["item"].map("item-{:03}".format)
)
LOG = LOG.assign(y=DATA.y).sort_values("time", ignore_index=True)
# A user and an item of the last rows, which updates bring.
USERS, ITEMS = [LOG["user"].iloc[-1], "user-007"], [LOG["item"].iloc[-2], "item-011"]
MODELS = ALL | {"Trending": lambda X: MostPopular(half_life="30D")}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=list(MODELS))


def fit(model, log=LOG):
    return model.fit(log.drop(columns="y"), log["y"])


def add(model, log):
    return model.partial_fit(log.drop(columns="y"), log["y"])


def updated(model):
    return add(add(fit(model, LOG[:-30]), LOG[-30:-3]), LOG[-3:])


def without(users=(), items=(), log=LOG):
    return log[~log["user"].isin(users) & ~log["item"].isin(items)]


def traces(model, words):
    """Those of the words that are in the model's file or in its pickle."""
    save(model, file := BytesIO())
    content = file.getvalue() + pickle.dumps(model)
    return [w for w in words if any(w.encode(code) in content for code in ("utf-8", "utf-32-le"))]


@every_model
@pytest.mark.parametrize("start", [fit, updated])
def test_nothing_of_the_forgotten_is_left(make, start, path):
    model = start(make(LOG))
    original, lists = copy.copy(model), model.recommend()
    assert traces(model, USERS + ITEMS) == USERS + ITEMS
    assert model.forget(USERS, ITEMS) is model
    assert traces(model, USERS + ITEMS) == []

    [segment] = model._training.store.segments
    assert segment.block.totals.sum() == without(USERS, ITEMS)["y"].sum()
    everything = model.recommend(n=80, exclude_seen=False)
    assert set(everything["item"]) == set(LOG["item"]) - set(ITEMS)
    assert set(everything["user"]) == set(LOG["user"]) - set(USERS)
    theirs, strangers = (model.recommend(user).drop(columns="user") for user in (USERS[0], "?"))
    assert_frame_equal(theirs, strangers)
    assert_frame_equal(reloaded(model, path).recommend(), model.recommend())
    assert_frame_equal(original.recommend(), lists)


@every_model
def test_the_forgotten_come_back_as_new(make, path):
    model, row = updated(make(LOG)).forget(USERS, ITEMS), LOG[-1:].assign(item="item-005")
    again, twin = (add(reloaded(model, path), row.assign(user=user)) for user in (USERS[0], "new"))
    assert_frame_equal(
        again.recommend(USERS[0]).assign(user="new"), twin.recommend("new"), atol=1e-4
    )
    add(model, row.assign(item=ITEMS[0]))
    assert model.recommend("user-002", items=ITEMS)["item"].tolist() == ITEMS[:1]


@pytest.mark.parametrize("make", WITH_VECTORS.values(), ids=list(WITH_VECTORS))
def test_others_keep_their_scores_and_a_warm_start_goes_on(make):
    model, rest = updated(make(LOG, warm_start=True)), without(USERS, ITEMS)
    pairs = rest[["user", "item"]]
    scores = model.predict(pairs)
    np.testing.assert_allclose(model.forget(USERS, ITEMS).predict(pairs), scores, rtol=1e-6)
    assert traces(fit(model, rest), USERS + ITEMS) == []


@pytest.mark.parametrize("params", [{}, {"half_life": "30D"}, {"half_life": "1h"}])
@pytest.mark.parametrize("per_user", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_most_popular_equals_a_fit_without_the_rows(params, per_user, seed):
    rng = np.random.default_rng(seed)
    users, items = (rng.choice(LOG[kind].unique(), 20).tolist() for kind in ("user", "item"))
    # Those who have nothing else go too, and the log may end earlier.
    lone = LOG[:2].assign(user=[users[0], "lone"], item=["rare", items[0]])
    users += USERS[:seed]
    model = add(updated(MostPopular(per_user=per_user, **params)), lone).forget(users, items)
    fresh = fit(clone(model), without(users, items))
    assert_frame_equal(model.recommend(n=80), fresh.recommend(n=80), rtol=1e-8, atol=0)
    assert_frame_equal(model.recommend_users(None), fresh.recommend_users(None))


@pytest.mark.parametrize("recounts", [False, True])
def test_item_knn_loses_their_counts(recounts, monkeypatch):
    if not recounts:
        monkeypatch.setattr(cooccurrence, "SMALL_LOG", 0)
        monkeypatch.setattr(knn, "MAX_CHANGED_SHARE", 1)
    model = fit(ItemKNN()).forget(USERS, ITEMS)
    ours, fresh = model.similarities_, fit(ItemKNN(), without(USERS, ITEMS)).similarities_
    assert (model._n_changes == 0) == recounts
    assert ours.nnz == fresh.nnz
    np.testing.assert_allclose(ours.toarray(), fresh.toarray(), rtol=1e-4)


@pytest.mark.parametrize("name", ["WALS", "CollaborativeFilter", "ItemKNN", "Hybrid"])
def test_a_model_without_histories_forgets(name, path):
    model = fit(MODELS[name](LOG))
    model._training = replace(model._training, history=None)
    assert traces(model.forget(USERS, ITEMS), USERS + ITEMS) == []
    lists = reloaded(model, path).recommend_from([("new", "item-005")], [5], n=80)
    assert set(lists["item"]) == set(LOG["item"]) - {*ITEMS, "item-005"}


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*/*-updated.model")), ids=lambda f: f.stem)
def test_a_model_from_an_earlier_version_forgets(file, path):
    model = load(file)
    users, items = model.user_ids_, model.item_ids_
    lists = reloaded(model.forget(users[:1], items[:1]), path).recommend(n=99, exclude_seen=False)
    assert set(lists["user"]) == set(users[1:])
    assert items[0] not in set(lists["item"])


@every_model
def test_a_failure_changes_nothing(make, monkeypatch):
    with pytest.raises(NotFittedError):
        make(LOG).forget(USERS)
    model = fit(make(LOG))
    state = dict(vars(model))
    with pytest.raises(ValueError, match=r"item ids are strings.*given 7 in items"):
        model.forget(USERS, [7])
    for everyone in [{"users": LOG["user"]}, {"items": LOG["item"]}]:
        with pytest.raises(ValueError, match="without a row"):
            model.forget(**everyone)

    def interrupted(self, erasure):
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model), "_forget", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.forget(USERS, ITEMS)
    model.forget().forget([], []).forget("unknown")
    assert all(value is state[name] for name, value in vars(model).items())


def test_erasures_and_updates_take_turns():
    model, gone = fit(MostPopular()), LOG["user"].unique()[:20]

    def work(user):
        add(model.forget(user), LOG[:1].assign(user=f"new {user}"))
        return len(model.recommend("?"))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, gone)) == {10}
    assert set(model.user_ids_) == set(without(gone)["user"]) | {f"new {user}" for user in gone}


# Features. Only the two who are forgotten have the words and the number in SECRETS.

SECRETS = ["zanzibar", "falconry", "98765.43"]


def people():
    table = pd.DataFrame({"user": sorted(set(LOG["user"]))})
    number, goes = np.arange(len(table)), table["user"].isin(USERS)
    return table.assign(
        town=np.where(goes, "zanzibar", np.array(["leeds", "york"])[number % 2]),
        about=[
            f"likes {'falconry' if g else 'chess'} and long walks on day {n}"
            for n, g in zip(number, goes, strict=True)
        ],
        income=np.where(goes, 98765.43, number),
    )


def by_column():
    words = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), TruncatedSVD(2, random_state=0))
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["town"]),
        (make_union(words, TfidfVectorizer()), "about"),
        (KNNImputer(), ["income"]),
    )


FORMS = {
    "column": lambda t: (t, "user", None),
    "index": lambda t: (t.set_index("user"), None, None),
    "categories": lambda t: (t.astype({"user": "category", "town": "category"}), "user", None),
    "categorical index": lambda t: (t.astype({"user": "category"}).set_index("user"), "user", None),
    "ids apart": lambda t: (t.drop(columns="user"), t["user"].astype("category"), None),
    "indexed ids": lambda t: (t[["town"]], t.set_index(["user", "town"], drop=False)["user"], None),
    "texts": lambda t: (t["about"].tolist(), tuple(t["user"]), TfidfVectorizer()),
    "series": lambda t: (t.set_index("user")["about"], None, None),
    "array": lambda t: (t[["income"]].to_numpy(), t["user"].to_numpy(str), None),
    "sparse": lambda t: (sparse.coo_array(t[["income"]]), pd.Index(t["user"]), None),
    "polars": lambda t: (pl.from_pandas(t).cast({"user": pl.Enum(t["user"])}), "user", None),
    "polars apart": lambda t: (pl.Series(t["about"]), pl.Series(t["user"]), None),
    "arrow": lambda t: (pa.table(t.astype({"town": "category"})), "user", None),
    "transformer": lambda t: (t, "user", by_column()),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))
def test_their_features_go_in_every_form(form):
    table, ids, transformer = form(people())
    given = pickle.dumps((table, ids))
    model = WALS(k=3, max_iter=2, user_features=table, user_ids=ids, user_transformer=transformer)
    original = copy.copy(fit(model))
    model.forget(USERS[0]).forget(USERS[1])
    assert traces(model, USERS + SECRETS) == []
    assert np.float64(98765.43).tobytes() not in pickle.dumps(model)
    assert pickle.dumps((table, ids)) == given
    assert traces(original, USERS) == USERS

    new_table, new_ids, _ = form(people()[:1].assign(user="new"))
    for each in (model, original):
        each.partial_fit([], user_features=new_table, user_ids=new_ids)
    np.testing.assert_allclose(*(m._feature_rows("user", [0]).sum() for m in (model, original)))
    assert fit(clone(model), without(USERS)).user_ids_.tolist() == model.user_ids_[1:].tolist()


@pytest.mark.parametrize("cls", [BayesianMF, ContentBasedRegressor, HybridRecommender])
def test_an_items_features_go_but_not_an_item_that_has_some(cls, path):
    items = sorted(set(LOG["item"]))
    kinds = ["zanzibar" if item in ITEMS else "abc"[n % 3] for n, item in enumerate(items)]
    model = fit(cls(item_features=pd.Series([*kinds, "a"], [*items, "rare"])))
    add(model, LOG[:1].assign(user=USERS[0], item="rare")).forget(USERS, ITEMS)
    assert traces(model, [*ITEMS, "zanzibar"]) == []
    assert "rare" in reloaded(model, path).recommend("user-002", n=80)["item"].tolist()
