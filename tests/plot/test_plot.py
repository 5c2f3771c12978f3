"""What the plots draw, against values computed here."""

import io
import itertools
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from sklearn_recsys import WALS, ContentBasedRegressor, FuzzySKWIC, MostPopular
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
COUNTS = np.array([[3, 0, 1, 0], [4, 0, 2, 0], [5, 0, 1, 0], [0, 2, 0, 1], [0, 5, 0, 2]])


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def wals(small):
    return WALS(k=6, reg_lambda=1, random_state=0).fit(small.X, small.y)


class Known(BaseEstimator):
    """Scores a + 10 b + 100 c, where anything but a number is 0, and fails at a = −1."""

    def __init__(self, a=0, b=0, c=0):
        self.a, self.b, self.c = a, b, c

    def fit(self, X, y=None):
        if self.a == -1:
            raise ValueError("a is -1")
        self.fitted_ = True
        return self

    def score(self, X, y=None):
        a, b, c = (v if isinstance(v, int | float) else 0 for v in (self.a, self.b, self.c))
        return a + 10 * b + 100 * c


def searched(grid, model=None, **options):
    return GridSearchCV(model or Known(), grid, cv=2, **options).fit(np.zeros((4, 1)))


def strings(texts):
    return [text.get_text() for text in texts]


def cells(ax):
    return ax.images[0].get_array().filled(np.nan)


def rendered(ax):
    """The pieces of text in the finished picture."""
    svg = io.BytesIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    nodes = ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    return [(node.text or "").strip() for node in nodes]


def assert_histogram(ax, values):
    bars = ax.patches
    edges = np.array([bar.get_x() for bar in bars] + [bars[-1].get_x() + bars[-1].get_width()])
    below = np.cumsum([0] + [bar.get_height() for bar in bars])
    assert below[-1] == len(values)
    # A value on an edge may fall either way.
    values, slack = np.sort(values), 1e-9 * (1 + np.abs(edges))
    assert (np.searchsorted(values, edges - slack) <= below).all()
    assert (below <= np.searchsorted(values, edges + slack)).all()
    assert ax.lines[0].get_xdata()[0] == pytest.approx(np.median(values))


def test_matplotlib_is_optional():
    code = (
        "import sys, sklearn_recsys; assert 'matplotlib' not in sys.modules; "
        "sys.modules['matplotlib'] = None; import sklearn_recsys.plot"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert error.splitlines()[-1].startswith("ImportError")
    assert "plot extra" in error.splitlines()[-1]


@pytest.mark.parametrize("kind", ["stars", "constant", "plays", "signed"])
def test_histograms_count_every_user_and_item(small, kind):
    tail = np.random.default_rng(0).lognormal(3, 3, len(small.y))
    y = {"stars": small.y, "constant": tail * 0 + 0.1, "plays": tail, "signed": tail - 500}[kind]
    axes = plot_interactions(small.X, y)
    for side, column in enumerate(["user", "item"]):
        groups = small.X.assign(y=y).groupby(column)["y"]
        assert_histogram(axes[0, side], groups.mean())
        assert_histogram(axes[1, side], groups.size())
    assert axes[0, 0].get_xscale() == {"plays": "log", "signed": "symlog"}.get(kind, "linear")
    assert "Mean rating by item" in rendered(axes[0, 0])


def test_counts_alone_with_a_heavy_tail():
    items = np.random.default_rng(0).zipf(1.5, 5000)
    X = pd.DataFrame({"sku": items, "shop": 1, "buyer": np.arange(5000)})
    ((users_ax, items_ax),) = plot_interactions(X, user_col="buyer", item_col="sku")
    assert_histogram(users_ax, np.ones(5000))
    assert_histogram(items_ax, X["sku"].value_counts())
    assert (users_ax.get_xscale(), items_ax.get_xscale()) == ("linear", "log")


def test_given_axes_are_used(small, wals):
    figure, grid = plt.subplots(2, 2)
    assert (plot_interactions(small.X, small.y, ax=grid) == grid).all()
    assert plot_interactions(small.X, ax=grid[0, 0])[0, 1].figure is figure
    assert plot_embedding(wals, ax=grid[0, 1]) is grid[0, 1]
    assert plot_search(searched({"a": [1, 2]}), ax=grid[1, 1]) is grid[1, 1]
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match=r"must hold 2 .* got 4"):
        plot_interactions(small.X, ax=grid)


