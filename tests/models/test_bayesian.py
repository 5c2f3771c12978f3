import numpy as np
import pytest
from numpy.testing import assert_allclose
from recommenders import frame

from sklearn_recsys import BayesianMF
from sklearn_recsys._data.pairs import collect
from sklearn_recsys._solvers import variational
from sklearn_recsys._solvers.objective import Observations
from sklearn_recsys._utils.threads import Threads


@pytest.mark.parametrize("k", [1, 5, 16, 100])
def test_posteriors_match_dense_algebra(k):
    rng, d, n = np.random.default_rng(k), k + 1, 300
    roots = rng.normal(0, 0.3 / d**0.5, (n + 1, d, d))
    *covariances, prior = roots @ roots.transpose(0, 2, 1) + 0.05 * np.eye(d)
    means, prior_means = rng.normal(0, 0.3, (n, d)), rng.normal(0, 0.3, (3, d))
    other = np.vstack(
        [variational.pack(m[None], c) for m, c in zip(means, covariances, strict=True)]
    )
    rows, columns = np.repeat(np.int32([1, 2]), [2, n]), np.int32([4, 9, *range(n)])
    y, w = rng.normal(size=n + 2), rng.uniform(0.5, 2, n + 2)
    out = np.zeros((3, other.shape[1]), np.float32)
    with Threads(1) as threads:
        pattern = collect(rows, columns, y, w, (3, n), threads).pattern
        terms = Observations(pattern, np.float32(w), np.float32(w * y))
        error, log_det = variational.posteriors(terms, other, 0.7, prior_means, prior, out, threads)

    expected_error = expected_log_det = 0
    for row in range(3):
        precision = np.linalg.inv(prior)
        pull, mine = precision @ prior_means[row], []
        for j in np.flatnonzero(rows == row):
            m, c = means[columns[j]], covariances[columns[j]]
            a, spread = np.append(m[:k], 1), np.pad(c[:k, :k], (0, 1))
            precision = precision + w[j] / 0.7 * (np.outer(a, a) + spread)
            pull = pull + w[j] / 0.7 * (a * (y[j] - m[k]) - np.append(c[:k, k], 0))
            mine.append((j, m, c, a, spread))
        covariance = np.linalg.inv(precision)
        z = covariance @ pull
        first, second = variational.unpack(out[row], d)
        assert_allclose(first, z, atol=1e-5)
        assert_allclose(second - np.outer(first, first), covariance, atol=1e-5)
        expected_log_det += np.linalg.slogdet(precision)[1]
        for j, m, c, a, spread in mine:
            partner = np.append(z[:k], 1)
            variance = a @ covariance @ a + partner @ c @ partner + np.sum(covariance * spread)
            expected_error += w[j] * ((y[j] - z @ a - m[k]) ** 2 + variance - y[j] ** 2)
    assert (error, log_det) == pytest.approx((expected_error, expected_log_det), rel=1e-4)


def test_error_bars_match_sampling_from_the_posterior(small):
    model = BayesianMF(k=3, clip=False).fit(small.X, small.y)
    rng = np.random.default_rng(0)
    for user, item in [(0, 0), (5, -1), (-1, 9)]:
        draws = []
        for beliefs, row in [(model._users, user), (model._items, item)]:
            [first], [second] = beliefs.at(np.array([row]))
            draws.append(rng.multivariate_normal(first, second - np.outer(first, first), 200_000))
        u, v = draws
        scores = (u[:, :3] * v[:, :3]).sum(1) + u[:, 3] + v[:, 3]
        ids = [
            -9 if row < 0 else known[row]
            for row, known in [(user, model.user_ids_), (item, model.item_ids_)]
        ]
        [mean], [std] = model.predict([ids], return_std=True)
        y = np.asarray(small.y)
        assert mean == pytest.approx(y.mean() + y.std() * scores.mean(), abs=0.01)
        assert (std / y.std()) ** 2 - model._noise == pytest.approx(scores.var(), 0.02)


def test_it_recovers_the_noise_of_its_own_model():
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((300, 200)) < 0.25)
    truth = (rng.normal(size=(300, 3))[users] * rng.normal(size=(200, 3))[items]).sum(1)
    y, test = truth + rng.normal(0, 0.5, len(truth)), rng.random(len(truth)) < 0.2
    model = BayesianMF(k=8, clip=False).fit(frame(users, items)[~test], y[~test])
    mean, std = model.predict(frame(users, items)[test], return_std=True)
    assert np.std(mean - truth[test]) < 0.25
    assert np.std((y[test] - mean) / std) == pytest.approx(1, abs=0.06)
    assert model.loss_curve_[-1] == model.loss_curve_.min()
