"""What all plots share: given axes, users' text and errors."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from drawings import Known, rendered, searched
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from sklearn_recsys import WALS, FuzzySKWIC, MostPopular
from sklearn_recsys.plot import (
    plot_embedding,
    plot_interactions,
    plot_keywords,
    plot_loss,
    plot_search,
)

# As given, and as it must appear in the picture.
TEXTS = {
    r"$\frac{$ 5": r"$\frac{$ 5",
    "$1 or $2": "$1 or $2",
    r"a\$b\\": r"a\$b\\",
    "_first <&>": "_first <&>",
    "a\x00\x1b\n\uffff": r"a\x00\x1b\n\uffff",
}


def test_given_axes_are_used(small, wals):
    figure, grid = plt.subplots(2, 2)
    assert (plot_interactions(small.X, small.y, ax=grid) == grid).all()
    assert plot_interactions(small.X, ax=grid[0, 0])[0, 1].figure is figure
    assert plot_embedding(wals, ax=grid[0, 1]) is grid[0, 1]
    assert plot_search(searched({"a": [1, 2]}), ax=grid[1, 1]) is grid[1, 1]
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match=r"must hold 2 .* got 4"):
        plot_interactions(small.X, ax=grid)


def test_text_stays_text(wals):
    given = [*TEXTS, "long" * 10_000]
    loss = None
    for label in given:
        loss = plot_loss(wals, label=label, ax=loss)
    loss.legend()
    ids = wals.item_ids_[: len(given)]
    for ax in [
        loss,
        plot_embedding(wals, labels=dict(zip(ids, given, strict=True)), items=ids),
        plot_search(searched({"a": given, "b": given})),
        plot_keywords(FuzzySKWIC(1, random_state=0).fit(np.eye(6) + 1), given)[0],
    ]:
        drawn = rendered(ax)
        assert set(TEXTS.values()) <= set(drawn)
        assert any(text.startswith("long") and text.endswith("…") for text in drawn)


def test_the_wrong_model_is_named(small):
    popular = MostPopular().fit(small.X)
    with pytest.raises(TypeError, match="MostPopular minimises no loss"):
        plot_loss(popular)
    with pytest.raises(ValueError, match="no item vectors"):
        plot_embedding(popular)
    with pytest.raises(TypeError, match="got MostPopular"):
        plot_search(popular)
    with pytest.raises(TypeError, match="got MostPopular"):
        plot_keywords(popular, [])
    with pytest.raises(NotFittedError):
        plot_search(GridSearchCV(Known(), {}))
    encoded = make_pipeline(OrdinalEncoder(), WALS(k=2)).fit([("a", "tea"), ("b", "jam")])
    with pytest.raises(ValueError, match="OrdinalEncoder"):
        plot_embedding(encoded)
    assert not plt.get_fignums()
