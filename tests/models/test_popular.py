"""The baselines against a pandas groupby."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fixtures.saved_models import FIXTURES
from model_files import header_of, reloaded
from numpy.testing import assert_allclose
from recommenders import frame
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sklearn_recsys import MostPopular, load, recommend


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


def test_own_items_are_listed_and_scored_by_default():
    model = MostPopular(per_user=True).fit([(1, "tea"), (1, "tea"), (2, "jam"), (3, "jam")])
    assert model.recommend(1)["item"].tolist() == ["tea", "jam"]
    assert recommend(make_pipeline(model), 1)["item"].tolist() == ["tea", "jam"]
    assert model.recommend_users("tea", n=1)["user"].tolist() == [1]
    assert model.score([(1, "tea")]) == 1


def test_an_audience_is_the_most_active_users():
    rows = [(1, "tea", 9), (2, "jam", 9), (2, "egg", 9), *[(3, "jam", 0)] * 3]
    X = pd.DataFrame(rows, columns=["user", "item", "time"])

    def audience(model, **options):
        return model.fit(X).recommend_users("tea", **options)["user"].tolist()

    assert audience(MostPopular()) == [3, 2]
    assert audience(MostPopular(), exclude_seen=False) == [3, 2, 1]
    assert audience(MostPopular(half_life=1)) == [2, 3]
    assert audience(MostPopular(per_user=True)) == [1, 3, 2]


def test_own_items_never_fade_to_a_tie():
    rows = [(1, item, day) for day, item in enumerate("aaabc")] + [(2, "a", 5), (2, "a", 6)]
    model = MostPopular(per_user=True, half_life=0.001, time_col=2, user_col=0, item_col=1)
    assert model.fit(rows).recommend(1)["item"].tolist() == ["c", "b", "a"]


def test_hiding_own_items_warns():
    X = random_log(0)
    with pytest.warns(UserWarning, match="exclude_seen=False"):
        listed = MostPopular(per_user=True).fit(X).recommend(exclude_seen=True)
    assert listed.equals(MostPopular().fit(X).recommend())
    with pytest.warns(UserWarning, match="exclude_seen=False"):
        MostPopular(per_user=True).fit(X).recommend(candidates=X, exclude_seen=True)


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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("per_user", [False, True])
# Under the shortest half-life, most rows have faded away.
@pytest.mark.parametrize("half_life", [None, "1D", "50h", "2h"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_series_of_updates_equals_a_fit(half_life, per_user, seed, path):
    rng, X = np.random.default_rng(seed), random_log(seed)
    # Roughly in order of time, so that some rows come late.
    X = X.iloc[np.argsort(X["time"].dt.day + rng.normal(0, 2, len(X)))]
    weights = rng.integers(1, 4, len(X))
    # Equal cuts make empty batches.
    cuts = np.sort([*rng.integers(1, len(X), 5), 150, 150, len(X)])
    model = MostPopular(half_life=half_life, per_user=per_user)
    for start, stop in pairwise([0, *cuts]):
        model.partial_fit(X[start:stop], sample_weight=weights[start:stop])
        model = reloaded(model, path) if rng.random() < 0.3 else model
        refit = clone(model).fit(X[:stop], sample_weight=weights[:stop])
        for exclude_seen in (True, False):
            found, expected = (m.recommend(n=99, exclude_seen=exclude_seen) for m in (model, refit))
            pd.testing.assert_frame_equal(found, expected, rtol=1e-9, atol=0)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("format-*/MostPopular*.model")), ids=lambda f: f.stem
)
def test_an_old_file_is_updated_unless_it_lacks_the_times(file):
    model = load(file)
    user, item = model.user_ids_[0], model.item_ids_.max() + 1
    batch = frame([user], [item]).assign(time=pd.Timestamp("2030"))
    if model.half_life is not None and header_of(file)["format"] < 3:
        with pytest.raises(ValueError, match=r"holds no times.*Fit it again"):
            model.partial_fit(batch)
    else:
        assert model.partial_fit(batch).predict([(model.user_ids_[1], item)]) == 1
