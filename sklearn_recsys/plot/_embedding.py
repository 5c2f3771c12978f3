"""A labelled map of the items."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Text
from scipy import linalg, sparse
from sklearn.base import BaseEstimator
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot, svd_flip

from sklearn_recsys._base.access import training_log

from .._data.id_arguments import read_ids
from .._data.ids import encode_argument, locate
from .._unwrap import check_ids_pass, unwrap
from .._utils.typing import IdsLike
from ._canvas import LITERAL, new_panel, plain, trim

_MAP_ITEMS = 1000
_MAP_LABELS = 30
_MAX_LABELS = 100


def plot_embedding(
    model: BaseEstimator,
    *,
    labels: pd.Series | Mapping | None = None,
    items: IdsLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a map of the 1,000 most popular items, on which similar ones lie close together.

    It shows the first two principal components of their vectors, scaled to unit length as for
    cosine similarity. Vectors of one or two numbers are drawn as they are. A larger dot is a
    more popular item. Labels never overlap: one that finds no room is hidden.

    Parameters
    ----------
    model : recommender with item vectors, or a fitted search or Pipeline that ends in one
    labels : Series or dict, default=None
        Titles by item id. An item without one is labelled with its id.
    items : one id or a list of at most 100, default=None
        The items to label, which are drawn however unpopular. By default up to 30 popular ones
        from all over the map.
    ax : Axes, default=None
        By default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn_recsys import WALS
    >>> from sklearn_recsys.plot import plot_embedding
    >>> model = WALS(k=2, reg_lambda=0.1).fit([("u1", 7), ("u2", 8)])
    >>> [text.get_text() for text in plot_embedding(model, labels={7: "tea"}).texts]
    ['tea', '8']
    """
    steps, model = unwrap(model)
    if steps:
        check_ids_pass(steps, model, [model.user_ids_, model.item_ids_])
    factors, ids = getattr(model, "item_factors_", None), model.item_ids_
    if factors is None or not factors.shape[1]:
        raise ValueError(
            f"This {type(model).__name__} has no item vectors to map. Use a factor model such as "
            "WALS, or a content model with item_features."
        )
    asked = np.empty(0, int) if items is None else _rows_of(items, ids)
    # A vector of zeros has no direction, and says only that nothing is known of its item.
    rows = np.flatnonzero(np.asarray((factors != 0).sum(axis=1)).ravel())
    if not len(rows):
        raise ValueError("Every item's vector is zero, so there is no map. Lower reg_lambda.")
    popularity = training_log(model).popularity
    rows = rows[np.argsort(-popularity[rows], kind="stable")[:_MAP_ITEMS]]
    rows = np.concatenate([asked, rows[~np.isin(rows, asked)]])
    points, names = _project(factors[rows])
    named = _spread_out(points) if items is None else np.arange(len(asked))
    titles = _titles(labels, ids, rows[named])

    ax = new_panel(ax, (9, 6.5))
    areas = 5 + 55 * popularity[rows] / max(popularity[rows].max(), 1)
    ax.scatter(points[:, 0], points[:, 1], s=areas, color="C0", alpha=0.25, linewidths=0)
    ax.scatter(points[named, 0], points[named, 1], s=areas[named] + 10, color="C3", linewidths=0)
    count = f"{len(rows):,}" + f" of {len(ids):,}" * (len(rows) < len(ids))
    ax.set(xlabel=names[0], ylabel=names[1], title=f"{type(model).__name__}: {count} items")
    ax.margins(0.08)
    trim(ax)
    ax.add_artist(_Labels(ax, points[named], titles))
    return ax


def _rows_of(items: IdsLike, ids: np.ndarray) -> np.ndarray:
    asked = read_ids(items, "items", "item", ids)
    rows = asked.positions_in(ids, "item")
    if (rows < 0).any():
        raise ValueError(
            f"The item {asked.values[rows < 0][:1].tolist()[0]!r} is unknown to the model. items "
            "takes ids, and the known ones are in item_ids_."
        )
    if len(asked.distinct) > _MAX_LABELS:
        raise ValueError(
            f"items has {len(asked.distinct):,} ids, and a map has room for {_MAX_LABELS} labels "
            "at most. Pass fewer."
        )
    return pd.unique(rows)


