"""Histograms of a log."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from .._data.log import read_log
from .._data.table import Table
from .._utils.threads import Threads
from .._utils.typing import Column, TableLike
from ._canvas import AxesLike, new_panels, trim, whole_ticks

_BINS = 30


def plot_interactions(
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    user_col: Column = None,
    item_col: Column = None,
    ax: AxesLike = None,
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
    axes = new_panels(ax, 2 if y is None else 4, 2, (4.2, 2.8)).reshape(-1, 2)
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
        ax.xaxis.set_major_locator(whole_ticks())
    ax.hist(values, edges.tolist(), color=color, edgecolor="white", linewidth=0.5)
    line = ax.axvline(median, color="0.2", linestyle="--", linewidth=1)
    ax.legend(
        [line], [f"median {_tick(median if whole else float(f'{median:.3g}'))}"], frameon=False
    )
    ax.yaxis.set_major_locator(whole_ticks())
    ax.margins(y=0.2)
    trim(ax)


def _tick(value: float, position: object = None) -> str:
    return f"{value:,.7g}"
