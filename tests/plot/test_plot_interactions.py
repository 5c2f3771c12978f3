"""The histograms of a log."""

import numpy as np
import pandas as pd
import pytest
from drawings import rendered

from sklearn_recsys.plot import (
    plot_interactions,
)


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
