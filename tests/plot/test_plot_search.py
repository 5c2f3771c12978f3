"""The scores of a parameter search."""

import numpy as np
import pytest
from drawings import Known, searched, strings
from sklearn.pipeline import make_pipeline

from sklearn_recsys.plot import (
    plot_search,
)


def cells(ax):
    return ax.images[0].get_array().filled(np.nan)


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
