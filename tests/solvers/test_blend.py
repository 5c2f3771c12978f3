"""Learning the weights of a sum of features from held-out items."""

import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from sklearn_recsys._solvers.blend import Candidates, learn_weights, ndcg_loss, softmax_loss

PRIORS, GROUPS, SINGLES = np.full(4, 0.5), np.array([0, 0, 1, 1]), np.eye(4)


def planted(weights, n_lists, seed=0):
    """Each list's two relevant items are drawn from the softmax of the weighted features."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_lists, 40, 4)).astype(np.float32)
    noisy = features @ weights + rng.gumbel(size=(n_lists, 40))
    relevant = noisy >= np.sort(noisy)[:, -2:-1]
    everywhere = np.ones_like(relevant)
    return Candidates(features, everywhere, relevant, relevant.sum(axis=1), np.ones(n_lists))


@pytest.mark.parametrize("make_loss", [softmax_loss, ndcg_loss])
def test_gradients_match_differences(make_loss):
    loss, at = make_loss(planted([1, 0.5, 0, 0], 50)), np.array([0.3, 0.8, -0.2, 0.1])
    differences = [(loss(at + step)[0] - loss(at - step)[0]) / 2e-3 for step in 1e-3 * SINGLES]
    np.testing.assert_allclose(loss(at)[1], differences, rtol=0.01, atol=0.02)


def test_ndcg_is_scikit_learns():
    lists, weights = planted([1, 0.5, 0, 0], 50), np.array([1, 1, 1, 0])
    expected = ndcg_score(lists.relevant, lists.scores(weights), k=10)
    assert lists.ndcg(lists.scores(weights)).mean() == pytest.approx(expected)


def test_planted_weights_are_found():
    true = np.array([1, -0.6, 0.3, 0])
    found = learn_weights(planted(true, 1000), PRIORS, GROUPS, SINGLES)
    np.testing.assert_allclose(found / found[0], true, atol=0.08)


def test_without_evidence_for_more_the_best_single_feature_is_kept():
    found = [
        learn_weights(planted([0, 1, 0, 0], 40, seed), PRIORS, GROUPS, SINGLES) for seed in range(9)
    ]
    assert np.median([np.abs(weights[[0, 2, 3]]).max() / weights[1] for weights in found]) < 0.03