def test_loss_curves_share_an_axes(small, wals):
    pipeline = make_pipeline(WALS(k=2, max_iter=3, tol=0)).fit(small.X)
    ax = plot_loss(pipeline, label="short", ax=plot_loss(wals))
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), wals.loss_curve_)
    np.testing.assert_array_equal(ax.lines[1].get_data(), [[1, 2, 3], pipeline[0].loss_curve_])
    assert strings(ax.get_legend().get_texts()) == ["WALS (cg)", "short"]


def test_heat_map_through_a_pipeline():
    grid = {"known__a": [2, None, 0.5], "known__b": ["auto", 3], "known__c": [0]}
    ax = plot_search(searched(grid, make_pipeline(Known())))
    assert (ax.get_ylabel(), strings(ax.get_yticklabels())) == ("a", ["0.5", "2", "None"])
    assert (ax.get_xlabel(), strings(ax.get_xticklabels())) == ("b", ["3", "auto"])
    np.testing.assert_array_equal(cells(ax), [[30.5, 0.5], [32, 2], [30, 0]])
    assert {t.get_position(): float(t.get_text()) for t in ax.texts}[1, 0] == 0.5
    assert ax.patches[0].get_center().tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::sklearn.exceptions.FitFailedWarning")
def test_failed_and_untried_cells_differ():
    ax = plot_search(searched([{"a": [-1, 1], "b": [1]}, {"a": [1]}]))
    assert strings(ax.get_xticklabels()) == ["1", "(not set)"]
    np.testing.assert_array_equal(cells(ax), [[np.nan, np.nan], [11, 1]])
    assert strings(ax.texts) == ["failed", "11.0", "1.00"]


def test_one_parameter_or_three():
    np.testing.assert_array_equal(cells(plot_search(searched({"a": [2, 1]}))), [[1, 2]])
    assert cells(plot_search(searched({"a": [[1] * 50, [1] * 51]}))).shape == (1, 2)
    search = searched({"a": [1, 2], "b": [3, 1], "c": [1, 2]})
    ax = plot_search(search, params=("c", "a"))
    np.testing.assert_array_equal(cells(ax), [[131, 132], [231, 232]])
    assert "best over b" in ax.get_title()
    for params in [None, ("a", "a"), ("a", "d"), ("a", "b", "c")]:
        with pytest.raises(ValueError, match=r"one or two.*'a', 'b', 'c'"):
            plot_search(search, params=params)


def test_several_metrics():
    scoring = {"up": lambda model, X: model.a, "down": lambda model, X: -model.a}
    search = searched({"a": [1, 2]}, scoring=scoring, refit="down")
    np.testing.assert_array_equal(cells(plot_search(search)), [[-1, -2]])
    np.testing.assert_array_equal(cells(plot_search(search, metric="up")), [[1, 2]])
    with pytest.raises(ValueError, match=r"metric.*up"):
        plot_search(searched({"a": [1, 2]}, scoring=scoring, refit=False))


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


def test_keyword_bars():
    pipeline = make_pipeline(FuzzySKWIC(2, random_state=0)).fit(COUNTS)
    axes = plot_keywords(pipeline, ["goal", "bank", "match", "rates"])
    sport, centers = pipeline[0].labels_[0], pipeline[0].cluster_centers_
    assert strings(axes[sport].get_yticklabels()) == ["goal", "match"]
    assert strings(axes[1 - sport].get_yticklabels()) == ["bank", "rates"]
    widths = [bar.get_width() for bar in axes[sport].patches]
    np.testing.assert_allclose(widths, (centers[sport] - centers[1 - sport])[[0, 2]])
    assert axes[sport].get_title() == f"Cluster {sport} (n = 3)"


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
