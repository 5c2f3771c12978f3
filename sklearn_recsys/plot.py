"""Pictures of a log, a fit, a search, the items and the topics. Needs the `plot` extra."""

import math
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot, svd_flip
from sklearn.utils.validation import check_is_fitted

try:
    from matplotlib import pyplot as plt
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.patches import Rectangle
    from matplotlib.text import Text
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
except ImportError as error:
    raise ImportError(
        "sklearn_recsys.plot needs matplotlib. Install it with: pip install 'sklearn-recsys[plot]'"
    ) from error

from ._cli._terminal import printable
from ._ids import encode_argument, locate
from ._input import Column, Table, read_log
from ._params import check_choice
from ._skwic import FuzzySKWIC
from ._threads import Threads
from ._unwrap import _check_ids_pass, unwrap

__all__ = ["plot_embedding", "plot_interactions", "plot_keywords", "plot_loss", "plot_search"]

_BINS = 30
_MAX_VALUES = 30
_MAP_ITEMS = 1000
_MAP_LABELS = 30
_MAX_LABELS = 100
# The settings under which the result of `_plain` is drawn as it was written.
_LITERAL: dict[str, Any] = {"usetex": False, "parse_math": True}


def plot_interactions(
    X: Any, y: Any = None, *, user_col: Column = None, item_col: Column = None, ax: Any = None
) -> np.ndarray:
    """Draw histograms of the mean rating and the number of ratings, by user and by item.

    A quantity with a heavy tail gets a logarithmic axis. A repeated pair counts each time.

    Parameters
    ----------
    X : frame, array or list
        One interaction a row, as in `fit`.
    y : array-like of shape (n_rows,), default=None
        The ratings. With None, only the two counts are drawn.
    user_col, item_col : str or int, default=None
        The id columns of `X`, as in the estimators.
    ax : Axes or array of Axes, default=None
        One for each histogram, or one to divide. By default a new figure.

    Returns
    -------
    ndarray of Axes, of shape (2, 2), or (1, 2) without `y`
        The means are above the counts, and the users are on the left.

    Examples
    --------
    >>> from sklearn_recsys.plot import plot_interactions
    >>> plot_interactions([("u1", "tea"), ("u1", "jam"), ("u2", "tea")], [4, 5, 2]).shape
    (2, 2)
    """
    table = Table(X)
    columns = table.id_columns(user_col, item_col)
    if not table.n_rows:
        raise ValueError("X has 0 rows, so there is nothing to plot.")
    with Threads(1) as threads:
        log = read_log(table, columns, y, None, threads)
    axes = _panels(ax, 2 if y is None else 4, 2, (4.2, 2.8)).reshape(-1, 2)
    for side, (kind, ids) in enumerate([("user", log.users), ("item", log.items)]):
        counts = np.bincount(ids.codes)
        panels: list[tuple[str, np.ndarray]] = [
            ("Number of interactions" if y is None else "Number of ratings", counts)
        ]
        if log.values is not None:
            panels.insert(0, ("Mean rating", np.bincount(ids.codes, log.values) / counts))
        for panel, (name, values) in zip(axes[:, side], panels, strict=True):
            _histogram(panel, values, f"C{side}")
            panel.set_xlabel(name + " (log scale)" * (panel.get_xscale() != "linear"))
            panel.set(title=f"{name} by {kind}", ylabel=f"{kind.title()}s (of {len(counts):,})")
    return axes


def _histogram(ax: Axes, values: np.ndarray, color: str) -> None:
    low, high, median = values.min(), values.max(), np.median(values)
    whole = values.dtype.kind == "i"
    # Means of equal ratings differ by rounding, which is too little to divide into bins.
    if math.isclose(low, high, rel_tol=1e-9):
        edges = low + np.array([-1.5, -0.5, 0.5, 1.5]) * (1 if whole else max(1, abs(low) / 10))
    else:
        sizes = np.abs(values[values != 0])
        if sizes.max() > 10 * np.median(sizes):
            if low > 0:
                ax.set_xscale("log")
                ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 1e3 * low else (1,)))
            else:
                ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(np.median(sizes))))
            ax.xaxis.set_major_formatter(FuncFormatter(_tick))
            ax.xaxis.set_minor_formatter(NullFormatter())
        scale = ax.xaxis.get_transform()
        ends = scale.transform(np.array([low, high + whole], float))
        edges = scale.inverted().transform(np.linspace(ends[0], ends[1], _BINS + 1))
        if not whole:
            edges[[0, -1]] = low, high
        elif ax.get_xscale() == "linear":
            step = math.ceil((high + 1 - low) / _BINS)
            edges = np.arange(low, high + step + 1, step) - 0.5
        else:
            edges = np.unique(edges.round()) - 0.5
    if whole and ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(_whole_ticks())
    ax.hist(values, edges.tolist(), color=color, edgecolor="white", linewidth=0.5)
    line = ax.axvline(median, color="0.2", linestyle="--", linewidth=1)
    ax.legend(
        [line], [f"median {_tick(median if whole else float(f'{median:.3g}'))}"], frameon=False
    )
    ax.yaxis.set_major_locator(_whole_ticks())
    ax.margins(y=0.2)
    _trim(ax)


