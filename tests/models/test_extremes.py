"""Arguments far from the usual ones get an answer or a message that is true."""

import pandas as pd
import polars as pl
import pytest
from recommenders import content

from sklearn_recsys import WALS, CollaborativeFilter, WeightedMF


@pytest.mark.parametrize(
    "make",
    [
        lambda X: WALS(k=3),
        lambda X: WALS(k=3, solver="cholesky", reg_scaling=1),
        lambda X: WeightedMF(k=3),
        lambda X: CollaborativeFilter(k=3),
        lambda X: CollaborativeFilter(k=3, solver="gd"),
        lambda X: content(X, solver="gd"),
    ],
)
@pytest.mark.filterwarnings("ignore:The factors are all but zero")
def test_a_penalty_beyond_float32_leaves_no_factors(make, small):
    huge, large = (
        make(small.X).set_params(reg_lambda=penalty, random_state=0).fit(small.X, small.y)
        for penalty in (1e300, 1e5)
    )
    assert huge.loss_curve_[-1] == pytest.approx(large.loss_curve_[-1], rel=0.01)
    assert huge.predict(small.X) == pytest.approx(large.predict(small.X), abs=0.05)


@pytest.mark.parametrize("estimator", [WALS, WeightedMF])
@pytest.mark.parametrize("name", ["w0", "reg_lambda"])
def test_vanished_factors_are_blamed_on_their_cause(small, estimator, name):
    with pytest.warns(UserWarning, match=rf"all but zero: {name}=1e\+06"):
        estimator(k=3, random_state=0, **{name: 1e6}).fit(small.X)


def test_a_lazy_frame_is_told_to_be_collected(small):
    lazy = pl.LazyFrame({"user": [1, 2], "item": [1, 2]})
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        WALS().fit(lazy)
    with pytest.raises(TypeError, match=r"item_features\.collect\(\)"):
        WALS(item_features=lazy, item_ids="item").fit(small.X)


@pytest.mark.parametrize("w0", [1.0, 1.99, 10.0])
@pytest.mark.parametrize("seed", range(4))
def test_a_long_fit_without_a_penalty_stays_at_its_minimum(w0, seed):
    X = pd.DataFrame({"user": 0, "item": range(30)})
    model = WALS(k=13, w0=w0, reg_lambda=0, max_iter=300, tol=0, random_state=seed).fit(X)
    assert model.predict(X) == pytest.approx(1, abs=1e-3)
