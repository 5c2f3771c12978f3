"""The picture of a comparison."""

import pandas as pd
import pytest
from drawings import rendered

from sklearn_recsys.plot import plot_comparison


def test_each_mean_and_interval_is_beside_its_name():
    rows = {"$a$": [0.2, 0.1, 0.3], "b\x1b": [0.5, 0.45, 0.6]}
    table = pd.DataFrame.from_dict(rows, "index", columns=["mean", "low", "high"])
    ax = plot_comparison(table)
    assert ax.lines[0].get_xydata().tolist() == [[0.2, 0], [0.5, 1]]
    segments = [segment.tolist() for segment in ax.collections[0].get_segments()]
    assert segments == [[[0.1, 0], [0.3, 0]], [[0.45, 1], [0.6, 1]]]
    assert [text for text in rendered(ax) if text in ("$a$", r"b\x1b")] == ["$a$", r"b\x1b"]
    assert ax.yaxis_inverted()
    with pytest.raises(TypeError, match="as ranking_comparison gives"):
        plot_comparison(table["mean"])