def _tick(value: float, position: object = None) -> str:
    return f"{value:,.7g}"


def plot_loss(model: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the training loss after each iteration. To compare fits, draw them on one `ax`.

    Parameters
    ----------
    model : recommender, or a fitted search or Pipeline that ends in one
    label : str, default=None
        The curve's name in the legend. By default the model's class and solver.
    ax : Axes, default=None
        By default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn_recsys import WALS
    >>> from sklearn_recsys.plot import plot_loss
    >>> plot_loss(WALS(k=2).fit([("u1", "tea"), ("u2", "jam")])).get_xlabel()
    'Iteration'
    """
    model = unwrap(model)[1]
    name = type(model).__name__
    if not hasattr(model, "loss_curve_"):
        raise TypeError(f"{name} minimises no loss, so it has no loss_curve_ to plot.")
    if label is None:
        label = f"{name} ({model.solver})" if hasattr(model, "solver") else name
    losses = model.loss_curve_
    ax = _panel(ax, (6.4, 4))
    # A legend skips a label that starts with an underscore.
    text = _plain(label, 60)
    text = " " * text.startswith("_") + text
    ax.plot(np.arange(1, len(losses) + 1), losses, "." * (len(losses) <= 30) + "-", label=text)
    ax.set(xlabel="Iteration", ylabel="Training loss")
    ax.xaxis.set_major_locator(_whole_ticks())
    low, high = ax.dataLim.intervaly
    if low <= 0 or high > 30 * low:
        ax.set_yscale("log" if low > 0 else "linear")
    plt.setp(ax.legend(frameon=False).get_texts(), **_LITERAL)
    ax.grid(alpha=0.3)
    _trim(ax)
    return ax


def plot_search(
    search: Any, *, params: Any = None, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a search's mean test scores as a heat map, with the best cell outlined.

    A cell whose fits failed says so, and one that was not tried is blank.

    Parameters
    ----------
    search : fitted GridSearchCV or RandomizedSearchCV, of any estimator
    params : one or two names, default=None
        The parameters down the side and along the bottom; a Pipeline's prefix may be left out.
        By default those that vary, which must be one or two. If others vary too, each cell
        holds its best score over them.
    metric : str, default=None
        Which of several metrics to draw. By default the one that `refit` names.
    ax : Axes, default=None
        By default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn_recsys import WALS
    >>> from sklearn_recsys.datasets import make_interactions
    >>> from sklearn_recsys.model_selection import PerUserKFold
    >>> from sklearn_recsys.plot import plot_search
    >>> grid = {"w0": [0.1, 0.3], "reg_lambda": [1, 2]}
    >>> search = GridSearchCV(WALS(k=4), grid, cv=PerUserKFold(2))
    >>> plot_search(search.fit(make_interactions(100, 50, 1000).X)).get_xlabel()
    'w0'
    """
    search = _last_step(search)
    if not hasattr(search, "refit"):
        raise TypeError(f"Expected a search such as GridSearchCV; got {type(search).__name__}.")
    check_is_fitted(search)
    if "n_resources" in search.cv_results_:
        raise ValueError(
            "A halving search scores its candidates on different budgets, so one heat map cannot "
            "compare them. Use GridSearchCV or RandomizedSearchCV."
        )
    metric, scores = _scores(search, metric)
    candidates = search.cv_results_["params"]
    names = sorted({name for candidate in candidates for name in candidate})
    levels = {name: _levels(candidates, name) for name in names}
    varied = [name for name in names if len(levels[name][0]) > 1]
    ends = [name.rpartition("__")[2] for name in names]
    short = {n: end if ends.count(end) == 1 else n for n, end in zip(names, ends, strict=True)}
    shown = _chosen(params, varied or names, short)
    for name in shown:
        if len(levels[name][0]) > _MAX_VALUES:
            raise ValueError(
                f"{name} takes {len(levels[name][0])} values, and a heat map shows at most "
                f"{_MAX_VALUES}. Search over a grid, or draw a scatter plot of cv_results_."
            )
    across, columns = levels[shown[-1]]
    down, rows = levels[shown[0]] if len(shown) == 2 else ([""], np.zeros_like(columns))
    cells = np.full((len(down), len(across)), np.nan)
    np.fmax.at(cells, (rows, columns), np.where(np.isfinite(scores), scores, np.nan))
    if np.isnan(cells).all():
        raise ValueError(f"No candidate has a finite {metric}. Search with error_score='raise'.")

    ax = _panel(ax, (max(5, 2.6 + 0.85 * len(across)), 1.5 + 0.55 * len(down)))
    image = ax.imshow(cells, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, aspect=min(20, 6 * len(down)))
    # Enough digits to tell the cells apart.
    size, spread = np.nanmax(np.abs(cells)), np.nanmax(cells) - np.nanmin(cells)
    digits = int(np.clip(np.log10(size / spread) + 3, 3, 6)) if spread else 3
    for row, column in np.unique(np.column_stack([rows, columns]), axis=0):
        score = cells[row, column]
        text = "failed" if np.isnan(score) else f"{score:#.{digits}g}".rstrip(".")
        color = "white" if not np.isnan(score) and np.less(image.norm(score), 0.6) else "black"
        ax.text(column, row, text, ha="center", va="center", color=color, size="small")
    row, column = divmod(int(np.nanargmax(cells)), len(across))
    outline = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color="crimson", linewidth=2)
    ax.add_patch(outline).set(clip_on=False, zorder=3)
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if max(map(len, across)) > 9 else {}
    ax.set_xticks(range(len(across)), across, **slant, **_LITERAL)
    ax.set_xlabel(_plain(short[shown[-1]]), **_LITERAL)
    ax.set_yticks([])
    if len(shown) == 2:
        ax.set_yticks(range(len(down)), down, **_LITERAL)
        ax.set_ylabel(_plain(short[shown[0]]), **_LITERAL)
    title = f"Mean test {_plain(metric)}"
    if others := [short[name] for name in varied if name not in shown]:
        title += f"\nbest over {_plain(', '.join(others))}"
    ax.set_title(title, **_LITERAL)
    ax.grid(False)
    return ax


