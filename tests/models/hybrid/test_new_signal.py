"""A signal with its own item and user vectors is one class, and needs no change elsewhere."""

import copy
from dataclasses import dataclass, replace

import numpy as np
import pytest
from model_files import reloaded
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from recommenders import score_matrix

from sklearn_recsys import HybridRecommender
from sklearn_recsys._kernels.vector import as_rows
from sklearn_recsys._models.hybrid.score.terms import Factors, Space
from sklearn_recsys._models.hybrid.signals import SIGNALS, Signal
from sklearn_recsys.datasets import make_interactions


@dataclass(frozen=True)
class Sketch(Signal):
    """Items have random vectors, and a user the sum of their items'."""

    space: Space

    def terms(self):
        ones = np.ones(int(self.params["width"]))
        return {
            "dot": Factors(
                lambda: ones, lambda: self.space, self, is_simple_rule=True, least_weight=0.02
            )
        }

    def user_vectors(self, history):
        return as_rows(history.pairs.matrix(history.ones) @ self.space.vectors)

    def contributions(self, history, pairs, targets):
        return self.space.vectors[history.pairs.indices[pairs]] @ targets.T

    @classmethod
    def choose_params(cls, survey):
        return {"width": 40}

    @classmethod
    def fit(cls, log, params, warm_start=None):
        vectors = np.random.default_rng(0).normal(size=(log.facts.n_items, params["width"]))
        return cls(*cls.summed(log, params), Space.of(as_rows(vectors)))

    def updated(self, change):
        vectors = as_rows(change.items.grow(self.space.vectors))
        return replace(super().updated(change), space=Space.of(vectors))

    def state(self, holds_history):
        return super().state(holds_history) | {"vectors": self.space.vectors}

    @classmethod
    def from_state(cls, state, saved):
        vectors = as_rows(state.array("vectors", saved.facts.n_items, None))
        return cls(*cls.restored(state, saved), Space.of(vectors))


def test_it_fits_lists_explains_updates_and_saves_beside_taste_and_features(monkeypatch, path):
    monkeypatch.setitem(SIGNALS, "sketch", Sketch)
    data = make_interactions(120, 80, 2400, n_tastes=4)
    X = data.X.sort_values("time")
    fitted = HybridRecommender(k=4, item_features=data.items[data.genres], random_state=0)
    fitted.fit(X[:-100])
    assert len(fitted._mixture.plan.solvers) == 2
    assert sum(vectors.size > 0 for vectors, _ in fitted._mixture.plan.model.spaces) == 3
    updated = copy.copy(fitted).partial_fit(X[-100:])
    for model, rows in [(fitted, X[:-100]), (updated, X)]:
        user, vectors = model.user_ids_[3], model._mixture.signals["sketch"].space.vectors
        is_own = np.isin(model.item_ids_, rows.loc[rows["user"] == user, "item"])
        weight = model._mixture.weights["sketch.dot"][0]
        expected = weight * vectors[~is_own] @ vectors[is_own].T
        found = model.transform([(user, item) for item in model.item_ids_[~is_own]])[:, -1]
        assert weight > 0
        assert_allclose(found, expected.sum(axis=1), atol=1e-4)

        parts = model.explain(user, model.item_ids_[~is_own][0])
        parts = parts.query("signal == 'sketch' and kind == 'item'").sort_values("source")
        assert parts["contribution"].tolist() == pytest.approx(expected[0], abs=1e-4)

        lists = model.recommend(exclude_seen=False)
        assert_allclose(lists["score"], np.sort(score_matrix(model))[:, :-11:-1].ravel())
        assert "sketch" in model.explain_lists(lists)["signal"].tolist()
        assert_frame_equal(reloaded(model, path).recommend(exclude_seen=False), lists)