def _titles(labels: pd.Series | Mapping | None, ids: np.ndarray, rows: np.ndarray) -> list[str]:
    titles = ids.astype(object)
    if labels is not None:
        if not isinstance(labels, Mapping | pd.Series):
            raise TypeError(
                f"labels must be a Series or a dict of titles by id; got {type(labels).__name__}."
            )
        keys = labels.keys()
        if isinstance(keys, pd.Index) and keys.name is None and keys.dtype.kind in "iu":
            raise ValueError(
                "labels has an unnamed integer index, and row positions are not taken for ids. "
                "Use frame.set_index(id_column)[title_column], or name the index."
            )
        encoded = encode_argument(keys, "labels")
        if len(encoded.distinct) < len(labels):
            repeated = encoded.distinct[np.bincount(encoded.codes) > 1][:1].tolist()[0]
            raise ValueError(f"labels has several titles for the item {repeated!r}. Keep one.")
        at = locate(encoded.distinct, ids, "item")[encoded.codes]
        if (at < 0).all():
            raise ValueError(
                f"labels has none of the model's items, such as {ids[:1].tolist()[0]!r}. Its keys "
                "must be item ids."
            )
        given = np.fromiter((title for _, title in labels.items()), object)
        usable = (at >= 0) & ~pd.isna(given)
        titles[at[usable]] = given[usable]
    return [plain(title) for title in titles[rows]]


def _project(vectors: Any) -> tuple[np.ndarray, list[str]]:
    n_items, k = vectors.shape
    points = np.zeros((n_items, 2))
    if k <= 2:
        points[:, :k] = vectors.toarray() if sparse.issparse(vectors) else vectors
        return points, ["Factor 1", "Factor 2" * (k == 2)]
    # From the cosines, so that sparse vectors stay sparse and the cost does not grow with k².
    unit = normalize(vectors.astype(float))
    cosines = safe_sparse_dot(unit, unit.T, dense_output=True)
    cosines -= cosines.mean(axis=0)
    cosines -= cosines.mean(axis=1, keepdims=True)
    # Asking for only two fails on repeated eigenvalues, which one-hot features have.
    variances, directions = linalg.eigh(cosines, driver="evd")
    variances = np.where(variances > 1e-9, variances, 0)[::-1]
    points[:, :n_items] = svd_flip(directions[:, :-3:-1], None)[0] * np.sqrt(variances[:2])
    shares = (points**2).sum(axis=0) / (variances.sum() or 1)
    return points, [f"Component {n} ({share:.0%} of variance)" for n, share in enumerate(shares, 1)]


def _spread_out(points: np.ndarray) -> np.ndarray:
    """The earliest points that keep a distance from each other, so no one region takes all."""
    if len(points) <= _MAP_LABELS:
        return np.arange(len(points))
    scaled = points / np.maximum(np.ptp(points, axis=0), 1e-30)
    free, chosen = np.ones(len(points), bool), list[int]()
    while free.any() and len(chosen) < _MAP_LABELS:
        chosen.append(int(free.argmax()))
        free &= np.hypot(*((scaled - scaled[chosen[-1]]) * [0.5, 1]).T) > 0.07
    return np.array(chosen)


class _Labels(Artist):
    """Moves labels apart just before they are drawn, when the size of the axes is final."""

    zorder = 0

    def __init__(self, ax: Axes, points: np.ndarray, titles: list[str]) -> None:
        super().__init__()
        self.set_in_layout(False)
        self._ax, self._points = ax, points
        style: dict[str, Any] = {
            "textcoords": "offset points",
            "ha": "center",
            "va": "center",
            "size": "small",
            "in_layout": False,
            "bbox": {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0},
            "arrowprops": {"arrowstyle": "-", "color": "0.3", "linewidth": 0.6, "shrinkA": 0},
        }
        self._texts = [
            ax.annotate(title, tuple(point), (0, 0), **style, **LITERAL)
            for title, point in zip(titles, points, strict=True)
        ]

    def draw(self, renderer: Any) -> None:
        # Lengths are in points. Each label takes the nearest free place around its dot.
        pixels = renderer.points_to_pixels(1.0)
        dots = self._ax.transData.transform(self._points) / pixels
        low, high = self._ax.bbox.get_points() / pixels
        ways = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
        gaps = np.arange(5, 90, 6)[:, None, None]
        centres, halves = dots, np.full(dots.shape, 3.0)
        for text, dot in zip(self._texts, dots, strict=True):
            text.set_visible(True)
            half = Text.get_window_extent(text, renderer).size / pixels / 2 + 1
            places = dot + (ways * (half + gaps / np.hypot(*ways.T)[:, None])).reshape(-1, 2)
            free = ((places - half >= low) & (places + half <= high)).all(axis=1)
            free &= (np.abs(places[:, None] - centres) >= half + halves).any(axis=2).all(axis=1)
            text.set_visible(bool(free.any() and ((low <= dot) & (dot <= high)).all()))
            if text.get_visible():
                text.xyann = tuple(places[free.argmax()] - dot)
                centres = np.vstack([centres, places[free.argmax()]])
                halves = np.vstack([halves, half])
