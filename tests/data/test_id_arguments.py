"""A Series whose ids are in its index is refused, and a column of ids is not."""

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_recsys import WALS, MostPopular, Rules, recommend
from sklearn_recsys.metrics import ranking_report, ranking_scorer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

STOCK = pd.Series({40: 3, 41: 7, 42: 5})


@pytest.fixture(scope="module")
def model(small):
    return WALS(k=2, random_state=0).fit(small.X)


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X, ids: model.recommend(ids),
        lambda model, X, ids: model.recommend(1, items=ids),
        lambda model, X, ids: model.recommend(1, exclude=ids),
        lambda model, X, ids: model.recommend(1, candidates={1: ids}),
        lambda model, X, ids: model.recommend(1, exclude_pairs={1: ids}),
        lambda model, X, ids: model.recommend_from([(1, 1)], items=ids),
        lambda model, X, ids: model.recommend_users(ids),
        lambda model, X, ids: model.recommend_users(1, users=ids),
        lambda model, X, ids: model.similar_items(ids),
        lambda model, X, ids: model.similar_items(1, among=ids),
        lambda model, X, ids: model.similar_users(ids),
        lambda model, X, ids: recommend(make_pipeline(FunctionTransformer(), model), 1, items=ids),
        lambda model, X, ids: ranking_report(model, X, items=ids),
        lambda model, X, ids: ranking_scorer(items=ids),
    ],
)
def test_every_argument_refuses_it(model, small, call):
    with pytest.raises(ValueError, match=r"Pass series\.index"):
        call(model, small.X, STOCK)


@pytest.mark.parametrize("recode", [lambda ids: ids, lambda ids: ids + 1000])
@pytest.mark.parametrize(
    "make",
    [
        lambda X: X["item"].value_counts(),
        lambda X: X["item"].rename("code").value_counts(),
        lambda X: X["item"].rename(None).value_counts().drop_duplicates(),
        lambda X: X.groupby(X["item"].rename("code")).size().drop_duplicates(),
        lambda X: X.groupby("item")["user"].nunique(),
        lambda X: pd.Series([3, 7, 5], X["item"].nlargest(500).unique()[:3], name="Qty"),
        lambda X: X.groupby("item").size().rename("item_price") + 0.5,
    ],
)
def test_a_figure_for_each_item_is_refused(small, recode, make):
    X = small.X.assign(item=recode(small.X["item"]))
    with pytest.raises(ValueError, match=r"Pass series\.index"):
        MostPopular().fit(X).recommend(1, items=make(X))
    with pytest.raises(ValueError, match=r"Pass series\.index"):
        Rules(exclude=make(X))


def test_titles_by_id_are_refused():
    model = MostPopular().fit([("u", "A1"), ("v", "B2")])
    with pytest.raises(ValueError, match=r"Pass series\.index"):
        model.recommend("u", exclude=pd.Series({"A1": "tea", "B2": "jam"}, name="title"))


@pytest.mark.parametrize(
    "make",
    [
        lambda X: X["item"],
        lambda X: X["item"][20:25],
        lambda X: X["item"][20:25].rename("code"),
        lambda X: X["item"][20:25].rename("code") + 5000,
        lambda X: pd.Series([9, 5000, 3]).sort_values(),
        lambda X: pd.Series(X["item"].unique())[20:40],
        lambda X: X.set_index("item", drop=False)["item"].drop_duplicates(),
        lambda X: X.set_index("time")["item"].rename(None)[:3],
        lambda X: X.groupby("user")["item"].last(),
        lambda X: X.groupby("user")["item"].last().rename("code"),
        lambda X: X["item"][:0],
    ],
)
def test_a_column_of_ids_is_read_in_silence(model, small, make):
    ids = make(small.X)
    assert model.recommend(1, items=ids).equals(model.recommend(1, items=ids.tolist()))
