"""Loss curves."""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator

from .._unwrap import unwrap
from ._canvas import LITERAL, new_panel, plain, trim, whole_ticks


def plot_loss(model: BaseEstimator, *, label: str | None = None, ax: Axes | None = None) -> Axes:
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
    ax = new_panel(ax, (6.4, 4))
    # A legend skips a label that starts with an underscore.
    text = plain(label, 60)
    text = " " * text.startswith("_") + text
    ax.plot(np.arange(1, len(losses) + 1), losses, "." * (len(losses) <= 30) + "-", label=text)
    ax.set(xlabel="Iteration", ylabel="Training loss")
    ax.xaxis.set_major_locator(whole_ticks())
    low, high = ax.dataLim.intervaly
    if low <= 0 or high > 30 * low:
        ax.set_yscale("log" if low > 0 else "linear")
    plt.setp(ax.legend(frameon=False).get_texts(), **LITERAL)
    ax.grid(alpha=0.3)
    trim(ax)
    return ax
