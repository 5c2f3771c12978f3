"""Which transformers can be saved, and what becomes of them under another scikit-learn."""

import numpy as np
import pytest
from model_files import reloaded
from sklearn.base import clone
from sklearn.cluster import Birch, FeatureAgglomeration
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, SplineTransformer

from sklearn_recsys import WALS, save

FEATURES = np.random.default_rng(0).normal(size=(100, 3))


def fitted(small, transformer):
    features = {"item_features": FEATURES, "item_ids": np.arange(100)}
    return WALS(k=2, max_iter=2, item_transformer=transformer, **features).fit(small.X)


def test_a_parameter_that_is_newer_than_the_file_takes_its_default(small, path):
    model = fitted(small, make_pipeline(MaxAbsScaler()))
    del model.item_transformer[0].copy, model.item_transformer_[0].copy
    loaded = reloaded(model, path)
    assert "MaxAbsScaler()" in repr(loaded)
    assert 900 in loaded.partial_fit([], item_features=FEATURES[:1], item_ids=[900]).item_ids_
    assert clone(loaded).item_transformer[0].copy is True


def test_a_transformer_that_cannot_run_says_what_to_do(small, path):
    model = fitted(small, MaxAbsScaler())
    del model.item_transformer_.scale_
    loaded = reloaded(model, path)
    assert loaded.recommend().equals(model.recommend())
    with pytest.raises(ValueError, match=r"cannot run under scikit-learn.*scale_.*Call fit"):
        loaded.partial_fit([], item_features=FEATURES[:1], item_ids=[900])
    loaded.fit(small.X).partial_fit([], item_features=FEATURES[:1], item_ids=[900])


@pytest.mark.parametrize("transformer", [Birch(), FeatureAgglomeration(), SplineTransformer()])
def test_a_transformer_that_holds_more_than_data_is_refused(small, path, transformer):
    with pytest.raises(TypeError, match="estimators that hold only data"):
        save(fitted(small, transformer), path)
