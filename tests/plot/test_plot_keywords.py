"""The bars of a topic's keywords."""

import numpy as np
from drawings import COUNTS, strings
from sklearn.pipeline import make_pipeline

from sklearn_recsys import FuzzySKWIC
from sklearn_recsys.plot import (
    plot_keywords,
)


def test_keyword_bars():
    pipeline = make_pipeline(FuzzySKWIC(2, random_state=0)).fit(COUNTS)
    axes = plot_keywords(pipeline, ["goal", "bank", "match", "rates"])
    sport, centers = pipeline[0].labels_[0], pipeline[0].cluster_centers_
    assert strings(axes[sport].get_yticklabels()) == ["goal", "match"]
    assert strings(axes[1 - sport].get_yticklabels()) == ["bank", "rates"]
    widths = [bar.get_width() for bar in axes[sport].patches]
    np.testing.assert_allclose(widths, (centers[sport] - centers[1 - sport])[[0, 2]])
    assert axes[sport].get_title() == f"Cluster {sport} (n = 3)"
