"""The rating models against cmfrec and Surprise, and the content model against a loop of Ridge."""

from functools import partial

import numpy as np
from sklearn.linear_model import Ridge

from sklearn_recsys import BayesianMF, CollaborativeFilter, ContentBasedRegressor

from . import protocols
from .harness import table, take_turns
from .peers import Cmfrec, SurpriseSVD

METHOD = """\
ML-1M with a random 20% held out, every side starting from the frame of raw ids. Our models and
Surprise have their defaults; tuning lowers Surprise's error. `cmfrec`, built from source for this
CPU, runs its conjugate-gradient ALS with the k, penalties and iterations of `CollaborativeFilter`.
Surprise and `Ridge` run once, on one thread. The others have two threads, and the median of three
runs. The content model has genres as features, `normalization=None` and `clip=False`, which makes
it the same model as one `Ridge` for each user."""
INTERVALS = """\
On ML-100k, the 90% intervals of `BayesianMF` cover {:.1%} of the held-out ratings. Their mean
standard deviation is {:.2f} for users with under 25 ratings, and {:.2f} for those with over 200."""
# Each of our models, and the peer that its time is compared with.
PEERS = {
    "`CollaborativeFilter`": "`cmfrec`",
    "`BayesianMF`": "`cmfrec`",
    "`ContentBasedRegressor`": "`Ridge` loop",
}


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


def run(quick):
    name = "ml-100k" if quick else "ml-1m"
    X, X_test, y, y_test = (part[: 3000 if quick else None] for part in protocols.holdout(name))
    genres = protocols.genres(name)
    content = ContentBasedRegressor(item_features=genres, normalization=None, clip=False)
    models = {
        "`BayesianMF`": BayesianMF().fit(X, y),
        "`CollaborativeFilter`": CollaborativeFilter(random_state=0).fit(X, y),
    }
    if not quick:
        models["`cmfrec`"] = Cmfrec(models["`CollaborativeFilter`"])
    models |= {
        "Surprise SVD": SurpriseSVD(),
        # The simplest rating model, whose accuracy the others must beat.
        "The mean, and biases of users and items": ContentBasedRegressor().fit(X, y),
        "`ContentBasedRegressor`": content.fit(X, y),
        "`Ridge` loop": RidgeLoop(genres),
    }
    fits = {name: partial(model.fit, X, y) for name, model in models.items()}
    slow = {name: fits.pop(name) for name in ("Surprise SVD", "`Ridge` loop")}
    seconds = take_turns(fits, 1 if quick else 3)[0] | take_turns(slow, 1)[0]
    rows = []
    for name, model in models.items():
        error, peer = protocols.rmse(model, X_test, y_test), PEERS.get(name)
        speed = f"**{seconds[peer] / seconds[name]:.1f}×** {peer}" if peer in seconds else ""
        rows.append(
            {"Model": name, "RMSE": f"{error:.4f}", "Seconds": f"{seconds[name]:.2f}"}
            | {"Speed against a peer": speed}
        )
    return "\n\n".join([METHOD, table(rows), INTERVALS.format(*protocols.intervals())])
