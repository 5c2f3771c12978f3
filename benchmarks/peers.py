"""The other libraries, each set to the same objective as ours and started from raw ids."""

import implicit
import irspack
import numpy as np
import pandas as pd
import surprise
from scipy import sparse
from threadpoolctl import threadpool_limits

from sklearn_recsys import WALS
from sklearn_recsys._models.collaborative import BIAS_PENALTY

THREADS = 2
W0 = 0.2


class Coded:
    """The glue that the peers need: ids numbered, and a CSR matrix."""

    def __init__(self, X, values=1.0):
        (users, self.users), (items, self.items) = pd.factorize(X["user"]), pd.factorize(X["item"])
        self.matrix = sparse.csr_matrix((np.full(len(X), values, np.float32), (users, items)))


def penalty(X):
    return 0.9 * np.sqrt(len(X) / X["user"].nunique())


def fit_ours(X, k, reg, iterations=15, n_jobs=THREADS):
    return WALS(
        k=k, w0=W0, reg_lambda=reg, max_iter=iterations, tol=0, random_state=0, n_jobs=n_jobs
    ).fit(X)


def fit_implicit(X, k, reg, iterations=15, w0=W0, values=1.0):
    data = Coded(X, values)
    # As its documentation asks: its own threads, and none in BLAS.
    with threadpool_limits(1, "blas"):
        model = implicit.als.AlternatingLeastSquares(
            k,
            reg / w0,
            alpha=1 / w0,
            iterations=iterations,
            num_threads=THREADS,
            random_state=0,
            use_gpu=False,
        )
        model.fit(data.matrix, show_progress=False)
    return model, data


def fit_irspack(X, k, reg, iterations=15):
    data = Coded(X, 1 - W0)
    model = irspack.IALSRecommender(
        data.matrix,
        n_components=k,
        alpha0=W0,
        reg=reg,
        nu=0,
        loss_type="ORIGINAL",
        solver_type="CG",
        train_epochs=iterations,
        n_threads=THREADS,
    )
    model.start_learning()
    for _ in range(iterations):
        model.run_epoch()
    return model, data


def top_10_implicit(fitted, blas_threads=1):
    model, data = fitted
    with threadpool_limits(blas_threads, "blas"):
        return model.recommend(np.arange(len(data.users)), data.matrix, N=10)[0]


def top_10_irspack(fitted, batch):
    model, data = fitted
    users = data.users.tolist()
    mapper = irspack.utils.IDMapper(users, data.items.tolist())
    return [
        mapper.recommend_for_known_user_batch(model, users[at : at + batch], 10, n_threads=THREADS)
        for at in range(0, len(users), batch)
    ]


def factors(fitted):
    """User ids, item ids and their factors, from any of the three."""
    if isinstance(fitted, WALS):
        return fitted.user_ids_, fitted.item_ids_, fitted.user_factors_, fitted.item_factors_
    model, data = fitted
    if isinstance(model, irspack.IALSRecommender):
        return data.users, data.items, model.get_user_embedding(), model.get_item_embedding()
    return data.users, data.items, model.user_factors, model.item_factors


def loss(fitted, X, reg):
    """The shared objective, computed outside all three libraries."""
    users, items, U, V = factors(fitted)
    U, V = U.astype(np.float64), V.astype(np.float64)
    rows, columns = pd.Index(users).get_indexer(X["user"]), pd.Index(items).get_indexer(X["item"])
    total = W0 * np.vdot(U.T @ U, V.T @ V) + reg * (np.vdot(U, U) + np.vdot(V, V))
    for start in range(0, len(X), 2000):
        s = np.einsum("ij,ij->i", U[rows[start : start + 2000]], V[columns[start : start + 2000]])
        total += np.sum((s - 1) ** 2 - W0 * s**2)
    return total / 2


def top_10(fitted, X):
    """Lists by plain NumPy, for judging the three libraries' factors alike."""
    users, items, U, V = map(np.asarray, factors(fitted))
    scores = U @ V.T
    scores[pd.Index(users).get_indexer(X["user"]), pd.Index(items).get_indexer(X["item"])] = -np.inf
    best = np.argpartition(-scores, 10)[:, :10]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
    ranks = np.tile(np.arange(1, 11), len(users))
    return pd.DataFrame({"user": users.repeat(10), "item": items[best.ravel()], "rank": ranks})


class Cmfrec:
    """Its ALS on the objective of a fitted `CollaborativeFilter`, for as many iterations."""

    def __init__(self, like):
        # Not at the top: the quick benchmarks run without it.
        import cmfrec

        self.model = cmfrec.CMF(
            k=like.k,
            lambda_=np.array([BIAS_PENALTY] * 2 + [like.reg_lambda_] * 4),
            niter=like.n_iter_,
            finalize_chol=False,
            precompute_for_predictions=False,
            nthreads=THREADS,
        )

    def fit(self, X, y):
        self.range = y.min(), y.max()
        self.model.fit(pd.DataFrame({"UserId": X["user"], "ItemId": X["item"], "Rating": y}))
        return self

    def predict(self, X):
        return self.model.predict(X["user"].to_numpy(), X["item"].to_numpy()).clip(*self.range)


class SurpriseSVD:
    def __init__(self, **params):
        self.model = surprise.SVD(random_state=0, **params)

    def fit(self, X, y):
        table = X[["user", "item"]].assign(y=y)
        data = surprise.Dataset.load_from_df(table, surprise.Reader(rating_scale=(min(y), max(y))))
        self.model.fit(data.build_full_trainset())
        return self

    def predict(self, X):
        return [self.model.predict(*pair).est for pair in zip(X["user"], X["item"], strict=True)]
