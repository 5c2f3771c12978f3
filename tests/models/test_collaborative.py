"""CollaborativeFilter against the textbook."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rating_logs import GRADIENT, random_log
from recommenders import dense, frame
from sklearn.exceptions import ConvergenceWarning

from sklearn_recsys import CollaborativeFilter


def parameters(model):
    """U, V, b_u and b_i, the last two read from the cold-start predictions."""
    mean = model.predict([(-1, -1)])
    biases = [model.predict(frame(model.user_ids_, -1)), model.predict(frame(-1, model.item_ids_))]
    return [dense(model.user_factors_), dense(model.item_factors_), *(b - mean for b in biases)]


def objective(model, X, y, weights, U, V, b_u, b_i):
    u, i = X["user"].to_numpy(), X["item"].to_numpy()
    loss = model.reg_lambda_ * ((U**2).sum() + (V**2).sum())
    if model.normalization == "bias":
        baseline = np.average(y, weights=weights) + b_u[u] + b_i[i]
        loss += 4 * (b_u @ b_u + b_i @ b_i)
    elif model.normalization:
        key = u if model.normalization == "user" else i
        baseline = (np.bincount(key, weights * y) / np.bincount(key, weights))[key]
    else:
        baseline = 0
    return (loss + weights @ ((U[u] * V[i]).sum(1) + baseline - y) ** 2) / 2


def finite_differences(function, arrays):
    slopes = [np.zeros_like(array) for array in arrays]
    for array, slope in zip(arrays, slopes, strict=True):
        for at in np.ndindex(array.shape):
            for sign in (1, -1):
                array[at] += sign * 1e-5
                slope[at] += sign * function(*arrays) / 2e-5
                array[at] -= sign * 1e-5
    return slopes


@pytest.mark.parametrize("normalization", ["bias", "item", "user", None])
def test_als_ends_where_the_gradient_vanishes(normalization):
    data = random_log(0)
    model = CollaborativeFilter(
        k=2, reg_lambda=3, normalization=normalization, clip=False, random_state=0
    )
    found = parameters(model.set_params(tol=0, max_iter=300).fit(*data))
    assert model.loss_curve_[-1] == pytest.approx(objective(model, *data, *found), 1e-5)
    assert np.abs(found[0]).max() > 0.5
    for slope in finite_differences(lambda *arrays: objective(model, *data, *arrays), found):
        assert_allclose(slope, 0, atol=2e-3)
    for solver in GRADIENT:
        other = CollaborativeFilter(**model.get_params() | {"solver": solver, "tol": 1e-4}).fit(
            *data
        )
        assert other.loss_curve_[-1] == pytest.approx(
            objective(other, *data, *parameters(other)), 1e-5
        )
        assert other.loss_curve_[-1] < 1.02 * model.loss_curve_[-1]


@pytest.mark.parametrize(("solver", "size"), [("gd", None), ("sgd", 1), ("minibatch", 5)])
def test_an_epoch_of_small_constant_steps_follows_the_gradient(solver, size):
    X, y, weights = random_log(1)
    kept = ~X.duplicated()
    data = X[kept][:300], y[kept][:300], weights[kept][:300]
    model = CollaborativeFilter(
        k=2, reg_lambda=5, clip=False, max_iter=1, tol=0, warm_start=True, random_state=0
    )
    # Fitted to other ratings with the same mean, so that the gradient is far from 0.
    mean = np.average(data[1], weights=data[2])
    start = parameters(model.fit(data[0], 2 * data[1] - mean, data[2]))
    slopes = finite_differences(lambda *arrays: objective(model, *data, *arrays), start)
    model.set_params(solver=solver, batch_size=size or 1, learning_rate=1e-4 * (size or 300))
    for before, after, slope in zip(start, parameters(model.fit(*data)), slopes, strict=True):
        assert_allclose((before - after) / 1e-4, slope, rtol=0.005, atol=0.05)
    assert np.abs(slopes[0]).max() > 1


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_too_small_a_step_does_not_pass_for_convergence(small, solver):
    model = CollaborativeFilter(normalization=None, solver=solver, learning_rate=1e-7, max_iter=20)
    with pytest.warns(ConvergenceWarning, match="Raise max_iter or learning_rate"):
        assert model.fit(small.X, small.y).n_iter_ == 20


def test_vanished_factors_give_no_neighbors(small):
    model = CollaborativeFilter(reg_lambda=200).fit(small.X, small.y)
    with pytest.raises(ValueError, match="all but zero"):
        model.similar_items(1)


def test_the_automatic_penalty_follows_the_size_of_the_noise():
    users, items = np.divmod(np.arange(400 * 25), 25)
    noise = np.random.default_rng(0).normal(0, 3, (400, 25))
    model = CollaborativeFilter(k=2, max_iter=1).fit(frame(users, items), noise.ravel())
    assert model.reg_lambda_ == pytest.approx(0.55 * np.linalg.norm(noise, 2), rel=0.04)
