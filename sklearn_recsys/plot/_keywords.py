"""The keywords of each cluster."""

import math

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._skwic.estimator import FuzzySKWIC
from .._unwrap import unwrap
from ._canvas import LITERAL, AxesLike, new_panels, plain, trim


def plot_keywords(
    model: BaseEstimator, feature_names: ArrayLike, *, n: int = 10, ax: AxesLike = None
) -> np.ndarray:
    """Draw a bar chart of each cluster's keywords, as `FuzzySKWIC.keywords` lists them.

    Parameters
    ----------
    model : FuzzySKWIC, or a fitted search or Pipeline that ends in one
    feature_names : array-like of shape (n_features,)
        The terms in column order, as from a vectorizer's `get_feature_names_out()`.
    n : int, default=10
        The most keywords for one cluster.
    ax : Axes or array of Axes, default=None
        One for each cluster, or one to divide. By default a new figure.

    Returns
    -------
    ndarray of Axes, of shape (n_clusters,)

    Examples
    --------
    >>> from sklearn_recsys import FuzzySKWIC
    >>> from sklearn_recsys.plot import plot_keywords
    >>> model = FuzzySKWIC(2, random_state=0).fit([[3, 0, 1], [4, 0, 1], [0, 2, 1], [0, 5, 1]])
    >>> plot_keywords(model, ["goal", "bank", "the"]).shape
    (2,)
    """
    model = unwrap(model, FuzzySKWIC, "a FuzzySKWIC")[1]
    keywords = model.keywords(feature_names, n)
    n_clusters = len(model.cluster_centers_)
    n_columns = math.ceil(n_clusters / math.ceil(n_clusters / 4))
    n_bars = int(keywords["rank"].to_numpy().max(initial=1))
    words = keywords["keyword"].map(lambda word: plain(word, 24))
    width = 2 + 0.08 * max(map(len, words), default=0)
    axes = new_panels(ax, n_clusters, n_columns, (width, 1 + 0.19 * n_bars))
    for cluster, panel in enumerate(axes):
        own = keywords["cluster"] == cluster
        magnet = cluster in model.noise_magnets_
        panel.barh(range(own.sum()), keywords["weight"][own], color="0.6" if magnet else "C0")
        panel.set_yticks(range(own.sum()), words[own].tolist(), size="small", **LITERAL)
        panel.tick_params(axis="y", length=0)
        panel.tick_params(axis="x", labelsize="small")
        panel.set_ylim(n_bars - 0.4, -0.6)
        panel.set_xlim(0, 1.05 * keywords["weight"].to_numpy().max(initial=1e-9))
        title = f"Cluster {cluster} (n = {(model.labels_ == cluster).sum():,})"
        panel.set_title(title + "\nnoise magnet" * magnet, size="medium")
        if cluster >= n_clusters - n_columns:
            panel.set_xlabel("Keyword weight", size="small")
        trim(panel)
    return axes