def _scores(search: Any, metric: str | None) -> tuple[str, np.ndarray]:
    results, prefix = search.cv_results_, "mean_test_"
    scores = {key.removeprefix(prefix): results[key] for key in results if key.startswith(prefix)}
    if isinstance(search.scoring, str):
        scores = {search.scoring: scores["score"]}
    if metric is None and len(scores) == 1:
        metric = next(iter(scores))
    elif metric is None and isinstance(search.refit, str):
        metric = search.refit
    check_choice("metric", metric, list(scores))
    return str(metric), np.asarray(scores[metric], float)


def _levels(candidates: list[dict[str, Any]], name: str) -> tuple[list[str], np.ndarray]:
    """A parameter's values as text, numbers first and in order, and each candidate's position."""
    values = [candidate.get(name, "(not set)") for candidate in candidates]
    keys = [(isinstance(v, bool), v) if isinstance(v, Hashable) else id(v) for v in values]
    distinct = dict(zip(keys, values, strict=True))
    order = sorted(distinct, key=lambda k: distinct[k] if isinstance(distinct[k], Real) else np.inf)
    texts = [
        _plain(f"{v:.4g}" if isinstance(v, Real) and not isinstance(v, Integral) else v, 30)
        for v in map(distinct.get, order)
    ]
    if len(set(texts)) < len(texts):
        texts = [f"{text} [{place}]" for place, text in enumerate(texts, 1)]
    places = {key: place for place, key in enumerate(order)}
    return texts, np.array([places[key] for key in keys])


def _chosen(params: Any, varied: list[str], short: dict[str, str]) -> list[str]:
    if params is None:
        if not 1 <= len(varied) <= 2:
            raise ValueError(
                f"A heat map shows one or two parameters, and the search has {len(varied)}: "
                f"{varied}. Choose with params=(down, across)."
            )
        return varied
    full = {end: name for name, end in short.items()}
    chosen = [full.get(name, name) for name in ([params] if isinstance(params, str) else params)]
    if not 1 <= len(set(chosen) & set(short)) == len(chosen) <= 2:
        raise ValueError(f"params must name one or two of {list(short)}; got {params!r}.")
    return chosen


