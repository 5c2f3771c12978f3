"""The shortcuts of alternating least squares, against its objective in dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_recsys._data.pairs import collect
from sklearn_recsys._kernels.vector import as_rows
from sklearn_recsys._solvers import als
from sklearn_recsys._solvers.basis import balance, current_basis
from sklearn_recsys._solvers.objective import Objective, Observations, Side
from sklearn_recsys._solvers.shortcuts import Effort
from sklearn_recsys._utils.progress import Progress
from sklearn_recsys._utils.threads import Threads


class Problem:
    """Random weights between `weights`, on a share of the pairs, and targets of 1."""

    def __init__(self, seed, shape=(60, 45), k=5, w0=0.2, penalty=0.5, weights=(0.5, 2), share=0.2):
        rng = np.random.default_rng(seed)
        tastes = rng.random((shape[0], 3)) ** 3 @ rng.random((3, shape[1])) ** 3
        self.seen = rng.random(shape) < share * tastes / tastes.mean()
        drawn = rng.uniform(*weights, shape).astype(np.float32)
        self.W, self.k, self.w0, self.penalty = np.where(self.seen, drawn, w0), k, w0, penalty
        self.pattern = collect(
            *np.int32(self.seen.nonzero()), None, None, shape, Threads(1)
        ).pattern
        self.weights = drawn[self.seen]
        self.start = [0.01 * rng.random((n, k)) for n in shape]

    def side(self, factors):
        return Side.of(as_rows(factors), dict.fromkeys(range(self.k), 0.0), self.penalty)

    def objective(self, factors=None):
        terms = Observations(self.pattern, self.weights, self.weights)
        return Objective(terms, *map(self.side, factors or self.start), self.k, self.w0)

    def loss(self, U, V):
        U, V = U.astype(float), V.astype(float)
        errors = np.sum(self.W * (U @ V.T - self.seen) ** 2)
        return (errors + self.penalty * (np.sum(U**2) + np.sum(V**2))) / 2

    def solve(self, max_iter, n_jobs=1, exact=False):
        """The recorded losses, the true loss at each record, and the factors."""
        objective, true, problem = self.objective(), [], self
        factors = objective.users.factors, objective.items.factors

        class Checked(Progress):
            def record(self, loss):
                true.append(problem.loss(*factors))
                super().record(loss)

        with Threads(n_jobs) as threads:
            progress = Checked("", max_iter, 0, False)
            als.alternate(objective, progress, threads, exact=exact)
        return np.array(progress.losses), np.array(true), factors


SETTINGS = {
    "mild": {},
    "one weight": {"weights": (1, 1)},
    "weights below w0": {"w0": 1.0, "weights": (0.5, 0.6), "share": 0.6},
    "heavy rows among mild ones": {"weights": (0.2, 4), "share": 0.05},
    "light weights": {"weights": (0, 1)},
    "heavy weights": {"w0": 0.01},
    "no penalty": {"penalty": 0.0},
    "one factor": {"k": 1},
    "more factors than items": {"k": 50, "penalty": 0.1},
    "few users and a tiny penalty": {
        "shape": (5, 300),
        "k": 16,
        "penalty": 1e-5,
        "weights": (1, 1),
    },
    "rows longer than the caches": {"shape": (4000, 6), "k": 2, "share": 0.9},
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", SETTINGS.values(), ids=list(SETTINGS))
def test_every_iteration_records_the_true_loss_and_lowers_it(settings, seed):
    recorded, true, _ = Problem(seed, **settings).solve(12)
    assert_allclose(recorded, true, rtol=0, atol=1e-5 * true[0])
    assert (np.diff(true) < 1e-6 * true[0]).all()


@pytest.mark.parametrize("penalty", [0.02, 0.5])
def test_the_shortcuts_end_no_higher_than_exact_solves(penalty):
    problem = Problem(0, penalty=penalty)
    assert problem.solve(15)[1][-1] < 1.001 * problem.solve(15, exact=True)[1][-1]


@pytest.mark.parametrize(
    ("name", "is_mild"),
    [
        ("mild", True),
        ("weights below w0", True),
        ("light weights", False),
        ("heavy weights", False),
    ],
)
def test_only_a_mild_objective_keeps_its_basis(name, is_mild, monkeypatch):
    calls, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: calls.append(1) or eigh(matrix))
    Problem(0, **SETTINGS[name]).solve(20)
    assert len(calls) < 20 if is_mild else len(calls) >= 40


def test_one_step_goes_to_the_best_point_in_its_plane():
    problem, rng = Problem(0, weights=(1, 1)), np.random.default_rng(1)
    (U, V), W, k = problem.solve(1)[2], problem.W, problem.k
    U, V = U[:, :k] * rng.uniform(0.5, 1, (len(U), k)), V[:, :k].astype(float)
    objective = problem.objective([U, V])
    users, items = objective.users, objective.items.factors
    basis = current_basis(items.T @ items, users, len(V), 0.2, 0.5, np.inf)
    effort, tasks = Effort(one_step_weight=2.0), [slice(0, len(U))]
    als.cg_step(objective.observations, users, tasks, items, 1.0, basis, 0.2, effort, Threads(1))

    diagonal = np.diag(np.sum(V**2, axis=0))
    for x, moved, w, seen in zip(U, users.factors[:, :k], W, problem.seen, strict=True):
        system = V.T * w @ V + 0.5 * np.eye(k)
        residual = V.T @ (w * seen) - system @ x
        typical = (0.2 + 0.8 * seen.mean()) * diagonal.diagonal() + 0.5
        plane = np.column_stack([residual / typical, x])
        curvature = plane.T @ (system - 0.2 * (V.T @ V - diagonal)) @ plane
        damped = curvature * [[1.001, 1], [1, 1.001]]
        expected = x + plane @ np.linalg.lstsq(damped, plane.T @ residual, rcond=None)[0]
        assert_allclose(moved, expected, atol=1e-4)


def test_many_tasks_give_one_result_on_any_threads_and_with_the_gram_matrix_apart(monkeypatch):
    monkeypatch.setattr(als, "_LEAST_TASK_ENTRIES", 25_000)
    problem = Problem(0, shape=(1500, 400))
    assert len(als.tasks_of(problem.objective().observations, problem.objective().users)) > 3
    recorded, _, factors = problem.solve(5)
    for side, threaded in zip(factors, problem.solve(5, n_jobs=3)[2], strict=True):
        assert_array_equal(side, threaded)
    monkeypatch.setattr(als, "_TASK_GRAMS_BYTES", 0)
    assert_allclose(problem.solve(5)[0], recorded, rtol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_a_basis_is_kept_only_within_the_bound(seed):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(300, 16)) * rng.uniform(0.1, 3, 16)
    gram, own = factors.T @ factors, Problem(0, k=16).side(factors)
    system = 0.2 * gram + 4 * np.eye(16)
    scales = system.diagonal() ** -0.5
    most = np.abs(np.linalg.eigvalsh(system * np.outer(scales, scales)) - 1).max()
    assert current_basis(gram, own, 300, 0.2, 4.0, 0.999 * most) is None
    basis = current_basis(gram, own, 300, 0.2, 4.0, 1.6 * most)
    assert_allclose(np.diag(basis.diagonals[0]) + basis.coupling, 0.2 * gram, rtol=1e-5)


@pytest.mark.parametrize("rank", [2, 6])
def test_balancing_keeps_the_scores_and_leaves_the_least_penalty(rank):
    rng = np.random.default_rng(0)
    U, V = (size * rng.normal(size=(40, rank)) @ rng.normal(size=(rank, 6)) for size in (9, 0.1))
    own, other = as_rows(U), as_rows(V)
    # A bias and its partner, which must stay as they are.
    own[:, 6], other[:, 6] = rng.normal(size=40), 1
    turn_own, turn_other = balance(own.T @ own, other.T @ other, 6)
    new_own, new_other = own @ turn_own, other @ turn_other
    assert_allclose(new_own @ new_other.T, own @ other.T, atol=2e-3)
    assert_array_equal(new_other[:, 6], 1)
    least = np.linalg.norm(U @ V.T, "nuc")
    assert np.sum(new_own[:, :6] ** 2 + new_other[:, :6] ** 2) / 2 == pytest.approx(least, 1e-3)


def test_a_gram_matrix_that_rounding_has_made_indefinite_is_not_balanced():
    assert balance(np.eye(2), np.diag([1.0, -1e-3]), 2) is None


@pytest.mark.parametrize("seed", range(10))
def test_without_a_penalty_unused_directions_stay_small(seed):
    problem = Problem(seed, shape=(12, 300), k=32, w0=1.0, penalty=0.0, weights=(1, 1))
    recorded, true, factors = problem.solve(15)
    assert max(np.abs(side).max() for side in factors) < 100
    assert recorded[-1] == pytest.approx(true[-1], abs=1e-3)
