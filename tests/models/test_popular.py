"""The baselines against a pandas groupby."""

import numpy as np
import pandas as pd
import pytest
from model_files import reloaded
from numpy.testing import assert_allclose
from recommenders import frame

from sklearn_recsys import MostPopular


def random_log(seed):
    rng = np.random.default_rng(seed)
    X = frame(rng.integers(0, 20, 300), rng.geometric(0.15, 300))
    return X.assign(time=pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 9, 300), "D"))


def assert_as_groupby(X, half_life, n):
    ages = (X["time"].max() - X["time"]) / pd.Timedelta(half_life) if half_life else 0
    pairs = X.assign(weight=0.5**ages).groupby(["user", "item"])["weight"]
    overall = pairs.max().groupby("item").sum().rename("overall")
    overall = overall.round(9).sort_values(ascending=False, kind="stable")
    listed = MostPopular(half_life=half_life).fit(X).recommend(-1, n=len(overall))
    assert listed["item"].tolist() == overall.index.tolist()
    assert_allclose(listed["score"], overall, atol=1e-8)

    own = pairs.sum().round(9).reset_index()
    filling = own[["user"]].drop_duplicates().merge(overall.index[:n].to_frame(), how="cross")
    expected = (
        pd.concat([own, filling.assign(weight=0)])
        .drop_duplicates(["user", "item"])
        .join(overall, on="item")
        .sort_values(["user", "weight", "overall", "item"], ascending=[True, False, False, True])
        .groupby("user")
        .head(n)
    )
    model = MostPopular(half_life=half_life, per_user=True).fit(X)
    listed = model.recommend(n=n, exclude_seen=False)
    assert listed["user"].tolist() == expected["user"].tolist()
    assert listed["item"].tolist() == expected["item"].tolist()
    assert_allclose(listed["score"], model.predict(listed))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("half_life", [None, "1D"])
def test_lists_equal_a_groupby(seed, half_life):
    assert_as_groupby(random_log(seed), half_life, n=9)


def test_a_long_half_life_changes_nothing():
    X = random_log(0)
    faded, plain = (MostPopular(half_life=h).fit(X).predict(X) for h in ("99999D", None))
    assert_allclose(faded, plain, rtol=1e-4)


def test_hiding_own_items_warns():
    X = random_log(0)
    with pytest.warns(UserWarning, match="exclude_seen=False"):
        listed = MostPopular(per_user=True).fit(X).recommend()
    assert listed.equals(MostPopular().fit(X).recommend())
    with pytest.warns(UserWarning, match="exclude_seen=False"):
        MostPopular(per_user=True).fit(X).recommend(candidates=X)


def test_answers_survive_set_params_and_saving(tmp_path):
    model = MostPopular(half_life="2D", per_user=True).fit(random_log(0))
    expected = model.recommend([3, -1], exclude_seen=False)
    model.set_params(half_life=None, per_user=False, time_col="other")
    for twin in (model, reloaded(model, tmp_path / "model")):
        assert twin.recommend([3, -1], exclude_seen=False).equals(expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"half_life": 7}, "has no unit"),
        ({"half_life": "soon"}, "half_life must be"),
        ({"half_life": "7D", "time_col": "day"}, "time_col='day'"),
        ({"per_user": "yes"}, "per_user must be True or False"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        MostPopular(**params).fit(random_log(0))


def test_lists_equal_a_groupby_on_real_orders(data_dir):
    X = pd.read_parquet(data_dir / "logs/online-retail.parquet")
    assert_as_groupby(X[["user", "item", "time"]], "30D", n=10)
