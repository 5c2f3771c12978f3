"""The result of a comparison."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ._canvas import LITERAL, new_panel, plain, trim


def plot_comparison(comparison: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw each source's mean with its 95% interval, in the order of the rows.

    Parameters
    ----------
    comparison : DataFrame
        The result of `sklearn_recsys.metrics.ranking_comparison`.
    ax : Axes, default=None
        By default a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_recsys.plot import plot_comparison
    >>> comparison = pd.DataFrame({"mean": [0.2], "low": [0.18], "high": [0.22]}, index=["WALS"])
    >>> plot_comparison(comparison).get_yticklabels()[0].get_text()
    'WALS'
    """
    columns = ["mean", "low", "high"]
    if not isinstance(comparison, pd.DataFrame) or not set(columns) <= set(comparison.columns):
        raise TypeError(
            f"comparison must be a frame with the columns {columns}, as ranking_comparison gives; "
            f"got a {type(comparison).__name__} without them."
        )
    if comparison.empty:
        raise ValueError("comparison has no rows.")
    mean, low, high = comparison[columns].to_numpy(float).T
    names, rows = [plain(name) for name in comparison.index], np.arange(len(comparison))
    ax = new_panel(ax, (5 + 0.08 * max(map(len, names)), 1 + 0.35 * len(rows)))
    ax.hlines(rows, low, high, color="C0")
    ax.plot(mean, rows, "o", color="C0", markersize=5, clip_on=False)
    ax.set_yticks(rows, names, **LITERAL)
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.set_xlim(left=0)
    ax.set_xlabel("Mean over users, with its 95% interval")
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    trim(ax)
    return ax
