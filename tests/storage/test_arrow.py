"""Features in Arrow form fit as a pandas frame does, and come back from a file unchanged."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_recsys import WALS, load, save

X = [("u", "a"), ("u", "b"), ("v", "b"), ("w", "c")]
TABLE = pa.table(
    {
        "id": ["a", "b", "c"],
        "size": [1.0, 2.0, 4.0],
        "tags": [["x", "y"], None, []],
        "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "grade": pa.DictionaryArray.from_arrays([2, None, 0], ["low", "mid", "top"], ordered=True),
        "price": [Decimal("1.50"), None, Decimal("2.25")],
        "maker": [{"since": date(1990, 1, 2)}, {"since": None}, None],
        "added": pa.array([1, 2, 10**18 + 1], pa.timestamp("ns", "Europe/Paris")),
    }
)


def fit(**params):
    return WALS(k=2, random_state=0, **params).fit(X)


@pytest.mark.parametrize(("kind", "ids"), [("item", "abcd"), ("user", "uvwx")])
def test_a_table_gives_the_model_of_a_frame(kind, ids):
    frame = pd.DataFrame({"id": list(ids), "size": [1.0, 2.0, 4.0, 3.0]})
    lists = []
    for convert in (pd.DataFrame, pa.table, pa.RecordBatch.from_pandas):
        model = fit(**{f"{kind}_features": convert(frame[:3]), f"{kind}_ids": "id"})
        model.partial_fit(X, **{f"{kind}_features": convert(frame[3:].reset_index(drop=True))})
        lists.append(model.recommend())
    assert ids[-1] in lists[0][kind].tolist()
    assert lists[0].equals(lists[1])
    assert lists[0].equals(lists[2])


@pytest.mark.parametrize("wrap", [pa.array, lambda values: pa.chunked_array([values])])
def test_columns_serve_as_texts_and_ids(wrap, path):
    def lists(wrap):
        texts, ids = wrap(["hot tea", "hot jam", "egg"]), wrap(["a", "b", "c"])
        save(fit(item_features=texts, item_ids=ids, item_transformer=CountVectorizer()), path)
        return load(path).recommend(wrap(["w", "v"]))

    assert lists(wrap).equals(lists(list))


@pytest.mark.parametrize(
    "features",
    [TABLE, TABLE.to_batches()[0], TABLE.to_pandas(types_mapper=pd.ArrowDtype)],
    ids=["table", "batch", "pandas"],
)
def test_every_kind_of_column_is_saved(features, path):
    size = make_column_transformer(("passthrough", ["size"]))
    model = fit(item_features=features, item_ids="id", item_transformer=size)
    save(model, path)
    loaded = load(path)
    assert type(loaded.item_features) is type(features)
    assert pa.table(loaded.item_features).equals(TABLE)
    np.testing.assert_array_equal(loaded.fit(X).predict(X), model.predict(X))
