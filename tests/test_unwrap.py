"""recommend() through a Pipeline or a search."""

import numpy as np
import pandas as pd
import pytest
from recommenders import frame
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

from sklearn_recsys import (
    WALS,
    MostPopular,
    recommend,
)


def named(data):
    X = data.X[["user", "item"]].astype(str)
    return X.assign(user="u" + X["user"], price=np.arange(len(X)) / 2)


@pytest.mark.parametrize(
    "step",
    [
        "passthrough",
        FunctionTransformer(lambda X: X[["item", "user"]]),
        make_column_transformer(("passthrough", ["user", "item"])),
        make_column_transformer(
            (StandardScaler(), ["price"]), remainder="passthrough", verbose_feature_names_out=False
        ).set_output(transform="pandas"),
    ],
)
def test_recommend_reaches_through_a_pipeline(small, step):
    pipeline = make_pipeline(step, WALS(k=4, random_state=0)).fit(named(small))
    expected = WALS(k=4, random_state=0).fit(named(small)).recommend("u3", 4, exclude=["1"])
    pd.testing.assert_frame_equal(recommend(pipeline, "u3", 4, exclude=["1"]), expected)


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(
    "encoder",
    [
        OrdinalEncoder(),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
        make_column_transformer(("passthrough", ["user"]), (OrdinalEncoder(), ["item"])),
    ],
)
def test_recommend_refuses_encoded_ids(small, encoder, text):
    X = named(small)[["user", "item"]] if text else small.X[["user", "item"]] + 10
    with pytest.raises(ValueError, match="remove any encoder"):
        recommend(make_pipeline(encoder, MostPopular()).fit(X))


def test_steps_are_judged_by_what_they_do_to_the_ids(small):
    by_day = FunctionTransformer(lambda X: X.assign(time=X["time"].dt.floor("D")))
    pipeline = make_pipeline(by_day, MostPopular()).fit(small.X)
    assert recommend(pipeline, iter([1, 2])).equals(pipeline[-1].recommend([1, 2]))

    lower = FunctionTransformer(lambda X: X.assign(user=X["user"].str.lower()))
    pipeline = make_pipeline(lower, MostPopular()).fit(frame(["U1", "U2"], ["tea", "jam"]))
    assert recommend(pipeline, "u1")["item"].tolist() == ["jam"]
    with pytest.raises(ValueError, match="rewriter"):
        recommend(pipeline, "U1")
    assert recommend(pipeline, "u1", exclude_pairs={"u1": iter(["jam"])}).empty
    with pytest.raises(ValueError, match="rewriter"):
        recommend(pipeline, exclude_pairs={"U1": ["jam"]})
