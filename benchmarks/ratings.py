"""The rating models against cmfrec and Surprise, and the content model against a loop of Ridge."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from sklearn_recsys import BayesianMF, CollaborativeFilter, ContentBasedRegressor
from sklearn_recsys.datasets import make_interactions

from . import protocols
from .harness import in_new_process, peak_memory, table, take_turns
from .peers import Cmfrec, SurpriseSVD
from .rivals import rmse_of_biases

METHOD = """\
ML-1M with a random 20% held out, every side starting from the frame of raw ids. Our models and
Surprise have their defaults; tuning lowers Surprise's error. `cmfrec`, built from source for this
CPU, runs its conjugate-gradient ALS with the k, penalties and iterations of `CollaborativeFilter`.
Surprise uses one thread, and the others two. An epoch of SGD (k = 100 and a step of 0.005 on both
sides) is the difference between fits of six epochs and of one, divided by five; ours includes
shuffling and the loss. The content model has `normalization=None` and `clip=False`, which makes it
the same model as the loop of `Ridge`."""


class RidgeLoop:
    def __init__(self, features):
        self.features = features

    def _by_user(self, X):
        rows = self.features.to_numpy(float)[self.features.index.get_indexer(X["item"])]
        return ((user, rows[at], at) for user, at in X.groupby("user").indices.items())

    def fit(self, X, y):
        self.mean = y.mean()
        self.models = {u: Ridge(alpha=30).fit(rows, y[at]) for u, rows, at in self._by_user(X)}
        return self

    def predict(self, X):
        predictions = np.full(len(X), self.mean)
        for user, rows, at in self._by_user(X):
            if user in self.models:
                predictions[at] = self.models[user].predict(rows)
        return predictions


def wide_fit(n_users, n_features):
    data, rng = make_interactions(n_users, n_users // 5, 20 * n_users), np.random.default_rng(0)
    ids, per_item = data["items"].index, 30
    # Words follow Zipf's law, roughly.
    words = (n_features ** rng.random(len(ids) * per_item)).astype(np.int32)
    at = np.repeat(np.arange(len(ids)), per_item), words
    features = sparse.csr_array((rng.random(len(words)), at), (len(ids), n_features))
    model = ContentBasedRegressor(item_features=features, item_ids=ids)
    (seconds, _), peak, _ = peak_memory(
        lambda: take_turns({0: lambda: model.fit(data.X, data.y)}, 1)
    )
    return seconds[0], peak, model.coef_.nnz


def run(quick):
    name = "ml-100k" if quick else "ml-1m"
    X, X_test, y, y_test = (part[: 3000 if quick else None] for part in protocols.holdout(name))
    genres = protocols.genres(name)
    sgd = {"k": 100, "solver": "sgd", "learning_rate": 0.005, "tol": 0}
    ours = {
        "CollaborativeFilter": CollaborativeFilter(random_state=0),
        "BayesianMF": BayesianMF(),
        "ContentBasedRegressor": ContentBasedRegressor(
            item_features=genres, normalization=None, clip=False
        ),
        **{f"ours {n}": CollaborativeFilter(max_iter=n, **sgd) for n in (1, 6)},
    }
    for model in ours.values():
        model.fit(X, y)
    models = ours | {"SVD": SurpriseSVD(), "Ridge": RidgeLoop(genres)}
    models |= {f"theirs {n}": SurpriseSVD(n_epochs=n) for n in (1, 6)}
    if not quick:
        models["cmfrec"] = Cmfrec(ours["CollaborativeFilter"])
    sides = {name: lambda model=model: model.fit(X, y) for name, model in models.items()}
    seconds, _ = take_turns(sides, 1 if quick else 3)
    for side in ("ours", "theirs"):
        seconds[side] = (seconds[f"{side} 6"] - seconds[f"{side} 1"]) / 5

    def error(name):
        return f"{protocols.rmse(models[name], X_test, y_test):.4f}" if name in models else ""

    rows = [
        {
            "Ours": label,
            "Against": peer_label,
            "ours (s)": f"{seconds[own]:.2f}",
            "theirs (s)": f"{seconds[peer]:.2f}",
            "Ratio": f"**{seconds[peer] / seconds[own]:.1f}×**",
            "Our RMSE": error(own),
            "Theirs": error(peer),
        }
        for label, own, peer_label, peer in [
            ("`CollaborativeFilter`", "CollaborativeFilter", "`cmfrec`", "cmfrec"),
            ("`BayesianMF`", "BayesianMF", "`cmfrec`", "cmfrec"),
            ("`CollaborativeFilter`", "CollaborativeFilter", "Surprise SVD", "SVD"),
            ("`BayesianMF`", "BayesianMF", "Surprise SVD", "SVD"),
            ("One epoch of SGD", "ours", "Surprise SVD", "theirs"),
            (
                "`ContentBasedRegressor` on genres",
                "ContentBasedRegressor",
                "a `Ridge` a user",
                "Ridge",
            ),
        ]
        if peer in seconds
    ]
    simple = (
        "The mean plus a bias for the user and one for the item has an RMSE of "
        f"{rmse_of_biases(X, X_test, y, y_test):.4f}."
    )
    shape = (1000, 100) if quick else (100_000, 50_000)
    took, peak, n_coefficients = in_new_process(wide_fit, *shape)
    wide = (
        f"The content model on {shape[0]:,} generated users, with 20 ratings each on average, "
        f"over {shape[1]:,} sparse features (up to 30 an item) holds {n_coefficients:,} "
        f"coefficients. The fit takes {took:.0f} s, and the whole process peaks at "
        f"{peak / 1e9:.2f} GB."
    )
    return "\n\n".join([METHOD, table(rows), simple, wide])
