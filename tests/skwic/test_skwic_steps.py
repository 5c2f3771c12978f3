"""Each step of SKWIC against the published equations, written out over an N × C × n array."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import normalize

from sklearn_recsys import FuzzySKWIC
from sklearn_recsys._skwic import steps
from sklearn_recsys._skwic.documents import Documents
from sklearn_recsys._skwic.iteration import distances_to
from sklearn_recsys._utils.threads import Threads

N, C, TERMS = 30, 3, 12


class Oracle:
    """Holds x, c, v, D, u and tau, and notes which of the special rules have been set off."""

    def __init__(self, x, c, m, K):
        self.x, self.c, self.m, self.K = x, c.copy(), m, K
        self.v = np.full(c.shape, 1 / TERMS)
        self.fired = set()
        self.distances()
        self.partition()
        self.update_tau()

    def per_term(self):
        return 1 / TERMS - self.x[:, None, :] * self.c[None, :, :]

    def weights(self):
        D = self.per_term()
        for i, k in np.ndindex(C, TERMS):
            gain = np.sum(self.u[:, i] ** self.m * (D[:, i].mean(axis=1) - D[:, i, k]))
            self.v[i, k] = 1 / TERMS + gain / (2 * self.tau[i])
        for row in self.v:
            if row.min() < 0:
                self.fired.add("weights")
                row += abs(row.min())
                row /= row.sum()

    def distances(self):
        self.D = (self.v[None] * self.per_term()).sum(axis=2)
        for row in self.D:
            if row.min() < 0:
                self.fired.add("distances")
                row += abs(row.min())
        self.D = np.maximum(self.D, 1e-12 / TERMS)

    def partition(self):
        if self.m == 1:
            self.u = np.eye(C)[self.D.argmin(axis=1)]
        else:
            ratios = self.D[:, :, None] / self.D[:, None, :]
            self.u = 1 / (ratios ** (1 / (self.m - 1))).sum(axis=2)

    def centers(self):
        for i, k in np.ndindex(C, TERMS):
            if self.v[i, k] == 0:
                self.fired.add("zero weight")
            else:
                self.c[i, k] = np.average(self.x[:, k], weights=self.u[:, i] ** self.m)
        self.c = normalize(self.c)

    def update_tau(self):
        self.tau = self.K * (self.u**self.m * self.D).sum(axis=0) / (self.v**2).sum(axis=1)


def problem(seed, signed=False):
    rng = np.random.default_rng(seed)
    x = rng.random((N, TERMS)) * (rng.random((N, TERMS)) < 0.6)
    x[np.arange(N), np.arange(N) % C] += 1.5
    # Positive starting centres make the zero-weight rule differ from a plain mean.
    return normalize(x - 0.2 * signed), normalize(x[:C] + rng.random((C, TERMS)))


ALL_RULES = {"weights", "distances", "zero weight"}
CASES = [(1.5, 5000, set()), (1, 5000, set()), (1.5, 0.5, ALL_RULES), (1, 0.5, ALL_RULES)]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("m", "K", "rules"), CASES)
def test_each_step_matches_the_oracle(m, K, rules, signed, container):
    x, c = problem(0, signed)
    oracle = Oracle(x, c, m, K)
    documents = Documents(container(x), Threads(1))
    for _ in range(3):
        weights = steps.update_weights(documents.sums(oracle.u**m), oracle.c, oracle.tau)
        oracle.weights()
        assert_allclose(weights, oracle.v, atol=1e-12)

        oracle.distances()
        assert_allclose(distances_to(documents, oracle.c, oracle.v), TERMS * oracle.D, atol=1e-14)

        oracle.partition()
        assert_allclose(steps.update_partition(TERMS * oracle.D, m)[0], oracle.u)

        u_m = oracle.u**m
        centers = steps.update_centers(documents.sums(u_m), u_m.sum(axis=0), oracle.c, oracle.v)
        oracle.centers()
        assert_allclose(centers, oracle.c, atol=1e-12)

        oracle.update_tau()
        assert_allclose(steps.update_tau(u_m, TERMS * oracle.D, oracle.v, K), oracle.tau)
    assert oracle.fired == rules


@pytest.mark.filterwarnings("ignore:k_tau=0.5")
@pytest.mark.parametrize("balance", [0, 0.5])
@pytest.mark.parametrize(("m", "K", "rules"), CASES)
def test_fit_runs_the_steps_in_the_published_order(m, K, rules, balance):
    x, c = problem(1)
    scales = (x.mean(axis=0) + x.mean()) ** -balance
    oracle = Oracle(normalize(x * scales), normalize(c * scales), m, K)
    for _ in range(4):
        oracle.weights()
        oracle.distances()
        oracle.partition()
        oracle.centers()
        oracle.update_tau()
    oracle.distances()
    oracle.partition()
    assert oracle.fired == rules

    model = FuzzySKWIC(C, balance=balance, m=m, k_tau=K, init=c, max_iter=4, tol=0)
    model.fit(sparse.csr_array(x))
    assert model.n_iter_ == 4
    assert_allclose(model.term_scales_, scales)
    assert_allclose(model.cluster_centers_, normalize(oracle.c / scales), atol=1e-10)
    assert_allclose(model.feature_weights_, oracle.v, atol=1e-10)
    assert_allclose(model.tau_, oracle.tau)
    assert_allclose(model.membership_, oracle.u, atol=1e-10)
    assert_allclose(model.distances(x), TERMS * oracle.D, atol=1e-10)
    assert model.score(x) == pytest.approx(-TERMS * oracle.D.min(axis=1).sum())


def test_automatic_constants_follow_from_the_start():
    x, c = problem(2)
    distances = 1 - x @ c.T
    first, second = np.sort(distances, axis=1).T[:2]
    r = np.array([np.linalg.norm(x[distances.argmin(axis=1) == i].mean(axis=0)) for i in range(C)])
    kappa = TERMS * (c**4).sum(axis=1)
    model = FuzzySKWIC(C, balance=0, init=c).fit(x)
    assert model.m_ == pytest.approx(1 + 0.2 * np.median(np.log(second / first)))
    assert model.k_tau_ == pytest.approx(10 * np.max(2 * kappa * r**2 / (1 - r) ** 2))
    assert FuzzySKWIC(1).fit(x).m_ == 2


def test_noise_is_one_more_cluster_at_a_constant_distance():
    x, c = problem(3)
    model = FuzzySKWIC(C, balance=0, init=c, m=1.5, noise=0.95).fit(x)
    constant = 1 - 0.95 * np.median((x @ c.T).max(axis=1))
    new = np.vstack([x, -x[:2]])
    D = np.column_stack([model.distances(new), np.full(len(new), constant)])
    assert_allclose(model.transform(new), (D**-2 / (D**-2).sum(axis=1, keepdims=True))[:, :C])
    assert_array_equal(model.predict(new), np.array([0, 1, 2, -1])[D.argmin(axis=1)])
    assert_array_equal(model.predict(new)[-2:], -1)


def test_noise_is_judged_before_the_terms_are_scaled():
    x, c = problem(3)
    model = FuzzySKWIC(C, balance=1, init=c, m=1.5, noise=0.95).fit(x)
    threshold = 0.95 * np.median((x @ c.T).max(axis=1))
    new = normalize(np.random.default_rng(0).random((200, TERMS)) ** 3 + x[np.arange(200) % N])
    is_noise = (new @ model.cluster_centers_.T).max(axis=1) < threshold
    assert 20 < is_noise.sum() < 180
    assert_array_equal(model.predict(new) == -1, is_noise)
    membership = model.transform(new)
    assert_array_equal(1 - membership.sum(axis=1) > membership.max(axis=1), is_noise)


@pytest.mark.parametrize("centred", [False, True])
def test_cohesion_is_a_ratio_of_mean_cosines(centred):
    x = problem(4)[0]
    x = normalize(x - centred * x.mean(axis=0))

    def mean_cosine(rows):
        return (rows @ rows.T)[np.triu_indices(len(rows), 1)].mean()

    model = FuzzySKWIC(C, random_state=0).fit(x)
    expected = [mean_cosine(x[model.labels_ == i]) / mean_cosine(x) for i in range(C)]
    assert_allclose(model.cohesion_, expected)
    assert (model.cohesion_ < 0).all() == centred
    assert len(model.noise_magnets_) == 0
