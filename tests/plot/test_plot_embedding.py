"""The map of the items."""

import itertools

import numpy as np
import pandas as pd
import pytest
from drawings import strings
from matplotlib.text import Text
from scipy import sparse
from sklearn.decomposition import PCA

from sklearn_recsys import WALS, ContentBasedRegressor
from sklearn_recsys.plot import (
    plot_embedding,
)


def test_map_is_the_pca_of_unit_vectors(wals):
    titles = pd.Series({i: f"film {i}" for i in wals.item_ids_[::-1]}).rename_axis("item")
    ax = plot_embedding(wals, labels=titles, items=wals.item_ids_)
    vectors = wals.item_factors_.astype(float)
    pca = PCA(2)
    expected = pca.fit_transform(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    drawn = np.array([text.xy for text in ax.texts])
    np.testing.assert_allclose(drawn * np.sign(drawn[0] * expected[0]), expected, atol=1e-6)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), drawn)
    assert strings(ax.texts) == [f"film {i}" for i in wals.item_ids_]
    assert f"{pca.explained_variance_ratio_[1]:.0%}" in ax.get_ylabel()


def test_labels_stay_apart_at_any_size(wals):
    ax = plot_embedding(wals, labels={i: f"A film with the number {i}" for i in wals.item_ids_})
    for size, least in [((4, 3), 5), ((9, 6.5), len(ax.texts))]:
        ax.figure.set_size_inches(size)
        ax.figure.canvas.draw()
        boxes = [Text.get_window_extent(text) for text in ax.texts if text.get_visible()]
        assert len(boxes) >= least >= 5
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_large_sparse_catalogue_is_cut_to_the_most_popular():
    features = sparse.eye_array(50_000, format="csr")
    model = ContentBasedRegressor(item_features=features, item_ids=np.arange(50_000))
    model.fit([("a", 40_000), ("b", 40_000), ("b", 30_000)], [1, 2, 3])
    ax = plot_embedding(model)
    assert len(ax.collections[0].get_offsets()) == 1000
    assert ax.texts[0].get_text() == "40000"
    assert strings(plot_embedding(model, items=49_999).texts) == ["49999"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": pd.Series(["a", "b"])}, "row positions"),
        ({"labels": {3: "a"}}, "Cast the ids"),
        ({"labels": {"ham": "a"}}, "none of the model's items"),
        ({"labels": pd.Series(["a", "b"], ["tea", "tea"])}, "several titles"),
        ({"items": ["tea", "ham"]}, "'ham' is unknown"),
    ],
)
def test_labels_that_would_mislead_are_refused(options, message):
    model = WALS(k=3, reg_lambda=0.1).fit([("a", "tea"), ("b", "jam")])
    with pytest.raises(ValueError, match=message):
        plot_embedding(model, **options)
