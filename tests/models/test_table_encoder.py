"""Features that are not all numbers, with no transformer given."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer

from sklearn_recsys import WALS, BayesianMF, ContentBasedRegressor, HybridRecommender, load, save
from sklearn_recsys._base.table_encoder import TableEncoder, encoder_for
from sklearn_recsys._data.features import dense

TEXTS = ["Green tea from the hills", "Black tea in a tin", "Plum jam in a tin", "Apricot jam jam"]
COLUMNS = {
    "sku": [1, 2, 3, 4],
    "price": [1.5, 2.5, None, 1200],
    "aisle_id": [10, 10, 20, None],
    "tags": [["hot", "Bio"], ["hot"], ["bio"], []],
    "about": TEXTS,
    "added": [pd.Timestamp(2024, 1, day).to_pydatetime() for day in (3, 1, 2, 2)],
    "embedding": [[0.5, 1.0], [1.5, 0.0], None, [1.0, 2.0]],
    "url": ["a.html", "b.html", "c.html", "d.html"],
}
CATALOGUE = pd.DataFrame(COLUMNS)
X = pd.DataFrame({"user": np.arange(24) // 2, "item": np.arange(24) % 4 + 1})
Y = np.arange(24) % 5 + 1.0


@pytest.mark.parametrize("frame", [pd.DataFrame, lambda c: pl.DataFrame(c, strict=False)])
def test_each_kind_of_column(frame):
    model = ContentBasedRegressor(item_features=frame(COLUMNS), item_ids="sku").fit(X, Y)
    found = pd.DataFrame(dense(model._feature_rows("item")))
    found.columns = model.item_transformer_.get_feature_names_out()
    words = found.filter(like="about__")
    assert list(words) == ["about__jam", "about__tea", "about__tin"]
    assert found.drop(columns=list(words)).round(6).to_dict("list") == {
        "price": [0, 0.5, 0.5, 1],
        "aisle_id__10": [1, 1, 0, 0],
        "tags__bio": [1, 0, 1, 0],
        "tags__hot": [1, 1, 0, 0],
        "added": [1, 0, 0.5, 0.5],
        "embedding__0": [0.5, 1.5, 1, 1],
        "embedding__1": [1, 0, 1, 2],
    }


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pl.Series])
def test_texts_alone_are_scikit_learns_tfidf(make):
    encoder, new = encoder_for("item", make(TEXTS), None), ["tin tin of tea", "unheard words"]
    oracle = TfidfVectorizer(stop_words="english", sublinear_tf=True, min_df=2)
    assert_allclose(dense(encoder.fit_transform(make(TEXTS))), dense(oracle.fit_transform(TEXTS)))
    assert_allclose(dense(encoder.transform(new)), dense(oracle.transform(new)))


def test_numbers_with_gaps_are_scikit_learns_quantiles():
    rng = np.random.default_rng(0)
    old, new = np.round(rng.lognormal(size=(2, 300, 3)), 1)
    old[rng.random(old.shape) < 0.1] = np.nan
    encoder = encoder_for("item", old, None).fit(old)
    oracle = make_pipeline(SimpleImputer(strategy="median"), QuantileTransformer(n_quantiles=100))
    assert_allclose(encoder.transform(new), oracle.fit(old).transform(new), atol=0.011)


def test_a_table_of_numbers_is_used_as_it_is():
    table = pd.DataFrame({"name": list("abc"), "size": [1, 2, 30], "is_new": [True, False, True]})
    assert encoder_for("item", table, "name") is None
    assert encoder_for("item", [[1, 2.5], [3, 4]], None) is None


def test_later_numbers_keep_the_unit_and_the_decimal_mark_of_the_fit():
    encoder = TableEncoder().fit(pd.Series(["0,5 kg", "2 kg", "1.200 kg"], name="weight"))
    assert encoder.transform(["1.200 kg"]).tolist() == [[1]]
    with pytest.raises(ValueError, match="unit 'g', and had 'kg'"):
        encoder.transform(["500 g"])


@pytest.mark.parametrize(
    "model",
    [WALS(k=2), BayesianMF(k=2), ContentBasedRegressor(), HybridRecommender(signals=["content"])],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore:.*fixed weights")
def test_a_saved_model_takes_new_items(model):
    file = io.BytesIO()
    save(model.set_params(item_features=CATALOGUE, item_ids="sku").fit(X, Y), file)
    loaded = load(io.BytesIO(file.getvalue()))
    new = CATALOGUE[:2].assign(sku=[5, 6], tags=[["hot", "unheard"], None], price=[None, 3])

    before = loaded.recommend()
    for other in (new.drop(columns="tags"), new.assign(colour="red")):
        with pytest.raises(ValueError, match="Pass the same columns"):
            loaded.partial_fit(X[:0], Y[:0], item_features=other)
    assert_frame_equal(loaded.recommend(), before)

    after = loaded.partial_fit(X[:0], Y[:0], item_features=new.iloc[:, ::-1]).recommend()
    assert_frame_equal(after, model.partial_fit(X[:0], Y[:0], item_features=new).recommend())
    assert {5, 6} <= set(after["item"])


def test_users_features_too():
    people = pd.DataFrame({"user": range(12), "club": pd.Categorical([7, 8, 9] * 4)})
    model = WALS(k=2, user_features=people, user_ids="user").fit(X)
    assert list(model.user_transformer_.get_feature_names_out()) == [f"club__{n}" for n in "789"]
