"""The loss curves."""

import numpy as np
from drawings import strings
from sklearn.pipeline import make_pipeline

from sklearn_recsys import WALS
from sklearn_recsys.plot import (
    plot_loss,
)


def test_loss_curves_share_an_axes(small, wals):
    pipeline = make_pipeline(WALS(k=2, max_iter=3, tol=0)).fit(small.X)
    ax = plot_loss(pipeline, label="short", ax=plot_loss(wals))
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), wals.loss_curve_)
    np.testing.assert_array_equal(ax.lines[1].get_data(), [[1, 2, 3], pipeline[0].loss_curve_])
    assert strings(ax.get_legend().get_texts()) == ["WALS (cg)", "short"]
