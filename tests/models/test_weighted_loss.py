"""WALS and WeightedMF against dense NumPy, written from the formulas alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from recommenders import frame, score_matrix, signed_log

from sklearn_recsys import WALS, WeightedMF


class Oracle:
    def __init__(self, model, X, y, sample_weight):
        shape = len(model.user_ids_), len(model.item_ids_)
        at = (
            np.searchsorted(model.user_ids_, X["user"]),
            np.searchsorted(model.item_ids_, X["item"]),
        )
        mass, c = np.zeros(shape), np.zeros(shape)
        np.add.at(mass, at, sample_weight)
        np.add.at(c, at, sample_weight * y)
        if model.confidence in (None, "auto"):  # "auto" only under the SVD loss
            observed, w, self.T = mass > 0, mass, c / np.maximum(mass, 1e-300)
        else:
            observed, self.T = c != 0, (c > 0).astype(float)
            w = {"log": np.log1p(abs(c)), "linear": abs(c), "constant": c * 0 + 1}[model.confidence]
            w = w / w[observed].mean()
        n_u, n_i = observed.sum(1), observed.sum(0)
        tilted = w * np.outer(
            n_u ** -float(model.user_frequency_power), n_i ** -float(model.item_frequency_power)
        )
        w = tilted * w[observed].mean() / tilted[observed].mean()
        loss = getattr(model, "loss", "weighted")
        w0 = {"weighted": model.w0, "observed": 0, "svd": 1}[loss]
        self.W = np.ones(shape) if loss == "svd" else np.where(observed, w, w0)
        power = getattr(model, "reg_scaling", 0)
        self.lam_u = model.reg_lambda_ * (n_u + w0 * (shape[1] - n_u)) ** power
        self.lam_i = model.reg_lambda_ * (n_i + w0 * (shape[0] - n_i)) ** power

    def loss(self, U, V):
        U, V = U.astype(float), V.astype(float)
        errors = (self.W * (U @ V.T - self.T) ** 2).sum()
        return (errors + self.lam_u @ (U**2).sum(1) + self.lam_i @ (V**2).sum(1)) / 2

    def iterate(self, U):
        V = self.solve(self.W.T, self.T.T, U.astype(float), self.lam_i)
        return self.solve(self.W, self.T, V, self.lam_u), V

    @staticmethod
    def solve(W, T, V, penalties):
        return np.array(
            [
                np.linalg.solve(V.T * w @ V + lam * np.eye(V.shape[1]), V.T @ (w * t))
                for w, t, lam in zip(W, T, penalties, strict=True)
            ]
        )


SETTINGS = [
    {},
    {"confidence": None, "w0": 0.05},
    {"confidence": "linear", "w0": 1.5, "item_frequency_power": 0.5},
    {"confidence": "constant", "reg_scaling": 1, "reg_lambda": 0.05},
    {"user_frequency_power": 1, "reg_scaling": 0.5, "w0": 0},
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_cholesky_takes_the_oracles_steps(settings):
    data = signed_log(0)
    model = WALS(
        k=3, solver="cholesky", max_iter=2, tol=0, warm_start=True, random_state=0, **settings
    )
    U = model.fit(*data).user_factors_
    oracle, losses = Oracle(model, *data), []
    for _ in range(2):
        U, V = oracle.iterate(U)
        losses.append(oracle.loss(U, V))
    model.fit(*data)
    assert_allclose(model.user_factors_, U, atol=1e-5)
    assert_allclose(model.item_factors_, V, atol=1e-5)
    assert_allclose(model.loss_curve_, losses, rtol=1e-5)


@pytest.mark.parametrize("settings", SETTINGS)
def test_cg_descends_to_the_oracles_fixed_point(settings):
    data = signed_log(1)
    early = WALS(k=3, max_iter=3, random_state=0, **settings).fit(*data)
    oracle = Oracle(early, *data)
    assert early.loss_curve_[-1] == pytest.approx(
        oracle.loss(early.user_factors_, early.item_factors_), 1e-5
    )
    model = early.set_params(max_iter=300, tol=0).fit(*data)
    assert (np.diff(model.loss_curve_) < 1e-5 * model.loss_curve_[-1]).all()
    U, V = oracle.iterate(model.user_factors_)
    assert_allclose(score_matrix(model), U @ V.T, atol=2e-4)


def test_large_factors_are_read_as_int16_at_little_cost(monkeypatch):
    data = signed_log(2)
    plain = WALS(k=5, tol=0, random_state=0).fit(*data)
    monkeypatch.setattr("sklearn_recsys._solvers.shortcuts.CACHE_BYTES", 0)
    monkeypatch.setattr("sklearn_recsys._solvers.shortcuts.MANY_PAIRS", 0)
    halved = WALS(k=5, tol=0, random_state=0).fit(*data)
    assert 0 < np.abs(score_matrix(halved) - score_matrix(plain)).max() < 5e-4
    assert halved.loss_curve_[-1] == pytest.approx(plain.loss_curve_[-1], 1e-5)


@pytest.mark.parametrize("k", [17, 100, 130])
def test_other_vector_widths(k):
    data = signed_log(2)
    model = WALS(k=k, random_state=0, tol=0, max_iter=200).fit(*data)
    exact = WALS(k=k, random_state=0, tol=0, max_iter=300, solver="cholesky").fit(*data)
    assert_allclose(score_matrix(model), score_matrix(exact), atol=1e-3)


@pytest.mark.parametrize("solver", ["gd", "sgd", "minibatch"])
@pytest.mark.parametrize("loss", ["weighted", "observed", "svd"])
def test_gradient_solvers_reach_the_oracles_minimum(solver, loss):
    data = signed_log(3)
    model = WeightedMF(
        k=2, loss=loss, solver=solver, reg_lambda=6, confidence=None, batch_size=16, random_state=0
    )
    model.set_params(item_frequency_power=0.3).fit(*data)
    oracle, U = Oracle(model, *data), model.user_factors_
    assert model.loss_curve_[-1] == pytest.approx(oracle.loss(U, model.item_factors_), 1e-5)
    for _ in range(100):
        U, V = oracle.iterate(U)
    assert model.loss_curve_[-1] < 1.02 * oracle.loss(U, V)


def test_a_constant_step_follows_finite_differences():
    data = signed_log(4)
    model = WeightedMF(
        k=2, confidence=None, solver="gd", learning_rate=0.5, max_iter=1, tol=0, warm_start=True
    )
    start = [model.fit(*data).user_factors_.astype(float), model.item_factors_.astype(float)]
    oracle, n_pairs = Oracle(model, *data), len(data[0].drop_duplicates())
    model.fit(*data)
    for side, moved in zip(start, [model.user_factors_, model.item_factors_], strict=True):
        for at in np.ndindex(side.shape):
            side[at] += 1e-5
            above = oracle.loss(*start)
            side[at] -= 2e-5
            slope = (above - oracle.loss(*start)) / 2e-5
            side[at] += 1e-5
            assert (side[at] - moved[at]) * n_pairs / 0.5 == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize(("k", "penalty"), [(3, "auto"), (3, 9.0), (12, "auto"), (40, 2.0)])
def test_the_svd_loss_is_numpys_svd(k, penalty):
    data = signed_log(5)
    model = WeightedMF(k=k, loss="svd", reg_lambda=penalty).fit(*data)
    oracle = Oracle(model, *data)
    left, values, right = np.linalg.svd(oracle.T, full_matrices=False)
    kept = (values[:k] - (0 if penalty == "auto" else penalty)).clip(0)
    assert_allclose(score_matrix(model), left[:, :k] * kept @ right[:k], atol=1e-5)
    assert model.loss_curve_[-1] == pytest.approx(
        oracle.loss(model.user_factors_, model.item_factors_), 1e-5
    )


def test_an_update_solves_the_touched_item_exactly():
    X, y, weights = signed_log(6)
    model = WALS(k=3, confidence=None, reg_lambda=2, tol=0, max_iter=300, random_state=0)
    model.fit(X, y, weights)
    V = model.item_factors_.astype(float)
    oracle = Oracle(
        model, frame([*X["user"], 2], [*X["item"], 5]), np.append(y, 4), np.append(weights, 1)
    )
    U = oracle.solve(oracle.W, oracle.T, V, oracle.lam_u)
    expected = oracle.solve(oracle.W.T, oracle.T.T, U, oracle.lam_i)[5]
    assert_allclose(model.partial_fit([(2, 5)], [4]).item_factors_[5], expected, atol=1e-3)


def test_an_event_log_and_its_counts_give_one_model():
    events = signed_log(7)[0]
    counts = events.value_counts().reset_index()
    from_counts = WALS(k=3, random_state=0).fit(counts[["user", "item"]], counts["count"])
    assert_array_equal(
        score_matrix(WALS(k=3, random_state=0).fit(events)), score_matrix(from_counts)
    )


def test_the_automatic_penalty_follows_the_targets_and_the_scaling(small):
    plain = WALS(k=2).fit(small.X).reg_lambda_
    scaled = WALS(k=2, reg_scaling=1).fit(small.X)
    counts = small.X["user"].value_counts()
    mean_lambda = (scaled.reg_lambda_ * (counts + 0.2 * (len(scaled.item_ids_) - counts))).mean()
    assert mean_lambda == pytest.approx(plain)
    one, big = (
        WALS(k=2, confidence=None, random_state=0).fit(small.X, c * small.y) for c in (1, 1e6)
    )
    assert_allclose(score_matrix(big) / 1e6, score_matrix(one), atol=1e-4)


def test_a_penalty_that_removes_everything_warns(small):
    with pytest.warns(UserWarning, match="reg_lambda=1000 is too strong"):
        WALS(k=2, reg_lambda=1000).fit(small.X)


def test_tol_stops_early(small):
    losses = WALS(k=2, tol=1e-3, max_iter=99, random_state=0).fit(small.X).loss_curve_
    changes = -np.diff(losses) / losses[1:]
    assert changes[-1] <= 1e-3 < changes[:-1].min()


@pytest.mark.parametrize("seed", range(3))
def test_defaults_learn_planted_tastes_from_100_rows(seed):
    rng = np.random.default_rng(seed)
    items = [10 * (user % 2) + rng.permutation(10)[:5] for user in range(20)]
    listed = (
        WALS(random_state=0).fit(frame(np.repeat(range(20), 5), np.ravel(items))).recommend(n=3)
    )
    assert (listed["item"] // 10 == listed["user"] % 2).mean() > 0.95


@pytest.mark.parametrize(
    ("values", "loss", "confidence"),
    [
        ([1, 1, 1, 2, 3, 900], "weighted", "log"),
        ([1, 3, 4, 4, 5], "weighted", None),
        ([1], "weighted", None),
        ([1, 1, 1, 2, 3, 900], "svd", None),
    ],
)
def test_weighted_mf_tells_counts_from_ratings(small, values, loss, confidence):
    y, params = np.resize(values, len(small.X)), {"k": 2, "tol": 0, "max_iter": 3, "loss": loss}
    auto, chosen = (
        WeightedMF(random_state=0, **params, **more).fit(small.X, y).predict(small.X)
        for more in ({}, {"confidence": confidence})
    )
    assert auto.tolist() == chosen.tolist()
