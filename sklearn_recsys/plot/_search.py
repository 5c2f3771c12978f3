"""A search's heat map."""

from collections.abc import Hashable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._utils.params import check_choice
from ._canvas import LITERAL, new_panel, plain

_MAX_VALUES = 30


def plot_search(
    search: BaseEstimator,
    *,
    params: str | Sequence[str] | None = None,
    metric: str | None = None,
    ax: Axes | None = None,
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

    ax = new_panel(ax, (max(5, 2.6 + 0.85 * len(across)), 1.5 + 0.55 * len(down)))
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
    ax.set_xticks(range(len(across)), across, **slant, **LITERAL)
    ax.set_xlabel(plain(short[shown[-1]]), **LITERAL)
    ax.set_yticks([])
    if len(shown) == 2:
        ax.set_yticks(range(len(down)), down, **LITERAL)
        ax.set_ylabel(plain(short[shown[0]]), **LITERAL)
    title = f"Mean test {plain(metric)}"
    if others := [short[name] for name in varied if name not in shown]:
        title += f"\nbest over {plain(', '.join(others))}"
    ax.set_title(title, **LITERAL)
    ax.grid(False)
    return ax


def _scores(search: BaseEstimator, metric: str | None) -> tuple[str, np.ndarray]:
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
        plain(f"{v:.4g}" if isinstance(v, Real) and not isinstance(v, Integral) else v, 30)
        for v in map(distinct.get, order)
    ]
    if len(set(texts)) < len(texts):
        texts = [f"{text} [{place}]" for place, text in enumerate(texts, 1)]
    places = {key: place for place, key in enumerate(order)}
    return texts, np.array([places[key] for key in keys])


def _chosen(params: Sequence[str] | None, varied: list[str], short: dict[str, str]) -> list[str]:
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


def _last_step(model: BaseEstimator) -> BaseEstimator:
    while isinstance(model, Pipeline | FrozenEstimator):
        model = model.steps[-1][1] if isinstance(model, Pipeline) else model.estimator
    return model