def plot_embedding(
    model: Any, *, labels: Any = None, items: Any = None, ax: Axes | None = None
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
        _check_ids_pass(steps, model, [model.user_ids_, model.item_ids_])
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
    rows = rows[np.argsort(-model._popularity[rows], kind="stable")[:_MAP_ITEMS]]
    rows = np.concatenate([asked, rows[~np.isin(rows, asked)]])
    points, names = _project(factors[rows])
    named = _spread_out(points) if items is None else np.arange(len(asked))
    titles = _titles(labels, ids, rows[named])

    ax = _panel(ax, (9, 6.5))
    popularity = model._popularity[rows]
    areas = 5 + 55 * popularity / max(popularity.max(), 1)
    ax.scatter(points[:, 0], points[:, 1], s=areas, color="C0", alpha=0.25, linewidths=0)
    ax.scatter(points[named, 0], points[named, 1], s=areas[named] + 10, color="C3", linewidths=0)
    count = f"{len(rows):,}" + f" of {len(ids):,}" * (len(rows) < len(ids))
    ax.set(xlabel=names[0], ylabel=names[1], title=f"{type(model).__name__}: {count} items")
    ax.margins(0.08)
    _trim(ax)
    ax.add_artist(_Labels(ax, points[named], titles))
    return ax


def _rows_of(items: Any, ids: np.ndarray) -> np.ndarray:
    asked = encode_argument(items, "items")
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


def _titles(labels: Any, ids: np.ndarray, rows: np.ndarray) -> list[str]:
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
    return [_plain(title) for title in titles[rows]]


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
            ax.annotate(title, tuple(point), (0, 0), **style, **_LITERAL)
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


def plot_keywords(model: Any, feature_names: Any, *, n: int = 10, ax: Any = None) -> np.ndarray:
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
    model = _last_step(model)
    while hasattr(model, "refit"):
        check_is_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise ValueError("The search has no best model, because it ran with refit=False.")
        model = _last_step(model.best_estimator_)
    if not isinstance(model, FuzzySKWIC):
        raise TypeError(
            "Expected a FuzzySKWIC, or a search or Pipeline that ends in one, such as a "
            f"recommender's item_transformer_; got {type(model).__name__}."
        )
    keywords = model.keywords(feature_names, n)
    n_clusters = len(model.cluster_centers_)
    n_columns = math.ceil(n_clusters / math.ceil(n_clusters / 4))
    n_bars = int(keywords["rank"].to_numpy().max(initial=1))
    words = keywords["keyword"].map(lambda word: _plain(word, 24))
    width = 2 + 0.08 * max(map(len, words), default=0)
    axes = _panels(ax, n_clusters, n_columns, (width, 1 + 0.19 * n_bars))
    for cluster, panel in enumerate(axes):
        own = keywords["cluster"] == cluster
        magnet = cluster in model.noise_magnets_
        panel.barh(range(own.sum()), keywords["weight"][own], color="0.6" if magnet else "C0")
        panel.set_yticks(range(own.sum()), words[own].tolist(), size="small", **_LITERAL)
        panel.tick_params(axis="y", length=0)
        panel.tick_params(axis="x", labelsize="small")
        panel.set_ylim(n_bars - 0.4, -0.6)
        panel.set_xlim(0, 1.05 * keywords["weight"].to_numpy().max(initial=1e-9))
        title = f"Cluster {cluster} (n = {(model.labels_ == cluster).sum():,})"
        panel.set_title(title + "\nnoise magnet" * magnet, size="medium")
        if cluster >= n_clusters - n_columns:
            panel.set_xlabel("Keyword weight", size="small")
        _trim(panel)
    return axes


def _last_step(model: Any) -> Any:
    while isinstance(model, Pipeline | FrozenEstimator):
        model = model.steps[-1][1] if isinstance(model, Pipeline) else model.estimator
    return model


def _plain(value: object, limit: int = 40) -> str:
    """A user's text on one short line, with nothing that matplotlib or SVG would interpret."""
    text = printable(str(value)[: limit + 1]).translate({0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"})
    if len(text) > limit:
        text = text[: limit - 1] + "…"
    return text.replace("$", r"\$")


def _panel(ax: Axes | None, size: tuple[float, float]) -> Axes:
    return _panels(ax, 1, 1, size)[0]


def _panels(ax: Any, count: int, n_columns: int, size: tuple[float, float]) -> np.ndarray:
    """A flat array of axes: those given, the parts of one, or a new figure's, each of `size`."""
    n_rows = math.ceil(count / n_columns)
    if ax is None:
        figure: Any = plt.figure(
            figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained"
        )
        grid: Any = figure.add_gridspec(n_rows, n_columns)
    elif isinstance(ax, Axes) and count > 1 and (place := ax.get_subplotspec()):
        figure, grid = ax.figure, place.subgridspec(n_rows, n_columns)
        ax.set_axis_off()
    else:
        axes = np.array(ax, object).ravel()
        if len(axes) != count or not all(isinstance(panel, Axes) for panel in axes):
            got = f"{len(axes)} of them" if all(isinstance(a, Axes) for a in axes) else repr(ax)
            raise ValueError(f"ax must hold {count} matplotlib Axes for this plot; got {got}.")
        return axes
    return np.array([figure.add_subplot(grid[place]) for place in range(count)], object)


def _whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)


def _trim(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
